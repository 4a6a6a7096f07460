"""CPU levels and instructions."""
