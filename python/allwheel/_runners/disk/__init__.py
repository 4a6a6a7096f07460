"""Limits on disk: for one job (`disk_limit`), and for all `caches` together (`manager`)."""
