"""Checks out a git URL, written as pip takes it. Nothing in the repository runs."""

import re
import shutil
import subprocess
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
    repository: str
    ref: str = ""
    subdirectory: str = ""

    @property
    def name(self) -> str:
        return re.split("[/:]", self.repository.rstrip("/"))[-1].removesuffix(".git") or "source"


def parse_git_url(text: str) -> GitUrl | None:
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
    """Returns the commit's time. The history comes too, since versions are counted from tags."""
    if not shutil.which("git"):
        raise UnavailableError("A git URL needs git. Install it, or give a source archive.")
    folder.mkdir(parents=True)
    clone = ["clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", url.repository, "."]
    _git(folder, clone, f"Cannot clone {url.repository}", "Check the URL and your access to it.")
    commit = _commit(url, folder)
    _git(
        folder,
        ["checkout", "--quiet", "--detach", commit],
        f"Cannot check out {commit}",
        "Try again.",
    )
    update = ["submodule", "update", "--quiet", "--init", "--recursive", "--checkout"]
    _git(
        folder,
        update,
        "Cannot fetch a submodule",
        "Check its URL in .gitmodules and your access to it.",
    )
    return int(
        _git(
            folder,
            ["log", "-1", "--no-show-signature", "--format=%ct"],
            "Cannot read the commit",
            "",
        )
    )


def _commit(url: GitUrl, folder: Path) -> str:
    for name in (f"origin/{url.ref}", url.ref) if url.ref else ("HEAD",):
        found = _run(
            folder, ["rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"]
        )
        if not found.returncode:
            return found.stdout.strip()
    # A clone leaves out refs such as refs/pull/1/head.
    failure = f"{url.repository} has no {url.ref or 'default branch'!r}"
    _git(
        folder,
        ["fetch", "--quiet", "--", "origin", url.ref or "HEAD"],
        failure,
        "Name a branch, tag or commit.",
    )
    return "FETCH_HEAD"


def _run(folder: Path, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    # A relative core.hooksPath in the user's configuration would point into the repository.
    command = ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.autocrlf=false", *arguments]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )


def _git(folder: Path, arguments: list[str], failure: str, advice: str) -> str:
    done = _run(folder, arguments)
    if done.returncode:
        raise InputError(
            without_credentials(f"{failure}. {advice}\ngit says: {done.stderr.strip()[-1000:]}")
        )
    return done.stdout
