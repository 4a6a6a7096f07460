"""Checks out a git URL, written as pip takes it. Nothing in the repository runs."""

import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, unquote

from allwheel._errors import InputError, UnavailableError

# A scheme and a host, or the user@host: of scp.
_ORIGIN = re.compile(
    r"(?:git\+)?((?:https?|ssh|git|file)://[^/]*|\w[\w.-]*@[\w.-]+:(?!//))(.+)", re.DOTALL
)


@dataclass(frozen=True)
class GitUrl:
    """A repository, the branch, tag or commit in it, and the project's folder."""

    repository: str
    ref: str = ""
    subdirectory: str = ""

    @property
    def name(self) -> str:
        return re.split("[/:]", self.repository.rstrip("/"))[-1].removesuffix(".git") or "source"


def parse_git_url(text: str) -> GitUrl | None:
    """None unless the text is a URL that git could clone."""
    address, _, fragment = text.partition("#")
    match = _ORIGIN.fullmatch(address)
    if not match:
        return None
    origin, path = match.groups()
    path, ref = path.rsplit("@", 1) if "@" in path else (path, "")
    return GitUrl(origin + path, unquote(ref), parse_qs(fragment).get("subdirectory", [""])[0])


def without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1***@", text)


def check_out(url: GitUrl, folder: Path) -> int:
    """Clones into `folder`, and returns the commit's time. Versions need the whole history."""
    if not shutil.which("git"):
        raise UnavailableError("A git URL needs git. Install it, or give a source archive.")
    folder.mkdir(parents=True)
    clone = ["clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", url.repository, "."]
    _git(folder, clone, f"Cannot clone {url.repository}. Check the URL and your access to it.")
    commit = _commit(url, folder)
    _git(
        folder,
        ["checkout", "--quiet", "--detach", commit],
        f"Cannot check out {commit}. Try again.",
    )
    update = ["submodule", "update", "--quiet", "--init", "--recursive", "--checkout"]
    _git(
        folder,
        update,
        "Cannot fetch a submodule. Check its URL in .gitmodules and your access to it.",
    )
    log = ["log", "-1", "--no-show-signature", "--format=%ct"]
    return int(_git(folder, log, "Cannot read the commit."))


def _commit(url: GitUrl, folder: Path) -> str:
    """The commit that the URL names. A branch wins over a tag of the same name."""
    for name in (f"origin/{url.ref}", url.ref) if url.ref else ("HEAD",):
        with suppress(InputError):
            verify = ["rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"]
            return _git(folder, verify).strip()
    # A clone leaves out refs such as refs/pull/1/head.
    failure = (
        f"{url.repository} has no {url.ref or 'default branch'!r}. Name a branch, tag or commit."
    )
    _git(folder, ["fetch", "--quiet", "--", "origin", url.ref or "HEAD"], failure)
    return "FETCH_HEAD"


def _git(folder: Path, arguments: list[str], failure: str = "") -> str:
    """What git prints. If it fails, raises InputError with `failure` and git's own words."""
    # A relative core.hooksPath in the user's configuration would point into the repository.
    command = ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.autocrlf=false", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(without_credentials(f"{failure}\ngit says: {done.stderr.strip()[-1000:]}"))
    return done.stdout
