"""Whether a project may take its version from git, as far as reading it can tell."""

import re
from collections.abc import Iterable
from pathlib import Path

from allwheel._source.build_files import is_script, text_of

_VERSION_TOOL = re.compile(r"ver(sion|$)|git|vcs|scm|dunamai|pbr|setupmeta", re.I)
# A list in TOML or Python, whose items may have extras in brackets, or the indented lines of setup.cfg.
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
        folders = path.relative_to(project).parts[:-1] if project in path.parents else None
        if folders is None or not is_script(path) or any(map(_NOT_THE_BUILD.fullmatch, folders)):
            continue
        text = text_of(path)
        if _VERSION_LIBRARY.search(text) or (_GIT.search(text) and _ABOUT_VERSIONS.search(text)):
            return True
        listed = "" if folders else "\n".join(_REQUIREMENTS.findall(text))
        if any(
            map(
                _VERSION_TOOL.search,
                re.findall(r"(?:^|[\"'])[ \t]*([\w.-]+)", _without_markers(listed), re.M),
            )
        ):
            return True
    return False


def _without_markers(requirements: str) -> str:
    return re.sub(r"#.*|\b(python|platform|implementation)_\w*version", "", requirements)
