"""Work that goes on beside a block of code, for as long as the block does."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def running_beside(name: str, work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Runs `work` on a thread. Its event is set when the block ends, and it is then waited for."""
    done = threading.Event()
    thread = threading.Thread(target=work, args=(done,), name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
