"""Finds a project's tests by reading its files: where they are, how they run and what they need.

`finding.find_suite` is the way in. None of the project's code runs.
"""
