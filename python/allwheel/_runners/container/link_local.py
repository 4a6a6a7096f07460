"""A script that cuts its network namespace off from link-local and metadata addresses, but for DNS.

It runs in a job's image, which may have no `ip`, so it speaks rtnetlink(7) with Python 3.9's
standard library. It does what these commands would, for each network:

    ip route add unreachable NETWORK table 169
    ip rule add priority 100 dport 53 lookup main
    ip rule add priority 101 lookup 169

DNS is let through by its port, since on some clouds the resolver and the metadata service share an
address.
"""

import errno
import ipaddress
import os
import socket
import struct
from pathlib import Path

_BLOCKED = (
    "169.254.0.0/16",
    # The metadata services of Alibaba and Azure, and over IPv6 of AWS, Google, Oracle and Akamai.
    "100.100.100.200",
    "168.63.129.16",
    "fd00:ec2::/32",
    "fd20:ce::254",
    "fd00:c1::a9fe:a9fe",
    "fd00:a9fe:a9fe::1",
)
_TABLE, _MAIN_TABLE = 169, 254
# From linux/netlink.h, linux/rtnetlink.h and linux/fib_rules.h.
_RTM_NEWROUTE, _RTM_GETROUTE, _RTM_NEWRULE = 24, 26, 32
_REQUEST, _CREATE, _NLMSG_ERROR = 0x5, 0x400, 2
_FR_ACT_TO_TBL, _RTN_UNREACHABLE, _RTN_THROW = 1, 7, 9
_RTA_DST, _FRA_PRIORITY, _FRA_DPORT_RANGE = 1, 6, 24


def _netlink_socket() -> socket.socket:
    """qemu-user knows no message about rules, but passes on those of a socket that was received."""
    near, far = socket.socketpair()
    with (
        near,
        far,
        socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as opened,
    ):
        socket.send_fds(near, [b"."], [opened.fileno()])
        return socket.socket(fileno=socket.recv_fds(far, 1, 1)[1][0])


def _send(
    message: int,
    family: int,
    attributes: dict[int, bytes],
    *,
    bits: int = 0,
    table: int,
    kind: int = 0,
) -> None:
    """Routes and rules have headers of one shape."""
    body = struct.pack("8BI", family, bits, 0, 0, table, 0, 0, kind, 0)
    for name, value in attributes.items():
        body += struct.pack("HH", 4 + len(value), name) + value
    flags = _REQUEST if message == _RTM_GETROUTE else _REQUEST | _CREATE
    with _netlink_socket() as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(body), message, flags, 1, 0) + body)
        reply, status = struct.unpack_from("4xH10xi", kernel.recv(65536))
    if reply == _NLMSG_ERROR and status:
        raise OSError(-status, os.strerror(-status))


def _add_route(kind: int, destination: str) -> None:
    network = ipaddress.ip_network(destination)
    family = socket.AF_INET if network.version == 4 else socket.AF_INET6
    attributes = {_RTA_DST: network.network_address.packed}
    _send(_RTM_NEWROUTE, family, attributes, bits=network.prefixlen, table=_TABLE, kind=kind)


def _add_rules(family: int) -> None:
    for_dns = {_FRA_PRIORITY: struct.pack("I", 100), _FRA_DPORT_RANGE: struct.pack("HH", 53, 53)}
    _send(_RTM_NEWRULE, family, for_dns, table=_MAIN_TABLE, kind=_FR_ACT_TO_TBL)
    _send(
        _RTM_NEWRULE,
        family,
        {_FRA_PRIORITY: struct.pack("I", 101)},
        table=_TABLE,
        kind=_FR_ACT_TO_TBL,
    )


def _is_blocked(address: str) -> bool:
    """Asks for its route, which sends nothing."""
    try:
        _send(
            _RTM_GETROUTE, socket.AF_INET, {_RTA_DST: socket.inet_aton(address)}, bits=32, table=0
        )
    except OSError as error:
        return error.errno == errno.EHOSTUNREACH
    return False


def main() -> None:
    has_ipv6 = Path("/proc/net/if_inet6").exists()
    for network in _BLOCKED:
        if has_ipv6 or ":" not in network:
            _add_route(_RTN_UNREACHABLE, network)
    # Rootless Podman 5 gives the host a link-local address, where an index or a proxy may be.
    for line in Path("/etc/hosts").read_text().splitlines():
        if line.startswith("169.254.") and "host.containers.internal" in line.split():
            _add_route(_RTN_THROW, line.split()[0])
    _add_rules(socket.AF_INET)
    if has_ipv6:
        _add_rules(socket.AF_INET6)
    # Linux before 4.17 ignores a rule's port, so that the rule for DNS lets everything through.
    if not _is_blocked("169.254.255.254"):
        raise SystemExit("the kernel does not route by port")


if __name__ == "__main__":
    main()
