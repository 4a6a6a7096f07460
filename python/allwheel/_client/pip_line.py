"""The command that installs a farm's wheel, as the terminal and the dashboard offer it."""

import re
import shlex
from urllib.parse import urlsplit

from packaging.metadata import parse_email


def has_dependencies(metadata: bytes) -> bool:
    """Those of extras do not count."""
    fields, _ = parse_email(metadata)
    return any(not re.search(r";.*\bextra\s*==", each) for each in fields.get("requires_dist", []))


def pip_line(farm_url: str, requirement: str, *, with_dependencies: bool) -> str:
    address = urlsplit(farm_url)
    index = ["--index-url", f"{farm_url}/simple/"]
    # pip ignores an index on plain HTTP, loopback aside.
    if address.scheme == "http" and not re.fullmatch(r"localhost|::1|127\.[\d.]+", address.hostname or ""):
        index += ["--trusted-host", address.netloc]
    if not with_dependencies:
        return shlex.join(["pip", "install", *index, requirement])
    # The farm lacks them, and given both indexes at once, pip may prefer the other one's wheel to ours.
    return f"pip install --no-deps {shlex.join([*index, requirement])} && pip install {shlex.quote(requirement)}"
