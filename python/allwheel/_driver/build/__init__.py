"""One ordinary wheel for each level."""
