"""A lock that the system frees when its file is closed, or its process ends."""

from typing import IO, Any


def try_lock(file: IO[Any], *, shared: bool = False) -> bool:
    """Locks an open file without waiting. False if another has the lock."""
    import fcntl  # Windows has none, and its `submit -r` and `doctor` import this module.

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
