"""Requirements files and lock files: reads one, rebuilds its packages, and writes its copy.

The copy installs the same packages, with our wheels. `whole_file.py` leads through the steps, and
`reading.py` opens each format as a `LockFile`.
"""
