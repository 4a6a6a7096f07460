"""Installs a wheel and runs it."""
