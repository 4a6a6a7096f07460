"""Tells the user what was packed from a folder, and what was not."""

import os
from collections.abc import Iterator
from pathlib import Path

from allwheel._driver.protocol import listed
from allwheel._errors import InputError
from allwheel._source.packing.contents import Contents, Reason

_HISTORY = (
    "git's commit ids and dates, its tags and its file names, since the version may come from them;"
    " no authors, messages, old contents, settings or hooks"
)
_MAY_BE_NEEDED = (Reason.IGNORED, Reason.HIDDEN, Reason.KEY, Reason.COMPILED, Reason.LINK)
_LONG_LIST = 20


def refuse_untracked(contents: Contents) -> None:
    """Stops at untracked files. One may be a secret or a new source, so the user must choose."""
    if names := _left_out(contents, Reason.UNTRACKED):
        raise InputError(
            "Nothing was sent, since git neither tracks nor ignores these:"
            f" {listed(names, _LONG_LIST)}.\n"
            "To send a file, 'git add' it, or name it with --include PATTERN."
            " To keep it here, add it to .gitignore or .git/info/exclude.\n"
            "'allwheel submit FOLDER --list-files' lists everything.",
            code="untracked_files",
        )


def notes_on_left_out(contents: Contents) -> Iterator[str]:
    """A line for each reason, except for tools' folders, which nobody expects in an archive."""
    for reason in Reason:
        if reason is not Reason.TOOL and (names := _left_out(contents, reason)):
            yield f"Left out ({reason.value}): {listed(names)}."


def notes_on(contents: Contents) -> Iterator[str]:
    """The few lines that the user reads after a source is packed."""
    notes = list(notes_on_left_out(contents))
    if contents.has_history:
        notes.append(f"Packed: {_HISTORY}.")
    yield from notes
    if notes:
        yield "For a folder, --list-files lists everything."
    if contents.unmatched:
        yield (
            f"Option 'include' matches nothing in the source with: {listed(contents.unmatched)}."
        )
    if contents.git_fault:
        yield (
            f"git's history was left out, though the version may come from it. {contents.git_fault}"
        )


def advice_on_failure(contents: Contents | None, failure: str) -> str:
    """Names the files that a failed build may have missed, first those that `failure` mentions."""
    names = _left_out(contents, *_MAY_BE_NEEDED) if contents else []
    if not names:
        return ""
    names.sort(key=lambda name: Path(name).name not in failure)
    return (
        f"\n\nThese were left out of the source: {listed(names, _LONG_LIST)}. "
        "If the build needs one, name it with --include PATTERN."
    )


def listing_of(contents: Contents) -> Iterator[str]:
    """The lines of --list-files."""
    for path in contents.packed:
        if path.is_symlink() or not path.is_dir():
            yield f"packed    {_name(path, contents)}"
    if contents.has_history:
        yield f"packed    {_HISTORY}"
    for path, reason in sorted(contents.left_out.items()):
        yield f"left out  {_name(path, contents)}  ({reason.value})"


def _left_out(contents: Contents, *reasons: Reason) -> list[str]:
    """The names of what is left out for these reasons, the shallowest first."""
    paths = [path for path, reason in contents.left_out.items() if reason in reasons]
    return [
        _name(path, contents) for path in sorted(paths, key=lambda path: (len(path.parts), path))
    ]


def _name(path: Path, contents: Contents) -> str:
    name = os.fsencode(path.relative_to(contents.root)).decode(errors="replace")
    return f"{name}/" if path.is_dir() and not path.is_symlink() else name
