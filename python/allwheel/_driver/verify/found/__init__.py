"""Runs the tests that were found, and judges them against the reference."""
