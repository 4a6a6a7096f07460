"""Keeps the builder's credentials out of logs, errors and reports."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import Any, Self
from urllib.parse import unquote

from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings

MASK = "****"
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
_AFTER_SCHEME = re.compile(r"://\S+")
_SHORTEST_SECRET = 4
Mask = Callable[[str], str]
# Keys anywhere in a report.
_FREE_TEXT = ("warnings", "subject", "message", "obstacle", "note", "flag", "options")
_WITH_URLS = ("image", "build_requirements")
# Their values are names that programs read, and cannot hold a credential.
_NAMING_OPTIONS = ("name", "version", "python", "archs", "levels", "package-dir", "test-sources")


class Redactor:
    """A function that masks its secrets, and the user's part of any URL, in a text."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(
            {each for each in secrets if len(each) >= _SHORTEST_SECRET}, key=len, reverse=True
        )

    @classmethod
    def of_builder(cls, settings: BuilderSettings) -> Self:
        """For the credentials in the URLs of the builder's indexes and proxy."""
        secrets = set()
        urls = (settings.index_url, settings.extra_index_url, settings.proxy, settings.dnf_mirror)
        for user in _USER_IN_URL.findall(" ".join(urls)):
            name, _, password = user.partition(":")
            basic = base64.b64encode(unquote(f"{name}:{password}").encode()).decode()
            # A token often stands alone, in the place of the name.
            secrets |= {password or name, unquote(password or name), basic}
        return cls(secrets)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return _USER_IN_URL.sub(MASK, text)

    def in_report(self, report: Report) -> Report:
        """Masks free text only: a short password may also occur in a name or a digest."""
        masks: dict[str, Mask] = {
            **dict.fromkeys(_FREE_TEXT, self),
            **dict.fromkeys(_WITH_URLS, self._in_urls),
            **dict.fromkeys(_NAMING_OPTIONS, str),
            # Only with found tests can it quote a project's output.
            "why_no_tests_ran": self if report.found_tests else str,
        }

        def masked(value: Any, key: str, mask: Mask) -> Any:
            """A text gets the mask of the nearest key above it that has one."""
            mask = masks.get(key, mask)
            if key == "set_aside":
                return {self(test): reason for test, reason in value.items()}
            if isinstance(value, dict):
                return {name: masked(item, name, mask) for name, item in value.items()}
            if isinstance(value, list | tuple):
                return [masked(item, "", mask) for item in value]
            return mask(value) if isinstance(value, str) else value

        return Report.model_validate(masked(report.model_dump(), "", str))

    def _in_urls(self, text: str) -> str:
        return _AFTER_SCHEME.sub(lambda url: self(url[0]), text)
