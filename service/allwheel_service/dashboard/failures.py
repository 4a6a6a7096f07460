"""How the pages word a job's failure."""

import re

from allwheel._api.builds import Failure
from allwheel._driver.culprit import Culprit
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION

_NAMES = {"verify": "Tests", "emulate": "Emulation", "train": "Profiling", "compare": "Comparison"}
NO_FAULTS = {NO_EXTENSION: "Nothing to compile", KEEP_PUBLISHED: "Kept as published"}
"""By code, the label of a job that had no wheel to give."""
_QUOTED_ERROR = re.compile(r" Its first error:\n(.*)")


def stage_name(stage: str) -> str:
    return _NAMES.get(stage, stage.capitalize())


def failure_label(failure: Failure) -> str:
    if failure.code in NO_FAULTS:
        return NO_FAULTS[failure.code]
    return f"{stage_name(failure.stage)} failed" if failure.stage else "The job failed"


def without_quoted_error(cause: str) -> str:
    return _QUOTED_ERROR.sub("", cause, count=1)


def error_line(failure: Failure) -> str:
    """The program's own words, as far as they are known without reading the log."""
    quoted = _QUOTED_ERROR.search(failure.cause)
    return quoted[1] if quoted else str(Culprit(failure.log_tail.splitlines()))
