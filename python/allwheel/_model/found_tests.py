"""What a report says about the tests that were found."""

import json
from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from allwheel._driver.protocol import REFERENCES, Judgement, Suite
from allwheel._model.wording import listed


class FoundTests(BaseModel):
    model_config = ConfigDict(frozen=True)

    suite: Suite
    judgement: Judgement
    seconds: float
    """The budget."""

    @property
    def as_toml(self) -> list[str]:
        """The lines for `[tool.allwheel]` that run the same tests."""
        requires = [each for each in self.suite.requires if each not in self.judgement.not_installed]
        options = {"test-command": self.suite.command, "test-sources": self.suite.sources, "test-requires": requires}
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in options.items() if value]

    def remarks(self) -> Iterator[str]:
        judgement = self.judgement
        if not judgement.obstacle:
            yield (
                f"The tests were found, and judged against {REFERENCES[judgement.reference]}, "
                f"on which {judgement.passed_on_reference} pass."
            )
        if judgement.beyond_budget:
            yield (
                f"{judgement.beyond_budget} more tests did not fit in {self.seconds:g} s and never ran. "
                "ALLWHEEL_FOUND_TEST_SECONDS sets that budget."
            )
        strict = ", where any failure fails the build" if judgement.set_aside else ""
        yield "\n  ".join([f"The same tests as options for [tool.allwheel]{strict}:", *self.as_toml])

    def warnings(self) -> Iterator[str]:
        set_aside = self.judgement.set_aside
        for reason in dict.fromkeys(set_aside.values()):
            names = [name for name, each in set_aside.items() if each == reason]
            count = "1 test was set aside, as it" if len(names) == 1 else f"{len(names)} tests were set aside, as each"
            yield f"{count} {reason}: {listed(names, 3)}."
        if self.judgement.not_installed:
            yield f"The tests went without what could not be installed: {listed(self.judgement.not_installed)}."
