"""Installs and resolves a 15-package application through a farm.

    python benchmarks/upstream.py [--rounds N]

The farm's upstream is the index that pip is configured with. Resolving through it and directly take
turns.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from unearth import PackageFinder

from allwheel._fetch.index_settings import read_index_settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.farm import ADMIN_TOKEN, LiveFarm
from support.installers import INSTALLERS, PIP, UV

# With their dependencies, these are 15 packages, five of them compiled.
APPLICATION = ["flask", "requests", "numpy", "pyyaml", "msgpack"]
RESOLVERS = {
    "pip": [*PIP, "install", "--dry-run", "--ignore-installed"],
    "uv": [*UV, "pip", "compile", "--python", sys.executable, "-"],
}


def seconds(command, index_url, folder):
    """The index's URL is the only one that the installer knows."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))
    }
    trust = (
        {"PIP_CERT": cert, "SSL_CERT_FILE": cert} if (cert := read_index_settings().cert) else {}
    )
    environment = {**kept, **trust, "PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1"}
    arguments = [
        *command,
        "--quiet",
        "--index-url",
        index_url,
        *([] if command[-1] == "-" else APPLICATION),
    ]
    start = time.perf_counter()
    done = subprocess.run(
        arguments,
        input="\n".join(APPLICATION),
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def farm_before(upstream, folder, **settings):
    return LiveFarm(
        folder, runner=None, upstream_url=upstream, private=int("@" in upstream), **settings
    )


def index_of(farm):
    return f"{farm.url.replace('//', f'//__token__:{ADMIN_TOKEN}@')}/simple/"


def compare(name, command, indexes, folder, rounds):
    """The first round warms the pages, and does not count."""
    labels, turns = list(indexes), []
    for number in range(rounds + 1):
        first = number % len(labels)
        turns.append(
            {
                label: seconds(command, indexes[label], folder)
                for label in labels[first:] + labels[:first]
            }
        )
    print(f"{name}, directly: {statistics.median(turn['direct'] for turn in turns[1:]):.2f} s")
    for label in labels[1:]:
        ratios = [turn[label] / turn["direct"] for turn in turns[1:]]
        low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
        print(
            f"{name}, {label}: {median:.2f} times as long (quartiles {low:.2f} and {high:.2f},"
            f" {rounds} rounds)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    upstream = read_index_settings().index_url or PackageFinder().sources[0]["url"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        farm_before(upstream, Path(scratch, "warm"), upstream_cache_seconds=3600) as warm,
        farm_before(upstream, Path(scratch, "checking"), upstream_cache_seconds=0) as checking,
    ):
        for name, command in INSTALLERS.items():
            site = Path(scratch, name)
            seconds(
                [*command, "--target", site, *(["--no-compile"] if name == "pip" else [])],
                index_of(warm),
                scratch,
            )
            print(
                f"{name} installed {len(list(site.glob('*.dist-info')))} packages through the farm"
            )
        indexes = {
            "direct": upstream,
            "warm pages": index_of(warm),
            "every page checked again": index_of(checking),
        }
        for name, command in RESOLVERS.items():
            compare(name, command, indexes, scratch, rounds)
    print(f"Load average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
