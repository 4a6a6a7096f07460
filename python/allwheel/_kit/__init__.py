"""The extension kit's Python side: `load()` and the starter project. The kit itself is csrc/include."""

from allwheel._csrc import CSRC


def get_include() -> str:
    """The folder that holds `allwheel/extension.h`, for a compiler's `-I`."""
    return str(CSRC / "include")
