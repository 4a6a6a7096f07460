"""From the source to one ordinary wheel for each level, by the project's own build backend."""
