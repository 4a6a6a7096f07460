"""The wheel's PEP 770 bill of materials, in CycloneDX: what we added, and compiled it with.

It must come out the same for the same inputs. So it has no time, serial number or file name of
ours, and no library chooses its bytes.
"""

import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from allwheel._driver.protocol import Facts

SBOM_PATH = "sboms/allwheel.cdx.json"
_Component = dict[str, Any]


def sbom(facts: Facts) -> bytes:
    name, wheel_version = facts.wheel_name.split("-")[:2]
    added = {
        "type": "library",
        "name": "allwheel",
        "version": version("allwheel"),
        "description": "The forwarders that choose a CPU level, and the hooks for PyInstaller.",
    }
    # CycloneDX's scope for what served the build, and is not called at run time.
    tools = [tool | {"scope": "excluded"} for tool in _tools(facts)]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "metadata": {"component": _python_package(name, wheel_version)},
        "components": [added, *tools],
    }
    return json.dumps(document, indent=1).encode()


def _tools(facts: Facts) -> Iterator[_Component]:
    for compiler in facts.compilers:
        yield {"type": "application", "name": compiler}
    for requirement in facts.build_requirements:
        name, _, pinned = requirement.partition("==")
        # pip is there only for the project's commands, and no pin holds its version.
        if name != "pip":
            yield _python_package(name, pinned)
    for package in sorted(set(facts.system_packages)):
        name, _, pinned = package.partition("=")
        yield {"type": "library", "name": name, "version": pinned}


def _python_package(name: str, pinned: str) -> _Component:
    name = canonicalize_name(name)
    purl = f"pkg:pypi/{name}@{quote(pinned)}"
    return {"type": "library", "name": name, "version": pinned, "purl": purl}
