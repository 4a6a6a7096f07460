"""Sources from package indexes and from git."""
