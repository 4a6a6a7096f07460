"""Fetches sources and published wheels, from package indexes and from git.

`sources` is the way in. `pages` is the one reader of an index's pages, for the farm too.
"""
