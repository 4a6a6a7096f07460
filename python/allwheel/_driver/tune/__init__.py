"""The option tune: candidates are built and timed, and the fastest is confirmed on fresh timings."""
