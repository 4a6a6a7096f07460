"""What a report says about the tests that were found."""

import json
import shlex
from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from allwheel._driver.protocol import REFERENCES, Finding, Judgement, Suite, listed

_NAMES_SHOWN = 3
_MOST_EXCLUSIONS = 20
_SKIPS = ("is skipped only here", "skips only sometimes")
# The driver has given each of these a finding that counts against the wheel.
_LOSSES = (
    "is skipped only here",
    "fails here, which accept-failure allows",
    "failed once here, with no time left to repeat it",
    "ran out of time here",
)


class FoundTests(BaseModel):
    """The suite that was found for a project with no test-command, and how it fared."""

    model_config = ConfigDict(frozen=True)

    suite: Suite
    judgement: Judgement
    seconds: float
    """The budget."""

    @property
    def as_toml(self) -> list[str]:
        """The lines for `[tool.allwheel]` that run the same tests, strictly."""
        requires = [
            each for each in self.suite.requires if each not in self.judgement.not_installed
        ]
        command = " ".join([self.suite.command, *map(shlex.quote, self._exclusions() or [])])
        options = {
            "test-command": command,
            "test-sources": self.suite.sources,
            "test-requires": requires,
        }
        return [
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in options.items()
            if value
        ]

    def _exclusions(self) -> list[str] | None:
        """pytest's arguments that leave out the tests that failed. None if too many to read."""
        judgement = self.judgement
        failed = [name for name, reason in judgement.set_aside.items() if reason not in _SKIPS]
        files = [f"--ignore-glob=/*/{name}" for name in failed if "::" not in name]
        # Unlike --deselect, -k does not depend on where the tests lie.
        functions = {
            name.partition("[")[0].rpartition("::")[2]: None for name in failed if "::" in name
        }
        is_whole = len(judgement.set_aside) == sum(judgement.counts_set_aside.values())
        is_short = len(files) + len(functions) <= _MOST_EXCLUSIONS
        if not (is_whole and is_short and all(map(str.isidentifier, functions))):
            return None
        return [*files, *(["-k", f"not ({' or '.join(functions)})"] if functions else [])]

    def remarks(self) -> Iterator[str]:
        judgement = self.judgement
        if not judgement.obstacle:
            yield (
                f"The tests were found, and judged against {REFERENCES[judgement.reference]}, "
                f"on which {judgement.passed_on_reference} pass."
            )
        if judgement.beyond_budget:
            yield (
                f"{judgement.beyond_budget} more tests did not fit in {self.seconds:g} s "
                "and never ran. ALLWHEEL_FOUND_TEST_SECONDS sets that budget."
            )
        advice = ""
        if self._exclusions() is None:
            advice = ", where the tests that were set aside must be left out"
        yield "\n  ".join([f"As options for [tool.allwheel]{advice}:", *self.as_toml])

    def findings(self) -> Iterator[Finding]:
        judgement = self.judgement
        for reason, count in judgement.counts_set_aside.items():
            if reason in _LOSSES:
                continue
            names = [name for name, each in judgement.set_aside.items() if each == reason]
            del names[_NAMES_SHOWN:]
            more = " and more" if count > len(names) else ""
            subject = (
                "1 test was set aside, as it"
                if count == 1
                else f"{count} tests were set aside, as each"
            )
            message = f"{subject} {reason}: {', '.join(names)}{more}."
            yield Finding("test-set-aside", reason, message)
        if judgement.not_installed:
            message = (
                "The tests went without what could not be installed:"
                f" {listed(judgement.not_installed)}."
            )
            yield Finding("test-requirement-missing", "", message)
