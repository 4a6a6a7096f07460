"""The flags of a job's containers, and a trial of them, which `allwheel doctor` also makes."""

import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from allwheel._errors import NoAnswerError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.engine import NO_ANSWER, Engine, complaint

_NO_NEW_PRIVILEGES = "--security-opt=no-new-privileges"
_NETWORK = "/proc/self/ns/net"


@dataclass(frozen=True)
class StartCheck:
    """What starting a container showed."""

    output: str
    unreachable: str
    """Which index or proxy the container cannot reach, and what to do. Empty if none is known."""
    shares_network: bool
    """With this process, or with the engine's host."""


def container_flags(settings: BuilderSettings, *, online: bool, holder: str = "") -> list[str]:
    """The limits and rights of a container. `holder` is one whose network it joins if online."""
    network = f"container:{holder}" if holder else settings.container_network
    return [
        f"--memory={settings.memory_limit:d}",
        f"--memory-swap={settings.memory_limit:d}",
        f"--pids-limit={settings.process_limit}",
        _NO_NEW_PRIVILEGES,
        # With either, a job could get around its network's routes.
        *(["--cap-drop=NET_ADMIN", "--cap-drop=NET_RAW"] if online else ["--network=none"]),
        "--log-driver=none",
        "--env=_ALLWHEEL_CONTAINER=1",
        *([f"--network={network}"] if online and network else []),
    ]


def try_container(engine: Engine, settings: BuilderSettings, image: str, script: str) -> StartCheck:
    """Runs a shell script with a build's flags. The script's status does not count."""
    command = ["run", "--rm", *container_flags(settings, online=True), image]
    command += ["/bin/sh", "-c", f'echo "$(readlink {_NETWORK})"\n{script}\nexit 0']
    done = engine.ask(*command)
    if done.returncode:
        advice = (
            "Check ALLWHEEL_CONTAINER_NETWORK, ALLWHEEL_MEMORY_LIMIT, "
            "ALLWHEEL_PROCESS_LIMIT and the image."
        )
        command.remove(_NO_NEW_PRIVILEGES)
        if done.returncode != NO_ANSWER and not engine.ask(*command).returncode:
            advice = (
                "It refuses no-new-privileges, as Docker from a snap does. Install Docker from apt"
                " or dnf, or install Podman and set ALLWHEEL_ENGINE=podman, or use --runner host."
            )
        raise NoAnswerError(
            f"{engine.name} cannot start {image} as a build needs it: {complaint(done)}.",
            advice=advice,
        )
    network, _, output = done.stdout.partition("\n")
    # The engine's own configuration can also give a container our network.
    shares_ours = settings.container_network == "host" or network == os.readlink(_NETWORK)  # noqa: PTH115
    return StartCheck(
        output, "" if shares_ours else _describe_loopback_servers(settings), shares_ours
    )


def _describe_loopback_servers(settings: BuilderSettings) -> str:
    servers = {
        "index": f"{settings.index_url} {settings.extra_index_url}",
        "proxy": settings.proxy,
        "dnf mirror": settings.dnf_mirror,
    }
    found = [
        f"the {what} at {host}"
        for what, urls in servers.items()
        for host in filter(None, map(_loopback_host, urls.split()))
    ]
    if not found:
        return ""
    return (
        f"A container cannot reach {' or '.join(dict.fromkeys(found))}: there, that address is the"
        " container itself. Set ALLWHEEL_CONTAINER_NETWORK=host, or use a server on another"
        " machine. This machine's outside address also serves, except with rootless Podman 5 or"
        " newer, which gives that address to the container too."
    )


def _loopback_host(url: str) -> str:
    """Empty unless the URL names this machine's loopback."""
    with suppress(ValueError):
        # A proxy is often written without a scheme.
        host = urlsplit(url if "//" in url else f"//{url}").hostname or ""
        if host.rpartition(".")[2] == "localhost" or ipaddress.ip_address(host).is_loopback:
            return host
    return ""
