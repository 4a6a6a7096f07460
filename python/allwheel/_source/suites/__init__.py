"""Finds a project's tests by reading its files: where they are, how they are run and what they need."""
