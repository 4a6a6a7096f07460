"""The kit's test modules on Windows, which has no load(). A project's own setup.py builds them."""

import hashlib
import importlib
import subprocess
import sys

from allwheel._kit.project_files import Setup, header_copy
from kit.builds import LEVELS, TENSOROPS, Builds


class WindowsBuilds(Builds):
    def __init__(self, folder):
        self.folder, self.flags, self.levels = (
            folder,
            ["-O0", "-Wall", "-Wextra", "-Werror"],
            LEVELS,
        )

    def bindings(self):
        return TENSOROPS / "module.cpp"

    def load(self, name, source, level="", link_flags=()):
        sources = {path.name: path.read_bytes() for path in (source, *link_flags)}
        beside = {path.name: path.read_bytes() for path in source.parent.glob("*.h")}
        setup = (
            Setup({name: list(sources)}, ["include"])
            .text.replace("\nFLAGS = []", f"\nFLAGS = {list(self.flags)!a}")
            .encode()
        )
        files = {**sources, **beside, **header_copy(), "setup.py": setup}
        project = self.folder / f"{name}-{hashlib.sha256(ascii(files).encode()).hexdigest()[:12]}"
        if not list(project.glob("*.pyd")):
            for place, text in files.items():
                (project / place).parent.mkdir(parents=True, exist_ok=True)
                (project / place).write_bytes(text)
            subprocess.run(
                [sys.executable, "setup.py", "build_ext", "--inplace"], cwd=project, check=True
            )
        sys.path.insert(0, str(project))
        try:
            return importlib.import_module(name)
        finally:
            sys.path.remove(str(project))
