"""The commands that install our wheels, as the terminal and the dashboard offer them.

They reinstall, since an environment may have the same version already: the published wheel, or an
earlier build.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

# Each with its flag for the main index. uv's --index-url would lose to UV_DEFAULT_INDEX.
_INSTALLERS = {"pip": ("pip install", "--index-url"), "uv": ("uv pip install", "--default-index")}


def wheel_lines(
    links: Mapping[str, str], *, with_dependencies: bool, index_url: str = ""
) -> dict[str, str]:
    """The command for each installer, from requirements and their pages of links on one farm.

    Its first step names no index, whose wheel could win. The second adds the other dependencies.
    """
    address = urlsplit(next(iter(links.values())))
    is_loopback = re.fullmatch(r"localhost|::1|127\.[\d.]+", address.hostname or "")
    # pip ignores a page on plain HTTP, loopback aside.
    trust = ["--trusted-host", address.netloc] * (address.scheme == "http" and not is_loopback)
    places = [word for url in links.values() if url for word in ("--find-links", url)]
    first = ["--force-reinstall", "--no-deps", "--no-index", *places, *trust, *links]
    lines = {}
    for name, (command, flag) in _INSTALLERS.items():
        second = [*([flag, index_url, *trust] if index_url else []), *links]
        steps = [first, second] if with_dependencies else [first]
        lines[name] = " && ".join(f"{command} {shlex.join(step)}" for step in steps)
    return lines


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
