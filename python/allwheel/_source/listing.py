"""Tells the user what was packed from a folder, and what was not."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from allwheel._source.checkouts import is_checkout
from allwheel._source.contents import Contents, Reason

_HISTORY = (
    "git's commits with their authors and messages, its tags and its file names, since the version may come from "
    "them; no old contents, settings or hooks"
)


def notes_on_left_out(contents: Contents) -> Iterator[str]:
    """They pass over what nobody would expect in an archive."""
    for reason in Reason:
        paths = [path for path, its_reason in contents.left_out.items() if its_reason is reason]
        if paths and reason is not Reason.TOOL:
            yield f"Left out ({reason.value}): {first_few(_names(paths, contents))}."


def notes_on(contents: Contents) -> Iterator[str]:
    notes = list(notes_on_left_out(contents))
    if contents.ignored:
        notes.append(f"Packed, although ignored by git: {first_few(_names(contents.ignored, contents))}.")
    if contents.has_history:
        notes.append(f"Packed: {_HISTORY}.")
    yield from notes
    if notes:
        yield "For a folder, 'allwheel build FOLDER --list-files' lists everything."
    if contents.history_fault:
        yield f"git's history was left out, though the version may come from it. git says: {contents.history_fault}"
    if os.path.lexists(contents.root / ".git") and not is_checkout(contents.root):
        yield "git cannot read this checkout, so its tags and ignore rules may be missed. Try 'git status' there."


def listing_of(contents: Contents) -> Iterator[str]:
    for path in contents.packed:
        if path.is_symlink() or not path.is_dir():
            yield f"packed    {_name(path, contents)}{'  (ignored by git)' if path in contents.ignored else ''}"
    if contents.has_history:
        yield f"packed    {_HISTORY}"
    for path, reason in sorted(contents.left_out.items()):
        yield f"left out  {_name(path, contents)}  ({reason.value})"


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _names(paths: Iterable[Path], contents: Contents) -> list[str]:
    return [_name(path, contents) for path in sorted(paths, key=lambda path: (len(path.parts), path))]


def _name(path: Path, contents: Contents) -> str:
    name = os.fsencode(path.relative_to(contents.root)).decode(errors="replace")
    return f"{name}/" if path.is_dir() and not path.is_symlink() else name
