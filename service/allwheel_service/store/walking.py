"""Visits every file of a store.

It visits several at once, since a bucket takes longer to answer than to send a small file.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from allwheel_service.store.backend import Backend, Entry, StoreUnavailableError

_Result = TypeVar("_Result")
_AT_ONCE = 8
# Past this many, the fault is the store's and not the files'.
_MOST_FAILURES = 20
# Anything else is a cache, or is not ours.
_KEY = re.compile(r"[0-9a-f]{2}/[0-9a-f]{64}")


def for_each_file(
    backend: Backend, visit: Callable[[Entry], _Result]
) -> Iterator[tuple[Entry, _Result | StoreUnavailableError]]:
    """Each file of the store, with what `visit` returned for it.

    A file that the store fails on comes with that error, so that it does not hide the others.
    """

    def try_to_visit(entry: Entry) -> _Result | StoreUnavailableError:
        try:
            return visit(entry)
        except StoreUnavailableError as error:
            return error

    entries, failures = (entry for entry in backend.entries() if _KEY.fullmatch(entry.key)), 0
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        while batch := list(islice(entries, 1000)):
            for entry, result in zip(batch, pool.map(try_to_visit, batch), strict=True):
                if isinstance(result, StoreUnavailableError):
                    failures += 1
                    if failures > _MOST_FAILURES:
                        raise result
                yield entry, result
