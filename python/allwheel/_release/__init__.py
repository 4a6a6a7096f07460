"""`allwheel release`: all that cibuildwheel would build on this machine, and the sdist.

It is for the user's own project, whose configuration cibuildwheel may read. A farm never gets here.
"""
