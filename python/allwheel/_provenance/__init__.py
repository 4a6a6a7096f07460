"""A wheel's signed statement of how it was built, and building it again from that."""
