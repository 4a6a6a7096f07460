"""Build one tested wheel that holds every CPU level. The public names are those in `__all__`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from allwheel._api.builds import Build, JobEvent, JobStatus, Wheel
    from allwheel._client.client import Client
    from allwheel._errors import AllwheelError, InputError, UnavailableError
    from allwheel._kit import get_include
    from allwheel._kit.compiler import CompileError
    from allwheel._kit.loader import load

__all__ = [
    "AllwheelError",
    "Build",
    "Client",
    "CompileError",
    "InputError",
    "JobEvent",
    "JobStatus",
    "UnavailableError",
    "Wheel",
    "get_include",
    "load",
]

# Each is imported on first use, so that `import allwheel` stays light.
_HOMES = {
    "AllwheelError": "_errors",
    "Build": "_api.builds",
    "Client": "_client.client",
    "CompileError": "_kit.compiler",
    "InputError": "_errors",
    "JobEvent": "_api.builds",
    "JobStatus": "_api.builds",
    "UnavailableError": "_errors",
    "Wheel": "_api.builds",
    "get_include": "_kit",
    "load": "_kit.loader",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
