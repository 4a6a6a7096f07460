"""Keeps the builder's credentials out of logs, errors and reports."""

import base64
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Self
from urllib.parse import unquote

from allwheel._model.found_tests import FoundTests
from allwheel._model.report import LevelReport, Report
from allwheel._model.settings import BuilderSettings

MASK = "****"
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
_AFTER_SCHEME = re.compile(r"://\S+")
_SHORTEST_SECRET = 4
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
        options = {
            key: value if key in _NAMING_OPTIONS else self._in_value(value)
            for key, value in report.options.items()
        }
        masked = {
            "warnings": self._in_value(report.warnings),
            "findings": [
                replace(each, subject=self(each.subject), message=self(each.message))
                for each in report.findings
            ],
            "options": options,
            "image": report.image and self._in_urls(report.image),
            "build_requirements": list(map(self._in_urls, report.build_requirements)),
            "levels": list(map(self._in_level, report.levels)),
        }
        if report.found_tests:
            masked["found_tests"] = self._in_found_tests(report.found_tests)
            # Only with found tests can it quote a project's output.
            masked["why_no_tests_ran"] = self(report.why_no_tests_ran)
        return report.model_copy(update=masked)

    def _in_found_tests(self, found: FoundTests) -> FoundTests:
        set_aside = {self(name): reason for name, reason in found.judgement.set_aside.items()}
        judgement = replace(
            found.judgement, obstacle=self(found.judgement.obstacle), set_aside=set_aside
        )
        return found.model_copy(update={"judgement": judgement})

    def _in_level(self, level: LevelReport) -> LevelReport:
        masked = {
            "native": replace(level.native, note=self(level.native.note)),
            "emulated": replace(level.emulated, note=self(level.emulated.note)),
            "flags": [replace(change, flag=self(change.flag)) for change in level.flags],
        }
        return level.model_copy(update=masked)

    def _in_urls(self, text: str) -> str:
        return _AFTER_SCHEME.sub(lambda url: self(url[0]), text)

    def _in_value(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._in_value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._in_value, value))
        return self(value) if isinstance(value, str) else value
