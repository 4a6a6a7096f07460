"""The routes of a job's network, read in a namespace of the test's own. Nothing is ever sent."""

import platform
import shlex
import subprocess
import sys

import pytest

from allwheel._runners.container import link_local
from support.needs import missing, need

BLOCKED = [
    "169.254.169.254",
    "169.254.170.2 ipproto tcp dport 80",
    "fd00:ec2::254 ipproto tcp dport 80",
]
OPEN = [
    "192.0.2.1 ipproto tcp dport 443",
    "2001:db8::1 ipproto tcp dport 443",
    "169.254.169.254 ipproto udp dport 53",
    "169.254.169.253 ipproto tcp dport 53",
    "fd00:ec2::253 ipproto udp dport 53",
    "169.254.1.2 ipproto tcp dport 3141",
]


@pytest.mark.parametrize("is_emulated", [False, True])
def test_link_local_addresses_are_unreachable_except_for_dns_and_the_engines_host(
    tmp_path, is_emulated
):
    emulator = [need(f"qemu-{platform.machine()}-static")] if is_emulated else []
    ip, unshare = need("ip"), [need("unshare"), "--map-root-user", "--net", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        missing("this user cannot make a network namespace")
    (tmp_path / "hosts").write_text(
        "169.254.1.2 host.containers.internal\n169.254.169.254 metadata.google.internal\n"
    )
    script = [
        f"mount --bind {tmp_path}/hosts /etc/hosts",
        f"{ip} link add near type veth peer name far",
        *(f"{ip} link set {name} up" for name in ("lo", "near", "far")),
        *(f"{ip} {family} route add default dev near" for family in ("-4", "-6")),
        shlex.join([*emulator, sys.executable, "-I", "-S", link_local.__file__]),
        *(f"if {ip} route get {each} >&2; then echo {each}; fi" for each in (*BLOCKED, *OPEN)),
    ]
    done = subprocess.run(
        [*unshare, "sh", "-ec", "\n".join(script)], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout.splitlines()) == (0, OPEN), done.stderr
    assert done.stderr.count("No route to host") == len(BLOCKED)
