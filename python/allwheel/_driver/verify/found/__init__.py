"""Runs the tests that were found in a project, and judges them against the reference wheel."""
