"""Makes the PIP_* variables of the `environment` option hold for uv, which installs here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .commands import Variables
from .protocol import FOLLOWED_PIP_VARIABLES

_ADDED_TO = ("PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "PIP_EXTRA_INDEX_URL")
_SWITCHES = {
    "PIP_PRE": "--prerelease=allow",
    "PIP_NO_INDEX": "--no-index",
    "PIP_NO_DEPS": "--no-deps",
}
_FLAG_FOR_EACH_WORD = {
    "PIP_FIND_LINKS": "--find-links",
    "PIP_TRUSTED_HOST": "--allow-insecure-host",
    "PIP_UPLOADED_PRIOR_TO": "--exclude-newer",
}
_RENAMED = {
    "PIP_CERT": ("SSL_CERT_FILE",),
    "PIP_CLIENT_CERT": ("SSL_CLIENT_CERT",),
    "PIP_PROXY": ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"),
}
_PROJECT_IN_CONTAINER = re.compile(r"(?:(?<!\S)|(?<=file://))/project(?![^/\s])")
_TRUE = ("y", "yes", "t", "true", "on", "1")


def with_builders_kept(builders: Variables, variables: Variables) -> dict[str, str]:
    """The project's variables. It can add to the builder's constraints and indexes, not drop."""
    added = {
        name: _joined(builders[name], variables.get(name)) for name in _ADDED_TO if name in builders
    }
    return {**variables, **added}


def with_constraints(variables: Variables, file: Path) -> dict[str, str]:
    added = {
        name: _joined(variables.get(name), str(file))
        for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT")
    }
    return {**variables, **added}


def set_by_project(builders: Variables, variables: Variables, project: Path) -> dict[str, str]:
    """The PIP_* variables that are followed, and that the project has set or changed."""
    names = (
        name
        for name in FOLLOWED_PIP_VARIABLES
        if variables.get(name, "") not in ("", builders.get(name))
    )
    # cibuildwheel does not expand {project} in variables, so projects write /project,
    # which the host runner lacks.
    pip = {
        name: _PROJECT_IN_CONTAINER.sub(lambda _: str(project), variables[name]) for name in names
    }
    if "PIP_FIND_LINKS" in pip:
        # pip passes over a folder that is not there, where uv would stop.
        places = pip["PIP_FIND_LINKS"].split()
        pip["PIP_FIND_LINKS"] = " ".join(
            each for each in places if "://" in each or (project / each).exists()
        )
    return pip


def uv_variables(pip: Variables, variables: Variables, *, for_build: bool) -> Variables:
    """The variables for uv. With `for_build`, the build constraints bind the install itself."""
    uv = {**variables, **_indexes(pip, variables)}
    uv.update({new: pip[name] for name in _RENAMED if name in pip for new in _RENAMED[name]})
    building = uv["UV_BUILD_CONSTRAINT"] = _joined(
        uv.get("UV_BUILD_CONSTRAINT"), pip.get("PIP_BUILD_CONSTRAINT")
    )
    uv["UV_CONSTRAINT"] = _joined(
        uv.get("UV_CONSTRAINT"), pip.get("PIP_CONSTRAINT"), building if for_build else ""
    )
    return {name: value for name, value in uv.items() if value or not name.startswith("UV_")}


def uv_flags(pip: Variables, arguments: Sequence[str]) -> list[str]:
    flags = [flag for name, flag in _SWITCHES.items() if pip.get(name, "").lower() in _TRUE]
    flags += [
        f"{flag}={word}"
        for name, flag in _FLAG_FOR_EACH_WORD.items()
        for word in pip.get(name, "").split()
    ]
    from_source = pip.get("PIP_NO_BINARY", "").replace(",", " ").split()
    as_wheel = pip.get("PIP_ONLY_BINARY", "").replace(",", " ").split()
    if from_source:
        # pip installs a wheel given by its path whatever PIP_NO_BINARY says. uv must be told to.
        wheels = (Path(each).name for each in arguments if each.partition("[")[0].endswith(".whl"))
        as_wheel += [name.partition("-")[0] for name in wheels]
        from_source = [
            name for name in from_source if re.sub(r"[-_.]+", "_", name.lower()) not in as_wheel
        ]
    return [
        *flags,
        *(f"--no-binary={name}" for name in from_source),
        *(f"--only-binary={name}" for name in as_wheel),
    ]


def _indexes(pip: Variables, variables: Variables) -> Variables:
    """The indexes in uv's order: the builder's extra ones, the project's, the builder's own."""
    extra, main = pip.get("PIP_EXTRA_INDEX_URL"), pip.get("PIP_INDEX_URL")
    first, last = variables.get("UV_INDEX"), variables.get("UV_DEFAULT_INDEX")
    uv = {"UV_INDEX": _joined(first, extra, last and main), "UV_DEFAULT_INDEX": last or main or ""}
    # pip takes the best version of all indexes, which is safe only if none is meant to hide one.
    if extra and not first and not (last and main):
        uv["UV_INDEX_STRATEGY"] = variables.get("UV_INDEX_STRATEGY", "unsafe-best-match")
    return uv


def _joined(*lists: str | None) -> str:
    return " ".join(dict.fromkeys(word for each in lists for word in (each or "").split()))
