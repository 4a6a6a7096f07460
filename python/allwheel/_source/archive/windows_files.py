"""Where Windows' files differ from Linux's, on which the build runs: names, run bits, links and line ends."""

import re
import sys
import tarfile
from pathlib import Path, PurePosixPath, PureWindowsPath

from allwheel._source.packing.checkouts import listed_by_git

ON_WINDOWS = sys.platform == "win32"

# A backslash or a drive would also lead out of the folder.
_NO_NAME = re.compile(
    r'.*[\x00-\x1f\\:*?"<>|].*|.*[. ]|(con|prn|aux|nul|(com|lpt)[\d¹²³]|con(in|out)\$) *(\..*)?',
    re.I | re.S,
)
_EXECUTABLE, _LINK = "100755", "120000"


def can_hold(name: str) -> bool:
    """`name` is a path in an archive."""
    return not any(map(_NO_NAME.fullmatch, PurePosixPath(name).parts))


class AsOnLinux:
    """Packs a folder's files as a checkout on Linux would have them."""

    def __init__(self, folder: Path) -> None:
        lines = (
            line.partition("\t")
            for line in listed_by_git(folder, "ls-files", "--stage", "--recurse-submodules")
        )
        self._modes = {folder / name: facts.split()[0] for facts, _, name in lines}

    def restore(self, path: Path, member: tarfile.TarInfo) -> bytes | None:
        """Corrects `member`. Returns what to pack in place of the file's contents, if they must change."""
        if member.isfile() and self._modes.get(path) == _LINK:
            # Without the right to make links, git writes the target into a file.
            member.type, member.size, member.mode = tarfile.SYMTYPE, 0, 0o755
            member.linkname = path.read_text(encoding="utf-8", errors="replace")
        if member.issym():
            member.linkname = PureWindowsPath(member.linkname).as_posix()
        if not member.isfile():
            return None
        with path.open("rb") as file:
            start = file.read(4)
        is_script = start.startswith((b"#!/", b"#! /"))
        is_program = self._modes.get(path) == _EXECUTABLE or is_script or start == b"\x7fELF"
        member.mode = 0o755 if is_program else 0o644
        if not (is_script or path.suffix == ".sh") or b"\0" in (text := path.read_bytes()):
            return None
        text = text.replace(b"\r\n", b"\n")
        member.size = len(text)
        return text
