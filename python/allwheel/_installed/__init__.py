"""`allwheel inspect`: which of our wheels an environment holds, or a process has loaded.

None of their code is run to find out. `inspection` is the way in.
"""
