"""Counts the bytes that files take on disk. It is also a script for containers, on Python 3.9."""

import os
from contextlib import suppress
from pathlib import Path

_BLOCK = 512
_IN_MEMORY = ("/dev/shm/", "/memfd:")


def bytes_in(*folders: Path, leaving_out: str = "\0") -> int:
    """The bytes under these folders, which may change meanwhile. Hard links count once.

    Entries directly in them are passed over if their names start with `leaving_out`.
    """
    total, linked, ahead = 0, set(), [(str(folder), leaving_out) for folder in folders]
    while ahead:
        folder, passed_over = ahead.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (each for each in entries if not each.name.startswith(passed_over)):
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        ahead.append((entry.path, "\0"))
                    elif status.st_nlink > 1:
                        if (status.st_dev, status.st_ino) in linked:
                            continue
                        linked.add((status.st_dev, status.st_ino))
                    total += status.st_blocks * _BLOCK
    return total


def bytes_deleted_but_open(*folders: Path) -> int:
    """The bytes of deleted files that are still open, as pytest keeps a test's output."""
    starts, sizes = tuple(f"{folder}/".replace("//", "/") for folder in folders), {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    name = str(link.readlink())
                    is_ours = name.startswith(starts) and not name.startswith(_IN_MEMORY)
                    if is_ours and name.endswith(" (deleted)"):
                        status = link.stat()
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * _BLOCK
    return sum(sizes.values())


if __name__ == "__main__":
    print(bytes_deleted_but_open(Path("/")))
