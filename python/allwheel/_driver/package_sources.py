"""Gives a container's package manager the operator's authorities and mirror, for before-all too.

dnf, yum and apt read neither from the environment, so this changes the container's own files.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from .environments import SYSTEM_BUNDLES
from .protocol import Workspace

# From these folders, the system makes its bundle anew when a package is installed or upgraded.
_ANCHOR_FOLDERS = ("/etc/pki/ca-trust/source/anchors", "/usr/local/share/ca-certificates")
_SECTION_START = re.compile(r"(?m)^(?=\[)")
# Beside a list of mirrors, the distributions give their own address in a comment.
_BASE_URL = re.compile(r"(?m)^(?:#[ \t]*)?baseurl[ \t]*=[ \t]*https?://[^/\s]+(?P<path>\S*)")
_REPLACED_KEYS = re.compile(r"(?m)^(baseurl|mirrorlist|metalink|skip_if_unavailable)[ \t]*=.*\n?")
_REWRITTEN = "# Rewritten for ALLWHEEL_DNF_MIRROR\n"


def set_up_package_sources(workspace: Workspace) -> None:
    """Changes a container's files, and never the host's. Doing it again changes nothing."""
    if not workspace.in_container:
        return
    authorities = workspace.toolbox / "operator-ca.pem"
    if authorities.exists():
        _trust(authorities.read_bytes())
    if mirror := workspace.variables.get("ALLWHEEL_DNF_MIRROR"):
        use_mirror(Path("/etc/yum.repos.d"), mirror)


def _trust(authorities: bytes) -> None:
    # If the image's user is not root, nothing can be changed, and no package installed either.
    for bundle in map(Path, SYSTEM_BUNDLES):
        if os.access(bundle, os.W_OK) and authorities not in bundle.read_bytes():
            bundle.write_bytes(bundle.read_bytes() + b"\n" + authorities)
    for folder in _ANCHOR_FOLDERS:
        if os.access(folder, os.W_OK):
            Path(folder, "allwheel.crt").write_bytes(authorities)


def use_mirror(repositories: Path, mirror: str) -> None:
    """Each repository keeps its path, and gets the mirror's URL in place of its server's."""
    for file in repositories.glob("*.repo"):
        text = file.read_text()
        if not text.startswith(_REWRITTEN):
            sections = (_at_mirror(section, mirror) for section in _SECTION_START.split(text))
            file.write_text(_REWRITTEN + "".join(sections))


def _at_mirror(section: str, mirror: str) -> str:
    base_url = _BASE_URL.search(section)
    if not base_url or not section.startswith("["):
        return section
    kept = _REPLACED_KEYS.sub("", section).rstrip()
    # Many mirrors lack EPEL, and dnf would install nothing while one repository is missing.
    return f"{kept}\nbaseurl={mirror.rstrip('/')}{base_url['path']}\nskip_if_unavailable=True\n\n"
