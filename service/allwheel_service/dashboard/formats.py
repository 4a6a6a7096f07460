"""How the pages word values and failures."""

import re
import shlex
from collections.abc import Callable
from urllib.parse import urlencode

from rich.filesize import decimal

from allwheel._api.builds import Failure, Wheel
from allwheel._driver.culprit import Culprit
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION
from allwheel._model.options import SPECS
from allwheel._model.remarks import details

_NAMES = {"verify": "Tests", "emulate": "Emulation", "train": "Profiling", "compare": "Comparison"}
NO_FAULTS = {NO_EXTENSION: "Nothing to compile", KEEP_PUBLISHED: "Kept as published"}
"""By code, the label of a job that had no wheel to give."""
_QUOTED_ERROR = re.compile(r" Its first error:\n(.*)")
_FLAG = re.compile(rf"(?<![\w-])--(no-)?({'|'.join(SPECS)})(?![\w-])( '')?")


def query(**values: object) -> str:
    """A query string with the values that are set."""
    given = urlencode({name: value for name, value in values.items() if value})
    return given and f"?{given}"


def _duration(seconds: float) -> str:
    """A length of time, in the same words as static/times.js."""
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    if minutes:
        return f"{minutes} min {rest} s"
    return f"{max(seconds, 0):.1f} s" if seconds < 9.95 else f"{rest} s"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _file_name(url: str) -> str:
    return url.rpartition("/")[2]


def _sentence(cause: str) -> str:
    """A cause with a capital, unless it begins with a name, such as an option's or a module's."""
    return re.sub(r"^(the|an?|its?|ours|cannot) ", lambda word: word[0].capitalize(), cause)


def _option_value(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return (", ".join(map(str, value)) if isinstance(value, list) else str(value)) or "none"


def _without_flags(message: str) -> str:
    """A message that was written for a terminal, with its flags as the forms' options."""

    def as_option(flag: re.Match[str]) -> str:
        value = ": Off" if flag[1] else ": None" if flag[3] else ""
        return f"the option “{flag[2]}{value}”"

    return _FLAG.sub(as_option, message).replace("--runner container", "a worker with containers")


def _level_span(levels: list[str], among: list[str]) -> str:
    """Some of the levels `among`, in few words."""
    if len(levels) > 1 and levels == among[-len(levels) :]:
        return "all" if levels == among else f"{levels[0]} and up"
    return ", ".join(levels)


def _taken_back(wheels: list[Wheel]) -> list[str]:
    """Words for what has happened to some or all of these wheels since they were published."""
    fates = {
        "yanked": [wheel.yanked for wheel in wheels],
        "recalled": [wheel.is_recalled for wheel in wheels],
    }
    return [word if all(met) else f"partly {word}" for word, met in fates.items() if any(met)]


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


FILTERS: dict[str, Callable[..., object]] = {
    "counted": _counted,
    "details": details,
    "duration": _duration,
    "error_line": error_line,
    "failure_label": failure_label,
    "file_name": _file_name,
    "level_span": _level_span,
    "option_value": _option_value,
    "sentence": _sentence,
    "shell": shlex.quote,
    "size": decimal,
    "taken_back": _taken_back,
    "without_flags": _without_flags,
    "without_quoted_error": without_quoted_error,
}
