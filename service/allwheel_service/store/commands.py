"""What `allwheel store copy` and `allwheel doctor --store` do.

Both work beside a running service, or without one.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from allwheel._errors import InputError, UnavailableError
from allwheel_service.db.database import Database
from allwheel_service.settings import load_service_settings
from allwheel_service.store.backend import Backend, StoreUnavailableError
from allwheel_service.store.checking import StoreReport, check_store
from allwheel_service.store.copying import CopyReport, copy_store
from allwheel_service.store.folder import Folder
from allwheel_service.store.places import bucket_at


def copy(source: str, target: str, *, quick: bool) -> CopyReport:
    """Copies a store into another. Each is a folder or a bucket's URL."""
    with _explaining():
        origin = _backend(source)
        # Before the target's folder is made.
        origin.check()
        with nullcontext() if "://" in target else _scratch_in(Path(target)) as scratch:
            return copy_store(origin, _backend(target), scratch, quick=quick)


@contextmanager
def _scratch_in(store: Path) -> Iterator[Path]:
    """A folder for arriving files, on the store's own disk so that they can be renamed into it.

    Copies that run at once share it. The last to end removes it, with whatever a killed copy left
    there.
    """
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    scratch = store / ".copying"
    lock = os.open(store, os.O_RDONLY)
    try:
        _remove_if_unused(scratch, lock)
        fcntl.flock(lock, fcntl.LOCK_SH)
        scratch.mkdir(exist_ok=True)
        yield scratch
    finally:
        _remove_if_unused(scratch, lock)
        os.close(lock)


def _remove_if_unused(scratch: Path, lock: int) -> None:
    with suppress(OSError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(scratch)


def check(data_dir: Path | None) -> StoreReport:
    """Checks the store of the farm that the settings name."""
    settings = load_service_settings(data_dir=data_dir)
    if not (settings.database_url or (settings.data_dir / "allwheel.db").exists()):
        raise InputError(
            f"There is no farm in {settings.data_dir}. Run this where the service runs, with its"
            " variables and --data."
        )
    database = Database(settings.database)
    try:
        with _explaining():
            backend = (
                bucket_at(settings.store_url)
                if settings.store_url
                else Folder(settings.data_dir / "store")
            )
            return check_store(backend, database)
    except DatabaseError as error:
        raise UnavailableError(
            f"Cannot read the farm from {database.engine.url}: {error.orig}\n"
            "Check ALLWHEEL_DATABASE_URL. After an upgrade, start the service first."
        ) from None
    finally:
        database.engine.dispose()


def _backend(place: str) -> Backend:
    return bucket_at(place) if "://" in place else Folder(Path(place))


@contextmanager
def _explaining() -> Iterator[None]:
    """Turns a failure of a store into an error for the command line."""
    try:
        yield
    except StoreUnavailableError as error:
        raise (InputError if error.is_refusal else UnavailableError)(error.detail) from None
    except OSError as error:
        raise InputError(
            f"Cannot write a file ({error}). Check the target and TMPDIR, then run this again."
        ) from None
