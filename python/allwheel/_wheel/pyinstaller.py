"""Hooks that tell PyInstaller of the variants, which it cannot find, as nothing links to them."""

import configparser
import io
from collections import defaultdict
from itertools import takewhile
from pathlib import PurePosixPath

from allwheel._driver.protocol import installed_path
from allwheel._model.manifest import Manifest
from allwheel._wheel.handover import Handover, unusable

_GROUP, _KEY = "pyinstaller40", "hook-dirs"

# This text goes into wheels, so any change to it changes their bytes.
_PACKAGE = '''\
"""Tells PyInstaller which CPU variants belong to this wheel's modules. \
Nothing else imports this."""
import os

_HERE = os.path.dirname(__file__)
_OWN_HOOKS = {own_hooks!r}


def _own_folders():
    import pkgutil

    return list(pkgutil.resolve_name(_OWN_HOOKS)()) if _OWN_HOOKS else []


def hook_dirs():
    return [_HERE, *_own_folders()]


def fill(hook, variants):
    """PyInstaller runs one hook for a module, so this one does the work of the project's too."""
    import runpy

    for folder in _own_folders():
        own = os.path.join(folder, os.path.basename(hook["__file__"]))
        if os.path.exists(own):
            hook.update((name, value) for name, value in runpy.run_path(own).items() \
if not name.startswith("__"))
    found = [(os.path.join(os.path.dirname(_HERE), path), os.path.dirname(path) or ".") \
for path in variants]
    hook["binaries"] = [*hook.get("binaries", []), *found]
'''


def pyinstaller_files(
    distribution: str, manifest: Manifest, handover: Handover, dist_info: str
) -> dict[str, bytes]:
    """The files to add to the wheel, by name, with its new entry_points.txt."""
    if not any(binary.variants for binary in manifest.binaries):
        return {}
    entry_points_name = f"{dist_info}/entry_points.txt"
    declared = handover.read(entry_points_name) if entry_points_name in handover.files else b""
    package = f"_allwheel_{distribution.lower().replace('.', '_')}"
    entry_points = _EntryPoints(delimiters="=", strict=False)
    try:
        entry_points.read_string(declared.decode(errors="surrogateescape"))
    except configparser.Error as error:
        raise unusable(f"its entry_points.txt cannot be read ({error})") from None
    own_hooks = entry_points.get(_GROUP, _KEY, fallback="")
    # With a second key of this name, uv would refuse the wheel. So ours replaces the project's.
    entry_points.read_dict({_GROUP: {_KEY: f"{package}:hook_dirs"}})
    text = io.StringIO()
    entry_points.write(text)

    files = {
        entry_points_name: text.getvalue(),
        f"{package}/__init__.py": _PACKAGE.format(own_hooks=own_hooks),
    }
    installed = set(map(installed_path, handover.files))
    for module, variants in _variants_by_module(manifest, installed).items():
        files[f"{package}/hook-{module}.py"] = (
            f"from {package} import fill\n\nfill(globals(), {sorted(variants)!r})\n"
        )
    return {name: content.encode(errors="surrogateescape") for name, content in files.items()}


class _EntryPoints(configparser.RawConfigParser):
    """A parser that keeps the case of names."""

    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _variants_by_module(manifest: Manifest, files: set[str]) -> dict[str, set[str]]:
    """The variants that each module's hook must bring along."""
    hooks = defaultdict[str, set[str]](set)
    for binary in manifest.binaries:
        path = PurePosixPath(installed_path(binary.path))
        # A library belongs to no module, so it goes with its package.
        parts = list(path.parent.parts)
        if binary.kind == "module":
            parts.append(path.name.partition(".")[0])
        parts = list(takewhile(str.isidentifier, parts))
        # Nothing imports a folder of libraries, so its hook would never run.
        while (
            binary.kind != "module"
            and len(parts) > 1
            and "/".join([*parts, "__init__.py"]) not in files
        ):
            parts.pop()
        if parts and binary.variants:
            module = ".".join(parts).removesuffix(".__init__")
            hooks[module].update(map(installed_path, binary.variants.values()))
    return hooks
