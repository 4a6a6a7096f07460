"""Reads what a project's files and its recipe say about it, without running any of its code."""
