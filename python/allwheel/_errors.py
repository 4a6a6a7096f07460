"""Errors that a user can act on. Each message names the cause and the next step."""

import errno
import os


def is_disk_full(error: BaseException) -> bool:
    """Whether the disk or a quota is full.

    It goes by the text, which is all that `shutil.copytree` keeps of the errors that it gathers.
    """
    return isinstance(error, OSError) and any(
        os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)
    )


class AllwheelError(Exception):
    """The base class. The command line prints the message and exits with `exit_status`."""

    exit_status = 1

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        # For a program that must tell causes apart: the message may be reworded.
        self.code = code


class BuildError(AllwheelError):
    """The project did not build or did not pass. Trying again would give the same result."""

    def __init__(
        self,
        cause: str,
        *,
        stage: str,
        level: str | None = None,
        log_tail: str = "",
        code: str | None = None,
    ) -> None:
        super().__init__(cause, code=code)
        self.cause = cause
        self.stage = stage
        self.level = level
        self.log_tail = log_tail

    def __str__(self) -> str:
        place = f"{self.stage} failed on {self.level}" if self.level else f"{self.stage} failed"
        ending = f"\n\nThe log ends:\n{self.log_tail}" if self.log_tail else ""
        return f"{place}: {self.cause}{ending}"


class CancelledError(AllwheelError):
    """The job was stopped on request."""


class InputError(AllwheelError):
    """The source, an option or a setting is wrong."""

    exit_status = 2


class TooLargeError(InputError):
    """The input is past a stated limit."""


class UnavailableError(AllwheelError):
    """The service, the container engine or a needed program does not answer."""

    exit_status = 3


class ProjectImageError(UnavailableError):
    """The image that one project's configuration names is missing. Others may still build."""


class NoAnswerError(UnavailableError):
    """Something does not answer. The cause stands apart, for a caller with advice of its own."""

    def __init__(self, cause: str, *, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".rstrip())
        self.cause = cause
        self.advice = advice
