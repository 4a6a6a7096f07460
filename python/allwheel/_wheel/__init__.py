"""Reads, audits, compares and writes wheels on the host. None of a project's code runs here."""
