"""Runs the user's workload on wheels: to time them, to train profiles, and to sample them."""
