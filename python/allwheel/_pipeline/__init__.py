"""A job, a local build and a check, from start to end."""
