"""SIGTERM and a closed terminal end a command as tidily as Ctrl-C does."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object]


def on_hang_up(handler: Handler) -> None:
    """Calls `handler` when the terminal closes. Under nohup, the signal stays ignored."""
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handler)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Lets every `with` and `finally` inside run when the process is told to end.

    Then the process dies of the signal, as its sender expects.
    """
    received: list[int] = []

    def unwind(number: int, _frame: FrameType | None) -> None:
        # A closing terminal sends two, and the second must not interrupt the clean-up.
        if not received:
            received.append(number)
            raise SystemExit(128 + number)

    before = {
        number: signal.getsignal(number)
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
    }
    signal.signal(signal.SIGTERM, unwind)
    on_hang_up(unwind)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
