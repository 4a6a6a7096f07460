"""Compares how each binary loads from our wheel and from the lowest level's ordinary one.

It asks the loader and not our rules, so it also catches what nobody foresaw. Only something lost
counts.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..output import Step
from ..protocol import BuildPlan, listed
from ..sealed import Probe
from .inventory import Compiled, Inventory
from .symbols import Symbols, is_cxx
from .variants import Variants

# The kinds of fact that loading_probe.py writes. The first that is lost explains those after it.
_LOSSES = {
    "loads": "it did not load",
    "symbol": "symbols did not resolve through it ({})",
    "name": "libraries were not found loaded by their names ({})",
    "file": "files were not loaded with it ({})",
    "preloads": "it could not be preloaded",
    "unloads": "it could not be unloaded",
}


class LoadingComparison:
    """Observes the ordinary files once, to compare each layout of the wheel with."""

    def __init__(self, step: Step, plan: BuildPlan, inventory: Inventory, symbols: Symbols) -> None:
        self._plan = plan
        self._levels = [
            level.name for level in plan.levels if level.runs and level.name in inventory.levels
        ]
        self._questions = {each: _questions(each, symbols) for each in inventory.own}
        (self._expected,) = self._observe(inventory.tree, [""], {})
        if unloadable := [each for each in inventory.own if each.path not in self._expected]:
            paths = listed([each.path for each in unloadable])
            step.say(
                "log", f"Not compared, as the ordinary files do not load by themselves: {paths}."
            )
            for binary in unloadable:
                del self._questions[binary]

    def losses(self, tree: Path, variants: Variants) -> dict[Compiled, str]:
        """What each binary in `tree` has lost, if anything."""
        losses: dict[Compiled, str] = {}
        for level, found in zip(self._levels, self._observe(tree, self._levels, variants)):
            for binary in self._questions:
                lost = self._expected[binary.path] - found[binary.path]
                for kind, text in _LOSSES.items():
                    if names := sorted(name for each, name in lost if each == kind):
                        losses.setdefault(binary, f"on {level} {text.format(listed(names, 3))}")
        return losses

    def _observe(
        self, tree: Path, levels: list[str], variants: Variants
    ) -> Iterator[dict[str, set[tuple[str, str]]]]:
        """For each level, by a binary's path: the kind of each fact, and the name it is about."""
        requests = []
        for level in levels:
            binaries = [
                {"variant": variants.get(binary, {}).get(level, binary.path), **questions}
                for binary, questions in self._questions.items()
            ]
            requests.append({"tree": str(tree), "level": level, "binaries": binaries})
        command = [sys.executable, "-IS", str(Path(__file__).with_name("loading_probe.py"))]
        for lines in Probe(command, requests).results(self._plan):
            facts = defaultdict(set)
            for path, kind, name in lines:
                facts[path].add((kind, name))
            yield facts


def _questions(binary: Compiled, symbols: Symbols) -> dict[str, object]:
    """What loading_probe.py is to look for once it has loaded a binary."""
    # Through its imports, the symbols of libraries outside the wheel are asked for too.
    asked = binary.lowest.hooks | binary.lowest.imports
    names, files, not_everywhere = set[str](), [], {""}
    for each in binary.closure:
        # A module's inner functions, and C++ names, come and go with the project's own #ifdefs.
        everywhere = each.on_every_level(lambda elf: elf.exports)
        asked |= {
            name
            for name in symbols.offered(each, through_module=binary.is_module)
            if name in everywhere or not (each.is_module or is_cxx(name))
        }
        if each.missing_levels:
            # auditwheel names its copy of a library by the contents, which can differ by level.
            not_everywhere.add(each.name)
        else:
            names |= {each.lowest.soname, *each.lowest.needed}
            files.append(each.path)
    return {
        "path": binary.path,
        "is_module": binary.is_module,
        "waits_for_hook": binary.is_module and not binary.lowest.has_constructors,
        "symbols": sorted(asked - symbols.private_thread_locals),
        "names": sorted(names - not_everywhere),
        "files": files,
    }
