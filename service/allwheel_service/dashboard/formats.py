"""How the templates write values."""

import re
import shlex
from collections.abc import Callable
from urllib.parse import urlencode

from rich.filesize import decimal

from allwheel._model.report import details
from allwheel_service.dashboard import failures, grid


def query(**values: object) -> str:
    given = urlencode({name: value for name, value in values.items() if value})
    return given and f"?{given}"


def _duration(seconds: float) -> str:
    """As in static/times.js."""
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
    """A cause may begin with the name of an option or a module, which keeps its case."""
    return re.sub(r"^(the|an?|it|cannot) ", lambda word: word[0].capitalize(), cause)


def _option_value(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _level_span(levels: list[str], among: list[str]) -> str:
    if len(levels) > 1 and levels == among[-len(levels) :]:
        return "all" if levels == among else f"{levels[0]} and up"
    return ", ".join(levels)


FILTERS: dict[str, Callable[..., str]] = {
    "counted": _counted,
    "details": details,
    "doing": grid.doing,
    "duration": _duration,
    "error_line": failures.error_line,
    "failure_label": failures.failure_label,
    "file_name": _file_name,
    "level_span": _level_span,
    "option_value": _option_value,
    "sentence": _sentence,
    "shell": shlex.quote,
    "size": decimal,
    "without_quoted_error": failures.without_quoted_error,
}
