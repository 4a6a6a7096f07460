"""How `load()` was last called for each source, so that a project or wheel made from it does not lose its flags.

`load()` imports this module, so it imports little.
"""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Note = Mapping[str, Sequence[str]]
"""`load()`'s `sources`, `include_dirs`, `flags`, `link_flags` and any `cuda_flags`; and `folder`, its working one."""
NVCC_OPTIONS = ("-arch", "--gpu-architecture", "-Xcompiler", "--compiler-options", "-Xptxas", "-Werror")


def cache_root() -> Path:
    """As BuilderSettings.cache_dir, whose imports alone take longer than a cached load may."""
    if chosen := os.environ.get("ALLWHEEL_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "allwheel").absolute()


def remember(
    sources: Sequence[str],
    include_dirs: Sequence[str],
    flags: Sequence[str],
    link_flags: Sequence[str],
    cuda_flags: Sequence[str] = (),
) -> None:
    sources = [os.path.realpath(source) for source in sources]
    note = {"sources": sources, "include_dirs": include_dirs, "flags": flags, "link_flags": link_flags}
    note |= {"cuda_flags": cuda_flags} if cuda_flags else {}
    # Flags can hold relative paths.
    text = ascii({**note, "folder": [str(Path.cwd())] if flags or link_flags or cuda_flags else []}).encode()
    for source in sources:
        path = _place(source)
        try:
            if not path.is_file() or path.read_bytes() != text:
                path.parent.mkdir(parents=True, exist_ok=True)
                written = path.with_suffix(f".{os.urandom(8).hex()}")
                written.write_bytes(text)
                written.replace(path)
        except OSError:
            # A cache that is shared read-only still serves load().
            return


def all_flags(note: Note) -> list[str]:
    return [*note["flags"], *note["link_flags"], *nvcc_flags(note)]


def nvcc_flags(note: Note) -> list[str]:
    """An option whose value may be left out of a wheel is one word with it, so that they go together."""
    words = iter(note.get("cuda_flags", ()))
    return [f"{word}={next(words, '')}" if word in NVCC_OPTIONS else word for word in words]


def note_on(source: Path) -> Note | None:
    real = os.path.realpath(source)
    try:
        note = _read(_place(real))
    except RuntimeError:  # no home folder
        return None
    return note if note and real in note["sources"] else None


def notes_below(folder: Path) -> Iterator[tuple[Path, Note]]:
    """Each source that is still there, with its note."""
    try:
        paths = sorted((cache_root() / "load" / "notes").glob("*.note"))
    except (OSError, RuntimeError):  # An account with no home folder can still submit.
        return
    for path in paths:
        note = _read(path)
        for source in note["sources"] if note else ():
            if note and _place(source) == path and Path(source).is_relative_to(folder) and Path(source).is_file():
                yield Path(source), note


def _place(source: str) -> Path:
    name = os.fsencode(source)
    return cache_root() / "load" / "notes" / f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}.note"


def _read(path: Path) -> Note | None:
    import ast

    try:
        note: Note = ast.literal_eval(path.read_text(encoding="ascii"))
    except (OSError, ValueError, SyntaxError):
        return None
    return note
