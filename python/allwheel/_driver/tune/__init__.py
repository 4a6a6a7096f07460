"""The option tune: builds and times candidates, and confirms the fastest on fresh timings."""
