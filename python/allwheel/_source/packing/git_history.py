"""A small repository that answers a build's questions to git as the user's checkout would.

It has the commits' ids and dates, the tags and the files' names. It has no author, message or
file's contents, and nothing of the checkout's settings, hooks or remotes. So a tool that takes a
version from git works in the runner, and none has to run here.

A commit's id is a hash of its author and message too, and versions hold that id. So each commit and
annotated tag keeps its id, and a reference under refs/replace leads git from there to a copy
without those parts.
"""

import hashlib
import io
import os
import re
import struct
import subprocess
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from allwheel._source.packing.checkouts import (
    ask_git,
    git,
    index_entries,
    listed_by_git,
    untracked_files,
)
from allwheel._text import text_of

_REF_FORMAT = "--format=%(objectname) %(refname)"
# The same history gives the same bytes, however the checkout stores it.
_PACK_OBJECTS = (
    "pack-objects",
    "--quiet",
    "--stdout",
    "--no-reuse-object",
    "--threads=1",
    "--compression=6",
)
# Finding renames would read contents.
_CONFIG = """\
[core]
repositoryformatversion = {format_version}
bare = false
abbrev = {abbreviation}
[diff]
renames = false
[log]
excludeDecoration = refs/replace
[status]
renames = false
showUntrackedFiles = {untracked}
"""
_KEPT_HEADER = re.compile(rb"(tree|parent|object|type|tag) .*")
_PERSON = re.compile(rb"(author|committer|tagger) .*> *(-?\d+ [+-]\d+)")
_PACKED_TYPES = {"commit": 1, "tag": 4}


class _Object(NamedTuple):
    """A git object."""

    kind: str
    body: bytes

    @property
    def stored(self) -> bytes:
        """What git hashes, and compresses into a loose object."""
        return f"{self.kind} {len(self.body)}\0".encode() + self.body

    @property
    def packed(self) -> bytes:
        """Its entry in a pack: the type, the size, and the compressed body."""
        # The first byte has four bits of the size, and each further one has seven.
        head = bytearray([_PACKED_TYPES[self.kind] << 4 | len(self.body) & 15])
        size = len(self.body) >> 4
        while size:
            head[-1] |= 128
            head.append(size & 127)
            size >>= 7
        return bytes(head) + zlib.compress(self.body)


def write_history(folder: Path, destination: Path, packed: Iterable[Path], *, whole: bool) -> bool:
    """Makes `destination` the .git of `folder`, which may lie deep in its checkout.

    Without `whole`, it gets only the current commit. Returns False if there is no commit, and
    raises CalledProcessError if git fails.
    """
    head = ask_git(folder, "rev-parse", "--verify", "HEAD").strip()
    if not head:
        return False
    has_untracked = not set(untracked_files(folder)).isdisjoint(packed)
    abbreviation = len(ask_git(folder, "rev-parse", "--short", "HEAD").strip())
    repository = _Repository(destination, len(head), abbreviation, has_untracked=has_untracked)
    prefix = ask_git(folder, "rev-parse", "--show-prefix").removesuffix("\n")
    commits = _lines(folder, "rev-list", "HEAD") if whole else [head]
    reach = "--merged=HEAD" if whole else "--points-at=HEAD"
    tags = _lines(folder, "for-each-ref", reach, _REF_FORMAT, "refs/tags")
    refs = {name: target for target, name in map(str.split, tags)}
    trees, stand_ins = _trees(folder, commits, prefix, repository.add("tree", ""))
    objects = _lines(folder, "rev-list", "--objects", "--filter=blob:none", "--stdin", feed=trees)
    pack = git(folder, *_PACK_OBJECTS, feed=_joined(objects))
    repository.run("index-pack", "--stdin", feed=pack)

    anonymous = _anonymous_copies(folder, [*commits, *_tag_objects(folder, refs.values())])
    stand_ins |= repository.add_copies(anonymous)
    # git drops a reference whose target is absent, before it looks for a replacement.
    for target in {head, *refs.values()}:
        repository.add_under(target, anonymous[target])
    stand_ins |= _write_index(folder, prefix, repository)
    refs |= {
        f"refs/replace/{absent}": present
        for absent, present in stand_ins.items()
        if absent != present
    }
    branch = ask_git(folder, "symbolic-ref", "--quiet", "HEAD").strip()
    refs |= {branch: head} if branch else {}
    repository.write("HEAD", [f"ref: {branch}" if branch else head])
    repository.write("packed-refs", [f"{target} {name}" for name, target in sorted(refs.items())])
    shallow_file = folder / ask_git(folder, "rev-parse", "--git-path", "shallow").strip()
    shallow = text_of(shallow_file) if whole else head
    if ends := sorted(set(shallow.split()).intersection(commits)):
        repository.write("shallow", ends)
    return True


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _lines(folder: Path, *arguments: str, feed: Iterable[str] = ()) -> list[str]:
    printed = git(folder, *arguments, feed=_joined(feed))
    return list(map(os.fsdecode, printed.splitlines()))


def _tag_objects(folder: Path, targets: Iterable[str]) -> list[str]:
    """The annotated tags, with any that they point to."""
    listed = _lines(
        folder, "rev-list", "--objects", "--no-walk", "--filter=tree:0", "--stdin", feed=targets
    )
    return [line.split()[0] for line in listed]


