"""The table of CPU levels, the C header made from it, and the instruction decoders."""
