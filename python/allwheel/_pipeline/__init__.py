"""The work on this machine, from start to end: a job, a local build, a check and a measurement.

`job.py` runs a job in three steps: `product.py` builds, `verification.py` gathers evidence, and
`results.py` joins them in a report.
"""