def _anonymous_copies(folder: Path, ids: list[str]) -> dict[str, _Object]:
    """Copies of commits and tags, by id, with only their links and dates."""
    printed = io.BytesIO(git(folder, "cat-file", "--batch", feed=_joined(ids)))
    copies = {}
    for each in ids:
        _, kind, size = printed.readline().decode().split()
        lines = []
        for line in printed.read(int(size) + 1).partition(b"\n\n")[0].split(b"\n"):
            if person := _PERSON.fullmatch(line):
                lines.append(b"%s unknown <> %s\n" % person.groups())
            elif _KEPT_HEADER.fullmatch(line):
                lines.append(line + b"\n")
        copies[each] = _Object(kind, b"".join(lines) + b"\n")
    return copies


def _trees(
    folder: Path, commits: list[str], prefix: str, empty: str
) -> tuple[list[str], dict[str, str]]:
    """The folder's tree in each commit, and for each commit's whole tree the one that stands in.

    So the names of files outside the folder stay on this machine.
    """
    ask = ("cat-file", "--batch-check=%(objecttype) %(objectname)")
    whole = [
        line.split()[1]
        for line in _lines(folder, *ask, feed=(f"{commit}^{{tree}}" for commit in commits))
    ]
    found = _lines(folder, *ask, feed=(f"{commit}:{prefix}" for commit in commits))
    parts = [line.removeprefix("tree ") if line.startswith("tree ") else empty for line in found]
    present = dict.fromkeys(parts)
    stand_ins = {tree: part for tree, part in zip(whole, parts, strict=True) if tree not in present}
    return [tree for tree in present if tree != empty], stand_ins


def _write_index(folder: Path, prefix: str, repository: "_Repository") -> dict[str, str]:
    """Makes the copy as clean or as changed as the checkout, whatever packing does to its files.

    Returns stand-ins for the contents that comparing the changed files would read.
    """
    entries = index_entries(folder)
    status = os.fsdecode(
        git(folder, "status", "--porcelain", "-z", "--untracked-files=no", "--no-renames")
    )
    changed = {
        line[3:].removeprefix(prefix)
        for line in status.split("\0")
        if line and line[3:].startswith(prefix)
    }
    files = [name for name, (mode, _) in entries.items() if mode.startswith("100")]
    if status and changed.isdisjoint(files):
        # The change is outside the folder or in a submodule.
        changed.update(files[:1])
    unknown = repository.add("blob", "not packed\n")
    for name in changed.intersection(files):
        entries[name][1] = unknown
    listing = "".join(f"{mode} {content}\t{name}\0" for name, (mode, content) in entries.items())
    repository.run("update-index", "-z", "--index-info", feed=os.fsencode(listing))
    unchanged = "".join(f"{name}\0" for name in entries if name not in changed)
    repository.run(
        "update-index", "--assume-unchanged", "-z", "--stdin", feed=os.fsencode(unchanged)
    )
    committed = (line.partition("\t") for line in listed_by_git(folder, "ls-tree", "-r", "HEAD"))
    return {
        facts.split()[2]: unknown
        for facts, _, name in committed
        if name in changed and " blob " in facts
    }


class _Repository:
    """The repository being written, which none of the user's settings reach."""

    def __init__(
        self, folder: Path, hash_digits: int, abbreviation: int, *, has_untracked: bool
    ) -> None:
        self._folder = folder
        for name in ("objects", "refs"):
            (folder / name).mkdir(parents=True)
        is_sha256 = hash_digits == 64
        self._hash = hashlib.sha256 if is_sha256 else hashlib.sha1
        untracked = "normal" if has_untracked else "no"
        config = _CONFIG.format(
            format_version=int(is_sha256), abbreviation=abbreviation, untracked=untracked
        )
        self.write(
            "config", [config, *(["[extensions]", "objectformat = sha256"] if is_sha256 else [])]
        )
        self.write("HEAD", ["ref: refs/heads/main"])

    def write(self, name: str, lines: list[str]) -> None:
        (self._folder / name).write_bytes(os.fsencode(_joined(lines)))

    def add(self, kind: str, content: str) -> str:
        return self.run("hash-object", "-w", "-t", kind, "--stdin", feed=content.encode())

    def add_copies(self, copies: dict[str, _Object]) -> dict[str, str]:
        """Returns each copy's own id. They go in one pack, since a history can be long."""
        entries = [each.packed for each in dict.fromkeys(copies.values())]
        pack = b"PACK" + struct.pack(">II", 2, len(entries)) + b"".join(entries)
        self.run("index-pack", "--stdin", feed=pack + self._hash(pack).digest())
        return {original: self._hash(copy.stored).hexdigest() for original, copy in copies.items()}

    def add_under(self, original: str, copy: _Object) -> None:
        """Stores a copy under the original's id, which no git command would do."""
        path = self._folder / "objects" / original[:2] / original[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(copy.stored))

    def run(self, *arguments: str, feed: bytes) -> str:
        variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        # Windows programs need it to start.
        variables |= {name: value for name, value in os.environ.items() if name == "SYSTEMROOT"}
        command = ["git", f"--git-dir={self._folder}", "--work-tree=.", *arguments]
        done = subprocess.run(
            command,
            cwd=self._folder.parent,
            env=variables,
            input=feed,
            capture_output=True,
            check=True,
        )
        return done.stdout.decode().strip()
