"""What the driver tells the shims of one build. A shim's process serves one build, and one call."""

from __future__ import annotations


class Settings:
    """`toolchain.shims.Toolchain` writes the values, and `compile.main` loads them."""

    arch: str
    folder: str
    """This build's own, with the file `records` and the folders `scratch` and `profiles`."""
    work: str
    """Shared by all builds, with the folders `probes`, `slots` and `symbols`."""
    toolbox: str
    build_folders: tuple[str, ...]
    """Where the build may have generated a file."""
    flags: list[str]
    """The level's, of which the first names the CPU."""
    baseline_flags: list[str]
    signs: dict[str, list[str]]
    """As in `FloorRule`."""
    rust_flags: list[str]
    python_flags: list[str]
    """Those that Python itself was built with."""
    drop_flags: set[str]
    fp_contract: bool
    debug_symbols: bool
    levers: tuple[str, ...]
    clang: tuple[str, ...]
    """With the lever clang, the compilers for C and for C++."""
    clang_link_flags: list[str]
    profile: str
    """In a profile-guided build, "generate" or "use"."""
    prefixes: list[tuple[str, str]]
    """What stands for each folder in a binary. The last match wins."""
    readelf: str
    slot_count: int
    """How many compiles of all builds may run at once."""
    ccache: str
    """Empty if nothing is cached."""
    ccache_variables: dict[str, str]


settings = Settings()
