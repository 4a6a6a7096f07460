"""Measures a wheel's CUDA device code, which lies in sections that the audit does not decode."""

import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from allwheel._model.report import DeviceCode
from allwheel._wheel.binaries import read_binaries, sections_of

_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
# A section is a row of containers, each a row of images. Both start with their kind, the size of
# their header and the size of their payload.
_CONTAINER, _IMAGE = struct.Struct("<I2xHQ"), struct.Struct("<H2xIQ12xI")
_MAGIC = b"\x50\xed\x55\xba"
_IMAGE_KINDS = {2: "sm", 1: "compute"}


def device_code_in(
    wheel: Path, arch: str, variants: Mapping[str, list[str]], on_progress: Callable[[], None]
) -> DeviceCode | None:
    """None if it has none. `variants` has each binary's files, lowest level first."""
    repeats = {file for files in variants.values() for file in files if file != files[0]}
    sizes: dict[str, int] = {}
    images: set[tuple[int, int]] = set()
    with zipfile.ZipFile(wheel) as archive:
        for name, code in read_binaries(
            archive, arch, lambda elf: sections_of(elf, *_SECTIONS), b""
        ):
            on_progress()
            if code:
                sizes[name] = len(zlib.compress(code))
                images.update(_images(code))
    if not sizes:
        return None
    return DeviceCode(
        architectures=[
            f"{word}_{number}"
            for kind, word in _IMAGE_KINDS.items()
            for each, number in sorted(images)
            if each == kind
        ],
        size=sum(sizes.values()),
        size_of_repeats=sum(sizes[name] for name in repeats & sizes.keys()),
    )


def _images(section: bytes) -> Iterator[tuple[int, int]]:
    """The kind and the architecture of each image.

    NVIDIA does not document the format, so what does not fit is left out.
    """
    end = 0
    with suppress(struct.error, OverflowError):
        while (start := section.find(_MAGIC, end)) >= 0:
            _, header_size, size = _CONTAINER.unpack_from(section, start)
            position = start + max(header_size, _CONTAINER.size)
            end = min(position + size, len(section))
            while position < end:
                kind, header_size, size, architecture = _IMAGE.unpack_from(section, position)
                if architecture < 1000:
                    yield kind, architecture
                position += max(header_size + size, _IMAGE.size)
