"""Whether a project may take its version from git, as far as reading it can tell."""

import re
from collections.abc import Iterable
from pathlib import Path

from allwheel._source.build_files import is_script
from allwheel._text import text_of

_VERSION_TOOL = re.compile(r"ver(sion|$)|git|vcs|scm|dunamai|pbr|setupmeta", re.I)
# A list in TOML or Python, whose items may have extras in brackets, or setup.cfg's indented lines.
_REQUIREMENTS = re.compile(
    r"(?:^[ \t]*|setup_)requires\s*=[ \t]*(\[(?:[^][]|\[[^][]*\])*\]|.*(?:\n[ \t]+\S.*)*)", re.M
)
_VERSION_LIBRARY = re.compile(
    r"^[ \t]*(import|from)[ \t]+(\w*version(eer|ingit)|setuptools_scm|dunamai|git|pygit2|dulwich)\b"
    r"|^[ \t]*(source|provider)\s*=\s*[\"'][\w.]*(scm|vcs|git)",
    re.M,
)
_GIT = re.compile(r"[\"'/]\.?git[\"'/]|\bgit +[a-z-]|GIT_EXECUTABLE")
_ABOUT_VERSIONS = re.compile(r"describe|rev-parse|rev-list|\b(tags?|log|show|HEAD)\b")
_NOT_THE_BUILD = re.compile(
    r"\..*|docs?|tests?|examples?|bench.*|ci|third.?party|3rdparty|vendor.*|extern.*", re.I
)


def may_ask_git(project: Path, files: Iterable[Path]) -> bool:
    """Whether the project's build shows any sign of taking something from git."""
    for path in files:
        if project not in path.parents or not is_script(path):
            continue
        folders = path.relative_to(project).parts[:-1]
        if any(map(_NOT_THE_BUILD.fullmatch, folders)):
            continue
        text = text_of(path)
        runs_git = _GIT.search(text) and _ABOUT_VERSIONS.search(text)
        if runs_git or _VERSION_LIBRARY.search(text):
            return True
        if not folders and any(map(_VERSION_TOOL.search, _build_requirements(text))):
            return True
    return False


def _build_requirements(script: str) -> list[str]:
    """The names of the packages that a script requires for the build."""
    listed = "\n".join(_REQUIREMENTS.findall(script))
    without_markers = re.sub(r"#.*|\b(python|platform|implementation)_\w*version", "", listed)
    return re.findall(r"(?:^|[\"'])[ \t]*([\w.-]+)", without_markers, re.M)
