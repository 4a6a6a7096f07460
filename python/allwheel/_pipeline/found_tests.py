"""Whether a job looks for tests, and what its report says of them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from allwheel._driver.protocol import Judgement, Suite, VerifyPlan
from allwheel._model.found_tests import FoundTests
from allwheel._model.settings import BuilderSettings
from allwheel._pipeline.inputs import Attempt
from allwheel._source.archive.unpacking import unpack
from allwheel._source.suites.finding import find_suite


@dataclass(frozen=True)
class Search:
    suite: Suite | None = None
    """To be run."""
    why_none: str = ""
    """Empty where there is a test-command."""

    def report(self, judgement: Judgement | None, settings: BuilderSettings) -> FoundTests | None:
        if not self.suite or not judgement:
            return None
        return FoundTests(
            suite=self.suite, judgement=judgement, seconds=settings.found_test_seconds
        )

    def why_none_ran(self, judgement: Judgement | None) -> str:
        return (
            f"tests were found, but {judgement.obstacle}"
            if judgement and judgement.obstacle
            else self.why_none
        )


def search_for_tests(attempt: Attempt, plan: VerifyPlan, wheel: Path) -> Search:
    request, options = attempt.request, attempt.job.configuration.options
    if plan.test_command:
        return Search()
    if not options.find_tests:
        return Search(why_none="there is no test-command, and find-tests is off")
    # The runner has taken over the first copy, and the build may have changed it.
    folder = request.workdir / "searched"
    root = unpack(attempt.job.source, folder, attempt.settings.source_limits, options.package_dir)
    try:
        suite = find_suite(root, options.package_dir, wheel)
    except (OSError, ValueError, RuntimeError) as error:
        # Nobody asked us to read these files, so no oddity of theirs may cost the build.
        return Search(
            why_none=(
                f"there is no test-command, and the search for tests failed ({ascii(error)[:200]})"
            )
        )
    finally:
        shutil.rmtree(folder)
    if not suite:
        return Search(why_none="there is no test-command, and none were found")
    if not plan.workspace.in_container and not request.configuration.may_find_tests_on_host:
        return Search(
            why_none="tests were found, but the host runs a stranger's tests only with --find-tests"
        )
    return Search(suite)
