"""How fast our wheels run, and what they cost to build and download."""
