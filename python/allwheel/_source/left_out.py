"""Takes from a cibuildwheel configuration what needs files that the source distribution left out."""

import re
from collections.abc import Mapping
from typing import Any

from allwheel._source.named_files import FILE_FLAGS, SourceFiles, assignments, is_install, may_make, steps
from allwheel._source.recipes import ADDING_UP

SET_UP = ("before-all", "before-build", "before-test")
_FOR_THE_TESTS = ("test-command", "before-test", "test-sources", "test-requires", "test-extras", "test-groups")
_IN_EVERY_IMAGE = ("/bin/", "/usr/bin/", "/usr/local/bin/", "/tmp", "/etc/", "/dev/", "/opt/rh/", "/opt/python/")


def without_left_out(
    inherited: Mapping[str, Any], recipe: Mapping[str, Any], own: Mapping[str, Any], files: SourceFiles
) -> tuple[dict[str, Any], dict[str, str]]:
    """What is left of `inherited`, and what was dropped, with the reason. The other options stay strict."""
    replacing = {key: value for key, value in recipe.items() if key not in ADDING_UP}
    trimmer = _Trimmer(inherited, {**replacing, **own}, files)
    if inherited.get("before-all") and recipe.get("before-all") == "" and "before-all" not in own:
        trimmer.reasons["before-all"] = "the recipe clears the project's before-all"
    for key in SET_UP:
        trimmer.trim_command(key)
    trimmer.trim_environment()
    trimmer.trim_list("test-requires")
    trimmer.trim_list("test-sources")
    trimmer.trim_tests()
    return trimmer.options, trimmer.dropped


def part_of(key: str, part: str = "") -> str:
    return f"{part or 'a part'} of {key}"


def _lacks(path: str) -> str:
    return f"the source distribution lacks {path}"


class _Trimmer:
    def __init__(self, inherited: Mapping[str, Any], above: Mapping[str, Any], files: SourceFiles) -> None:
        self.options = {key: value for key, value in inherited.items() if key not in above}
        self.dropped: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        """By option, whether all of it was dropped or a part."""
        self._above = above
        self._files = files
        self._earlier = ""

    def _drop(self, key: str, reason: str, *, kept: Any = None, part: str = "") -> None:
        self.reasons.setdefault(key, reason)
        self.dropped[part_of(key, part) if kept else key] = reason
        if kept:
            self.options[key] = kept
        else:
            del self.options[key]

    def trim_command(self, key: str) -> None:
        command = self.options.get(key, "")
        if lack := self._files.first_lack(command, self._earlier, for_wheel=key != "before-test"):
            position, path = lack
            every = steps(command)
            # What follows may need the result of what was dropped, but an installer seldom does.
            later = [step for step in every[position + 1 :] if is_install(step) and not re.search(r"/| -r| \.", step)]
            self._drop(key, _lacks(path), kept=" && ".join(every[:position] + later))
        self._earlier += f"\n{self._above.get(key, self.options.get(key, ''))}"

    def trim_environment(self) -> None:
        for found in assignments(self.options.get("environment", "")):
            if reason := self._reason_against(found[1], found[0].partition("=")[2].strip("\"'")):
                kept = self.options["environment"].replace(found[0], "", 1).strip(" ;\n")
                self._drop("environment", reason, kept=kept, part=found[1])

    def _reason_against(self, name: str, value: str) -> str:
        lacks = (self._files.first_lack(command, "") for command in re.findall(r"\$\(([^()]*)\)", value))
        if lack := next(filter(None, lacks), None):
            return _lacks(lack[1])
        if name.endswith("_CONSTRAINT"):
            return next(map(_lacks, filter(None, map(self._still_lacks, value.split()))), "")
        # A list of folders to search may name one that is not there. Any other place is meant to exist.
        is_outside = value.startswith("/") and not value.startswith(_IN_EVERY_IMAGE)
        is_place = is_outside or (value.startswith("{") and self._still_lacks(value))
        if is_place and not re.search(r"[\s:]", value) and not name.endswith(("_HOME", "CACHE_DIR")):
            return self.reasons.get("before-all") or self.reasons.get("before-build", "")
        return ""

    def _still_lacks(self, word: str) -> str:
        path = self._files.lacks(word)
        return "" if not path or may_make(self._earlier, path) else path

    def trim_list(self, key: str) -> None:
        items, kept, lacks = self.options.get(key, []), list[str](), []
        for before, item in zip(["", *items], items, strict=False):
            flag, _, name = item.rpartition(" ")
            is_file = key == "test-sources" or (flag or before) in FILE_FLAGS
            if is_file and (path := self._still_lacks(item if key == "test-sources" else name)):
                lacks.append(path)
                kept = kept if flag or key == "test-sources" else kept[:-1]
            else:
                kept.append(item)
        if lacks:
            self._drop(key, _lacks(lacks[0]), kept=kept)

    def trim_tests(self) -> None:
        """The command and its requirements are strict, so they go with anything that they may rely on."""
        if self._above.get("test-command"):
            return
        lack = self._files.first_lack(self.options.get("test-command", ""), self._earlier, None)
        relied_on = ("test-sources", "test-requires", "before-test", "before-all")
        reasons = [*([_lacks(lack[1])] if lack else []), *filter(None, map(self.reasons.get, relied_on))]
        for key in _FOR_THE_TESTS if reasons else ():
            # Another command may run where the tests would have.
            is_shared = key != "test-command" and {"compare-command", "benchmark-command"} & self._above.keys()
            if self.options.get(key) and not is_shared:
                self.dropped.pop(part_of(key), None)
                self._drop(key, reasons[0])
