"""The Python side of the extension kit, whose headers are in csrc/include.

`loader`, `cache` and `compiler` are `allwheel.load()`, and import little, so that a cached load is
quick. `starter`, `bare_sources` and `project_files` make a project of source files.
"""

from allwheel._csrc import CSRC


def get_include() -> str:
    """The folder that holds `allwheel/extension.h`, for a compiler's `-I`."""
    return str(CSRC / "include")
