"""Requirements files and lock files."""
