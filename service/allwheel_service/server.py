"""`allwheel serve`: the API, the scheduler and, by default, one worker."""

import ipaddress
import logging
import os
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import anyio.to_thread
import uvicorn
from pydantic import SecretStr
from sqlalchemy import select

from allwheel._client.discovery import ADMIN_TOKEN_FILE, advertised
from allwheel._errors import InputError
from allwheel._file_locks import try_lock
from allwheel._model.settings import load_settings
from allwheel._runners import choose_runner
from allwheel._signals import on_hang_up
from allwheel_service import background
from allwheel_service.app import create_app
from allwheel_service.auth import tokens
from allwheel_service.db.models import IS_PUBLISHED, WheelRow
from allwheel_service.embedded_worker import EmbeddedWorker
from allwheel_service.farm import Farm
from allwheel_service.scheduling.broker import Broker
from allwheel_service.scheduling.scheduler import Scheduler
from allwheel_service.settings import ServiceSettings, load_service_settings
from allwheel_service.store import StoreUnavailableError

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_log = logging.getLogger("allwheel.service")


def serve(data_dir: Path | None, host: str, port: int, runner: str, with_worker: bool) -> None:
    """Runs the service until it gets a signal to stop."""
    address = _resolve(host)
    settings = settings_at(address, data_dir, runner)
    if with_worker:
        runner = _embedded_runner(runner, settings.allow_host_runner is not False)

    with ExitStack() as stack:
        listener = stack.enter_context(_listen(address, port))
        farm = Farm(settings)
        stack.enter_context(_alone_in(settings.data_dir))
        broker = Broker(settings.broker)
        farm.database.migrate()
        stack.enter_context(farm.registry.joined())
        broker.prepare()
        farm.store.prepare()
        _warn_of_another_store(farm)
        # Uploads spill to the disk that was sized for them.
        tempfile.tempdir = str(farm.store.scratch)
        token_place = _install_tokens(farm)

        url = _local_url(address, listener.getsockname()[1])
        stack.enter_context(advertised(url, settings.data_dir))
        stack.enter_context(Scheduler(farm, broker).running())
        stack.enter_context(background.running(farm, url))
        worker = EmbeddedWorker(farm, url, runner) if with_worker else None
        _log.info(
            "Serving on %s, with the index at %s/simple/ and the admin token in %s",
            url,
            url,
            token_place,
        )
        if settings.private:
            _log.info("The farm is private: reading needs a token too")
        _Server(farm, worker, stack).run([listener])


def settings_at(address: _Address, data_dir: Path | None, runner: str) -> ServiceSettings:
    """The settings for a service at `address`, which are stricter if others can reach it."""
    settings = load_service_settings(data_dir=data_dir)
    if runner == "host":
        if settings.allow_host_runner is False:
            raise InputError(
                "ALLWHEEL_ALLOW_HOST_RUNNER forbids --runner host. Drop one of the two."
            )
        settings = settings.model_copy(update={"allow_host_runner": True})
    return settings.when_exposed() if settings.public_url or not address.is_loopback else settings


class _Server(uvicorn.Server):
    """uvicorn, with the embedded worker and the clean-up tied to its life."""

    def __init__(self, farm: Farm, worker: EmbeddedWorker | None, cleanup: ExitStack) -> None:
        config = uvicorn.Config(
            create_app(farm),
            log_config=None,
            access_log=False,
            # A slow download or upload could go on for long.
            timeout_graceful_shutdown=3,
            timeout_keep_alive=30,
        )
        super().__init__(config)
        self._worker = worker
        self._cleanup = cleanup

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # The API must outlive the worker, which gives its job back through it.
        on_hang_up(lambda _number, frame: self.handle_exit(signal.SIGTERM, frame))
        await super().startup(sockets)
        if self._worker:
            self._worker.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._worker:
            await anyio.to_thread.run_sync(self._worker.stop)
        self.config.app.state.poller.stopping = True  # type: ignore[union-attr]
        await super().shutdown(sockets)
        # uvicorn ends by raising the signal that stopped it, and SIGTERM would skip the rest.
        self._cleanup.close()


