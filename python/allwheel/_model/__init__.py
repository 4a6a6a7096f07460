"""The values that every other package shares.

What is asked for: `options`, `settings` and `target`. What comes of it: `report`, `manifest` and
`findings`. How a report is put into words: `verdict`, `remarks`, `proof` and `speed`.
"""
