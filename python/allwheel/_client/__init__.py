"""Talking to a farm."""
