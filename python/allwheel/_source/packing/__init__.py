"""Turns a user's folder into an archive.

`contents` chooses the files, `folder` and `workloads` pack them, and `listing` tells the user what
was left out. `git_history` writes what stands in for the checkout's .git.
"""
