"""Compares how each binary loads from our wheel and from the lowest level's ordinary one.

It asks the loader and not our rules, so it also catches what nobody foresaw. Only something lost counts.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..output import Step, listed
from ..protocol import BuildPlan
from ..sealed import Probe
from .inventory import Compiled, Inventory
from .links import Links
from .symbols import Symbols, is_cxx
from .variants import Variants

# By a binary's path: the kind of each fact, and the name that it is about.
_Facts = dict[str, set[tuple[str, str]]]
# The first that applies explains those after it.
_LOSSES = {
    "loads": "it did not load",
    "symbol": "symbols did not resolve through it ({})",
    "name": "libraries were not found loaded by their names ({})",
    "file": "files were not loaded with it ({})",
    "preloads": "it could not be preloaded",
    "unloads": "it could not be unloaded",
}


class LoadingComparison:
    def __init__(
        self, step: Step, plan: BuildPlan, inventory: Inventory, links: Links, symbols: Symbols
    ) -> None:
        self._plan = plan
        self._levels = [
            level.name for level in plan.levels if level.runs and level.name in links.levels
        ]
        self._questions = {each.path: _questions(each, links, symbols) for each in links.own}
        (self._expected,) = self._observe(
            inventory.tree, {"": {path: path for path in self._questions}}
        )
        if unloadable := sorted(self._questions.keys() - self._expected.keys()):
            step.say(
                "log",
                "Not compared, as the ordinary files do not load by themselves:"
                f" {listed(unloadable)}.",
            )

    def losses(self, tree: Path, variants: Variants) -> dict[str, str]:
        """By path, what a binary has lost."""
        losses: dict[str, str] = {}
        files = {
            level: {path: variants.get(path, {}).get(level, path) for path in self._expected}
            for level in self._levels
        }
        for level, found in zip(self._levels, self._observe(tree, files)):
            for path, expected in self._expected.items():
                if lost := expected - found.get(path, set()):
                    kind = next(kind for kind in _LOSSES if any(each == kind for each, _ in lost))
                    names = listed(sorted(name for each, name in lost if each == kind), 3)
                    losses.setdefault(path, f"on {level} {_LOSSES[kind].format(names)}")
        return losses

    def _observe(self, tree: Path, files: dict[str, dict[str, str]]) -> Iterator[_Facts]:
        """`files` has, for each level and each binary to load, the file that holds its code."""
        requests = []
        for level, chosen in files.items():
            binaries = [
                {"path": path, "variant": file, **self._questions[path]}
                for path, file in chosen.items()
            ]
            requests.append({"tree": str(tree), "level": level, "binaries": binaries})
        command = [sys.executable, "-IS", str(Path(__file__).with_name("loading_probe.py"))]
        for lines in Probe(command, requests).results(self._plan):
            facts: _Facts = defaultdict(set)
            for path, kind, name in lines:
                facts[path].add((kind, name))
            yield dict(facts)


def _questions(binary: Compiled, links: Links, symbols: Symbols) -> dict[str, object]:
    is_module = binary.kind == "module"
    # Through its imports, the symbols of libraries outside the wheel are asked for too.
    asked = set(binary.lowest.hooks | binary.lowest.imports)
    below = links.closure(binary.path)
    for each in below:
        # A module's inner functions, and C++ names, come and go with the project's own #ifdefs.
        everywhere = each.on_every_level(lambda elf: elf.exports)
        exports = symbols.offered(each, through_module=is_module)
        asked |= {
            name
            for name in exports
            if name in everywhere or not (each.kind == "module" or is_cxx(name))
        }
    # auditwheel names its copy of a library by the contents, which can differ by level.
    common = [each for each in below if len(each.by_level) == len(links.levels)]
    of_some_levels = {each.name for each in below if each not in common}
    names = (
        {name for each in common for name in (each.lowest.soname, *each.lowest.needed)}
        - of_some_levels
        - {""}
    )
    return {
        "is_module": is_module,
        "waits_for_hook": is_module and not binary.lowest.has_constructors,
        "symbols": sorted(asked - symbols.private_thread_locals),
        "names": sorted(names),
        "files": [each.path for each in common],
    }
