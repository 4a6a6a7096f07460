"""What a report says of a wheel's code for GPUs."""

from collections.abc import Iterator

from pydantic import BaseModel, ByteSize, ConfigDict


class DeviceCode(BaseModel):
    """Reports store this, so a field is only ever added, with a default."""

    model_config = ConfigDict(frozen=True)

    architectures: list[str]
    """Machine code as sm_80, and PTX as compute_80."""
    size: int
    """Compressed bytes that it adds to the wheel."""
    size_of_repeats: int
    """The part of `size` that is in a binary's variants beyond the first."""
    gpus: list[str] = []
    """Those that the tests could reach. Empty if no tests ran."""

    def remarks(self) -> Iterator[str]:
        size, repeats = (
            ByteSize(each).human_readable(separator=" ")
            for each in (self.size, self.size_of_repeats)
        )
        target = f" for {', '.join(self.architectures)}" if self.architectures else ""
        repeated = (
            f", of which {repeats} repeats it for higher CPU levels" if self.size_of_repeats else ""
        )
        yield f"Device code{target} takes {size} of the wheel{repeated}."
        if self.gpus:
            yield f"The tests had a GPU to run it on: {', '.join(dict.fromkeys(self.gpus))}."
        else:
            yield "No GPU ran the tests, so the device code is untested."
