"""The commands that run a farm, or talk to one."""
