"""The HTTP routes, a module for each resource. `access.py` has what they all depend on."""
