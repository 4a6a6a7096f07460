"""The indexes that the user has set up for pip or uv, in variables and configuration files."""

import configparser
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from allwheel._errors import InputError
from allwheel._model import index_variables as variables
from allwheel._model.index_variables import first_set
from allwheel._model.settings import BuilderSettings
from allwheel._source.config.config_files import read_toml


@dataclass(frozen=True)
class IndexSettings:
    """Where to look for packages, and how to connect."""

    index_url: str = ""
    """Empty for the public index."""
    extra_index_urls: tuple[str, ...] = ()
    first_index_urls: tuple[str, ...] = ()
    """uv's extra indexes. The first that has a project's source is the only one used for it."""
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    cert: str = ""
    client_cert: str = ""
    proxy: str = ""
    forbidden_means_absent: tuple[str, ...] = ()
    """The hosts whose 403 the user takes for "no such project"."""


def read_index_settings() -> IndexSettings:
    """The user's settings. Variables beat files, and ours beat pip's, which beat uv's."""
    pip, uv = _pip_settings(), _uv_settings()
    # uv uses an explicit index only for the packages that a project ties to it.
    uv_indexes = [
        each for each in uv.get("index", []) if "url" in each and not each.get("explicit")
    ]
    uv_default = next(
        (each["url"] for each in uv_indexes if each.get("default")), uv.get("index-url", "")
    )
    uv_first = [
        *(re.sub(r"^[\w.-]+=", "", url) for url in first_set(*variables.FIRST_INDEX_URL).split()),
        *(each["url"] for each in uv_indexes if not each.get("default")),
        *uv.get("extra-index-url", []),
    ]
    extra_urls = first_set(*variables.EXTRA_INDEX_URL) or pip.get("extra-index-url", "")
    cert = first_set(*variables.CA_BUNDLE) or pip.get("cert")
    return IndexSettings(
        index_url=first_set(*variables.INDEX_URL) or pip.get("index-url") or uv_default,
        extra_index_urls=tuple(extra_urls.split()),
        first_index_urls=tuple(uv_first),
        find_links=tuple(pip.get("find-links", "").split()),
        no_index=pip.get("no-index", "").lower() in ("1", "yes", "true", "on"),
        trusted_hosts=tuple(pip.get("trusted-host", "").split()),
        cert=cert or first_set(*variables.SYSTEM_CA_BUNDLE),
        client_cert=pip.get("client-cert", ""),
        proxy=first_set(*variables.PROXY) or pip.get("proxy", ""),
        forbidden_means_absent=tuple(first_set("ALLWHEEL_IGNORE_403_FROM").lower().split()),
    )


def with_configured_indexes(
    settings: BuilderSettings, of_file: IndexSettings | None = None
) -> BuilderSettings:
    """Fills in the user's indexes, so that a local build gets its requirements where pip would.

    `of_file` are the user's settings as a requirements file has changed them.
    """
    user = of_file or read_index_settings()
    if of_file:
        settings = settings.model_copy(update={"index_url": "", "extra_index_url": ""})

    def remote(*urls: str) -> str:
        # A container cannot read a file: URL.
        return " ".join(url for url in urls if url.startswith(("http://", "https://")))

    cert = Path(user.cert).expanduser()
    found = {
        "index_url": remote(user.index_url),
        "extra_index_url": remote(*user.first_index_urls, *user.extra_index_urls),
        "ca_bundle": cert if cert.is_file() else None,
        "proxy": user.proxy,
    }
    return settings.model_copy(
        update={name: value for name, value in found.items() if not getattr(settings, name)}
    )


def _pip_settings() -> dict[str, str]:
    """pip's settings from its files and variables, by the names of its flags."""
    parser = configparser.RawConfigParser()
    try:
        parser.read(_pip_files(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        # The parser's message quotes the line, which may hold a password.
        name = getattr(error, "source", "A pip.conf")
        raise InputError(
            f"{name} is not an INI file in UTF-8. Check it with 'pip config debug'."
        ) from None
    pairs = [
        pair
        for name in ("global", "install", "download")
        if name in parser
        for pair in parser.items(name)
    ]
    pairs += [
        (name.removeprefix("PIP_"), value)
        for name, value in os.environ.items()
        if name.startswith("PIP_")
    ]
    return {
        name.lower().replace("_", "-").removeprefix("--"): value for name, value in pairs if value
    }


def _pip_files() -> list[Path]:
    """The files that pip reads, the weakest first."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    if sys.platform == "win32":
        name, site = "pip.ini", [platformdirs.site_config_path("pip", appauthor=False)]
        user = [
            Path.home() / "pip",
            platformdirs.user_config_path("pip", appauthor=False, roaming=True),
        ]
    else:
        name = "pip.conf"
        site = [
            *map(Path, platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)),
            Path("/etc"),
        ]
        user = [
            Path.home() / ".pip",
            Path.home() / ".config" / "pip",
            platformdirs.user_config_path("pip"),
        ]
    own = Path(os.environ.get("VIRTUAL_ENV") or sys.prefix)
    folders = [*site, *([] if named and Path(named).exists() else user), own]
    return [*(folder / name for folder in folders), *([Path(named)] if named else [])]


def _uv_folders() -> list[Path]:
    """The system's, then the user's. On macOS, uv keeps to Linux's places."""
    if sys.platform == "win32":
        user = platformdirs.user_config_path("uv", appauthor=False, roaming=True)
        return [platformdirs.site_config_path("uv", appauthor=False), user]
    return [
        Path("/etc/uv"),
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv"),
    ]


def _uv_settings() -> dict[str, Any]:
    named = first_set("UV_CONFIG_FILE")
    usual = [] if first_set("UV_NO_CONFIG") else _uv_folders()
    paths = [Path(named)] if named else [folder / "uv.toml" for folder in usual]
    settings: dict[str, Any] = {}
    for path in paths:
        try:
            settings |= read_toml(path)
        except (OSError, InputError) as error:
            raise InputError(
                f"Cannot read {path}. To do without it, set UV_NO_CONFIG=1. {error}"
            ) from None
    return settings
