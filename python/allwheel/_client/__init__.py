"""The client of a farm, and the HTTP connection that it shares with the workers."""
