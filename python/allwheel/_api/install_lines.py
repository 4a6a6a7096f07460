"""The commands that install our wheels, as the terminal and the dashboard offer them.

They reinstall, since an environment may have the same version already: the published wheel, or an
earlier build.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from packaging.metadata import parse_email

_INSTALLERS = {"pip": "pip install", "uv": "uv pip install"}


def has_dependencies(metadata: bytes) -> bool:
    """Whether a wheel with this METADATA needs other packages. Those of extras do not count."""
    fields, _ = parse_email(metadata)
    return any(not re.search(r";.*\bextra\s*==", each) for each in fields.get("requires_dist", []))


def wheel_lines(links_url: str, requirement: str, *, with_dependencies: bool) -> dict[str, str]:
    """The command for each installer. It names only `links_url`, as an index's wheel could win."""
    address = urlsplit(links_url)
    place = ["--no-index", "--find-links", links_url]
    # pip ignores a page on plain HTTP, loopback aside.
    if address.scheme == "http" and not re.fullmatch(
        r"localhost|::1|127\.[\d.]+", address.hostname or ""
    ):
        place += ["--trusted-host", address.netloc]
    return _lines(
        ["--force-reinstall", "--no-deps", *place, requirement],
        [requirement] if with_dependencies else [],
    )


def file_lines(file: Path, names: Sequence[str], *, has_hashes: bool) -> dict[str, str]:
    """The command for each installer that installs a file, and replaces the packages `names`.

    For the copy, it brings in our wheels. For the original, it rolls them back.
    """
    uv_flags = [f"--reinstall-package={name}" for name in names]
    # pip and Poetry can reinstall only everything.
    removal = f"{shlex.join(['pip', 'uninstall', '-y', *names])} && " if names else ""
    project = [] if file.parent == Path() else ["--project", file.parent.as_posix()]
    if file.name == "uv.lock":
        return {"uv": shlex.join(["uv", "sync", "--frozen", *project, *uv_flags])}
    if file.name == "poetry.lock":
        poetry = shlex.join(["poetry", *project])
        return {"poetry": f"{poetry} run {removal}{poetry} install"}
    flags = [*(["--require-hashes"] if has_hashes else []), "-r", file.as_posix()]
    return {
        "pip": f"{removal}pip install {shlex.join(flags)}",
        "uv": f"uv pip install {shlex.join([*uv_flags, *flags])}",
    }


def _lines(*steps: list[str]) -> dict[str, str]:
    return {
        name: " && ".join(f"{command} {shlex.join(step)}" for step in steps if step)
        for name, command in _INSTALLERS.items()
    }
