"""Tells an extension module that an earlier build left from one that the project ships."""

import re
from collections.abc import Collection
from pathlib import Path

from allwheel._source.build_files import is_script, is_source
from allwheel._text import text_of

_EXTENSION = re.compile(r"\.(cpython-[^/]*|abi3)\.so$")


def is_extension(path: Path) -> bool:
    return bool(_EXTENSION.search(path.name)) and not path.is_dir()


def module_of(path: str | Path) -> str:
    return Path(path).name.partition(".")[0]


def stale_extensions(files: Collection[Path]) -> set[Path]:
    """The extension modules that the other files can build again.

    As package data, such a module would ship in place of the new one.
    """
    extensions = set(filter(is_extension, files))
    if not extensions:
        return set()
    manifests = "\n".join(text_of(path) for path in files if path.name == "MANIFEST.in")
    included = re.findall(r"^[ \t]*include\s(.*)", manifests, re.M)
    wanted = {Path(word).name for line in included for word in line.split()}
    extensions = {path for path in extensions if path.name not in wanted}
    names = "|".join({re.escape(module_of(path)) for path in extensions})
    defined = re.compile(rf"(?:PyInit_|MODULE\w{{0,40}}\(\s*|\b(?:fn|mod) )({names})\b")
    # As a target's name, and not as a file or a pattern of package data.
    target = re.compile(
        r"(?:Extension\w{0,40}|[a-z]_module|add_library|set_source)\s*\("
        rf"\s*(?:name\s*=\s*)?[\"']?(?:\w+[./])*({names})[\"'\s]"
        rf"|name\s*=\s*[\"'](?:\w+\.)+({names})[\"']"
    )
    configs = (text_of(path) for path in files if path.name in ("pyproject.toml", "setup.py"))
    compiles_python = any(re.search("mypyc|cython|nuitka|pythran", text, re.I) for text in configs)
    buildable = set()
    for path in files:
        if _is_compiled_alone(path) or (compiles_python and path.suffix == ".py"):
            buildable.add(module_of(path))
        if is_source(path):
            buildable.update(defined.findall(text_of(path)))
        elif is_script(path):
            buildable.update(*target.findall(text_of(path)))
    return {path for path in extensions if module_of(path) in buildable}


def _is_compiled_alone(path: Path) -> bool:
    """Whether it can give a module of its own name. A header may come with a prebuilt one."""
    return ".pyx" in path.suffixes or (
        is_source(path) and not path.suffix.startswith((".h", ".pxd"))
    )
