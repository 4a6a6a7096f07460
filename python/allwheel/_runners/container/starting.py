"""A job's container flags, and a trial of them. `allwheel doctor` and every job use the same."""

import ipaddress
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from allwheel._errors import NoAnswerError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.engine import NO_ANSWER, Engine

_NO_NEW_PRIVILEGES = "--security-opt=no-new-privileges"
_NETWORK = "/proc/self/ns/net"


@dataclass(frozen=True)
class Start:
    output: str
    unreachable: str
    """Says which index or proxy the container cannot reach, and what to do. Empty if none is known."""
    shares_network: bool
    """With this process, or with the engine's host."""


def container_flags(settings: BuilderSettings, *, online: bool) -> list[str]:
    network = settings.container_network if online else "none"
    return [
        f"--memory={settings.memory_limit:d}",
        f"--memory-swap={settings.memory_limit:d}",
        f"--pids-limit={settings.process_limit}",
        _NO_NEW_PRIVILEGES,
        # With either, a job could get around its network's routes.
        *(["--cap-drop=NET_ADMIN", "--cap-drop=NET_RAW"] if online else []),
        "--log-driver=none",
        "--env=_ALLWHEEL_CONTAINER=1",
        *([f"--network={network}"] if network else []),
    ]


def gpu_flags(engine: str, gpu: str) -> list[str]:
    """Either engine needs the NVIDIA Container Toolkit for these."""
    if not gpu:
        return []
    if engine == "podman":
        return [f"--device=nvidia.com/gpu={gpu}"]
    return ["--gpus=all" if gpu == "all" else f"--gpus=device={gpu}"]


def try_gpu(engine: Engine, image: str, flags: list[str]) -> None:
    """Before a build, which would otherwise fail only at its end."""
    done = engine.ask("run", "--rm", "--pull=never", *flags, image, "/bin/true")
    if done.returncode:
        said = done.stderr.strip()[-400:].rstrip(".") or f"status {done.returncode}"
        raise NoAnswerError(
            f"{engine.name} cannot give a container the GPU that ALLWHEEL_GPU names: {said}.",
            advice="Install the NVIDIA Container Toolkit, or correct or unset ALLWHEEL_GPU.",
        )


def try_container(
    engine: Engine, settings: BuilderSettings, image: str, more: list[str], script: str = ""
) -> Start:
    """Runs a shell script with a build's flags and `more`. Its status does not count."""
    command = ["run", "--rm", "--pull=never", *more, *container_flags(settings, online=True), image]
    command += ["/bin/sh", "-c", f'echo "$(readlink {_NETWORK})"\n{script}\nexit 0']
    done = engine.ask(*command)
    if done.returncode:
        advice = (
            "Check ALLWHEEL_CONTAINER_NETWORK, ALLWHEEL_MEMORY_LIMIT, ALLWHEEL_PROCESS_LIMIT and"
            " the image."
        )
        if (
            done.returncode != NO_ANSWER
            and not engine.ask(*(w for w in command if w != _NO_NEW_PRIVILEGES)).returncode
        ):
            advice = (
                "It refuses no-new-privileges, as Docker from a snap does. Install Docker from apt"
                " or dnf, or install Podman and set ALLWHEEL_ENGINE=podman, or use --runner host."
            )
        said = done.stderr.strip()[-400:].rstrip(".") or f"status {done.returncode}"
        raise NoAnswerError(
            f"{engine.name} cannot start {image} as a build needs it: {said}.", advice=advice
        )
    network, _, output = done.stdout.partition("\n")
    # The engine's own configuration can also give a container our network.
    shares_ours = settings.container_network == "host" or network == os.readlink(_NETWORK)  # noqa: PTH115
    return Start(output, "" if shares_ours else _describe_loopback_servers(settings), shares_ours)


def _describe_loopback_servers(settings: BuilderSettings) -> str:
    urls = {
        "index": f"{settings.index_url} {settings.extra_index_url}".split(),
        "proxy": settings.proxy.split(),
    }
    urls["dnf mirror"] = settings.dnf_mirror.split()
    found = [
        f"the {what} at {host}"
        for what, each in urls.items()
        for host in filter(None, map(_loopback_host, each))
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
    try:
        # A proxy is often written without a scheme.
        host = urlsplit(url if "//" in url else f"//{url}").hostname or ""
        return (
            host
            if host.rpartition(".")[2] == "localhost" or ipaddress.ip_address(host).is_loopback
            else ""
        )
    except ValueError:
        return ""
