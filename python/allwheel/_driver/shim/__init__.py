"""Runs in place of each compiler. It starts once for each compile, so its imports stay light."""
