"""The part of a job that runs beside the project's code, in the container or on the host.

It is copied there and runs under the target Python, 3.9 or newer, so it uses the standard library
alone.
"""