def _resolve(host: str) -> _Address:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(
            f"The host {host!r} is unknown. Give --host an address, such as 127.0.0.1."
        ) from None
    return min(
        (ipaddress.ip_address(each[4][0]) for each in found), key=lambda address: address.version
    )


def _local_url(address: _Address, port: int) -> str:
    if address.version == 6:
        return f"http://[{'::1' if address.is_unspecified else address}]:{port}"
    return f"http://{'127.0.0.1' if address.is_unspecified else address}:{port}"


def _listen(address: _Address, port: int) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(
            f"Cannot listen on {address}:{port} ({reason}). Use another --host or --port."
        ) from None
    # Connections inherit it. Without it, each reply on a kept connection waits 40 ms for an
    # acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _embedded_runner(wanted: str, host_is_allowed: bool) -> str:
    """The `--runner` for the embedded worker."""
    runner = choose_runner(wanted, load_settings())
    if runner.is_isolated:
        return runner.name
    if not host_is_allowed:
        raise InputError(
            "No container engine answers, and the host runner would let anyone with an upload token"
            " run code on this machine. Install Docker or Podman, or accept that with"
            " ALLWHEEL_ALLOW_HOST_RUNNER=1."
        )
    # The worker must know whether the host was asked for.
    return wanted


@contextmanager
def _alone_in(data_dir: Path) -> Iterator[None]:
    with (data_dir / "lock").open("w") as lock:
        if not try_lock(lock):
            raise InputError(
                f"Another service uses {data_dir}. Stop it, or name another folder with --data."
            )
        yield


def _warn_of_another_store(farm: Farm) -> None:
    """Warns if the store lacks the farm's files.

    The first and the last published wheel stand for all.
    """
    published = select(WheelRow.metadata_sha256).where(IS_PUBLISHED).limit(1)
    with farm.database.reading() as session:
        orders = (WheelRow.build_id.asc(), WheelRow.build_id.desc())
        ends = [sha256 for order in orders for sha256 in session.scalars(published.order_by(order))]
    # A store that is away must not keep the service from starting.
    with suppress(StoreUnavailableError, OSError):
        if ends and not any(map(farm.store.has, ends)):
            advice = "Check ALLWHEEL_STORE_URL, or fill it with 'allwheel store copy'."
            _log.warning("The store at %s lacks this farm's files. %s", farm.store.backend, advice)


def _install_tokens(farm: Farm) -> str:
    """Makes the first admin and worker tokens valid.

    Returns where the operator finds the admin token.
    """
    settings = farm.settings
    file = settings.data_dir / ADMIN_TOKEN_FILE
    admin = _checked(settings.admin_token, "ALLWHEEL_ADMIN_TOKEN")
    worker = _checked(settings.worker_token, "ALLWHEEL_WORKER_TOKEN")
    if admin and admin == worker:
        raise InputError(
            "ALLWHEEL_WORKER_TOKEN is the same as ALLWHEEL_ADMIN_TOKEN. Make another for the"
            " workers."
        )
    if admin:
        file.unlink(missing_ok=True)
    with farm.database.writing() as session:
        tokens.install_own_token(session, admin or _kept_in(file), "first admin", "admin")
        if worker:
            tokens.install_own_token(session, worker, "first worker", "worker")
    return "ALLWHEEL_ADMIN_TOKEN" if admin else str(file)


def _checked(token: SecretStr | None, variable: str) -> str:
    secret = token.get_secret_value().strip() if token else ""
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(
            f"{variable} must be printable ASCII. Make one with 'openssl rand -hex 32'."
        )
    return secret


def _kept_in(file: Path) -> str:
    """The secret in `file`, which is made if there is none."""
    secret = file.read_text().strip() if file.exists() else ""
    if not secret:
        secret = tokens.new_secret()
        with open(file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(f"{secret}\n")
    return secret
