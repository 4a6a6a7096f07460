"""A release's two folders, and the finished files that a rerun takes again."""

import filecmp
import hashlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from allwheel._driver.protocol import listed
from allwheel._errors import InputError
from allwheel._source.packing.contents import FINISHED, Reason
from allwheel._source.packing.folder import pack


def source_digest(root: Path, given: Mapping[str, object]) -> str:
    """Leaves out the files' times, so that a fresh checkout finds its finished wheels."""
    with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        packed = pack(root, Path(scratch, "source"), given, modified=0)
        digest = hashlib.sha256(packed.archive.read_bytes())
    assert packed.contents
    # cibuildwheel sees these too, and a build may link them.
    for path, reason in packed.contents.left_out.items():
        if reason is Reason.COMPILED:
            for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
                digest.update(file.read_bytes())
    return digest.hexdigest()[:24]


class ReleaseFolder:
    """The output folder, and the one for reports beside it.

    Each step's files are kept under a hash of its inputs. A run takes all of them out of the two
    folders, and ends by putting back those of its own steps. Even a failed run leaves none stale.
    Meanwhile git sees no new file, which some tools would mark in a version.
    """

    def __init__(self, output: Path, source: str, *, add: bool, rebuild: bool) -> None:
        """`source` is a `source_digest`. With `add`, the folders keep what they hold."""
        self.output, self.reports = output, Path(f"{output}-reports")
        self.delivered: dict[Path, Path] = {}
        """Each file's place, and where it is kept."""
        self.reused: list[Path] = []
        """The kept files that an earlier run made."""
        self._steps = self.reports / FINISHED / source
        self._rebuild = rebuild
        try:
            if not add:
                self._clear()
            self._steps.mkdir(parents=True, exist_ok=True)
            (self._steps.parent / ".gitignore").write_text("*\n")
            output.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot write to {error.filename}: {error.strerror}. Name another folder with -o."
            ) from None

    def _place_of(self, file: Path) -> Path:
        """The names of reports and of debug symbols go on after their wheel's."""
        return (self.reports if ".whl." in file.name else self.output) / file.name

    def _clear(self) -> None:
        finished = self._steps.parent
        ours = {
            place
            for file in finished.glob("*/*/*")
            if (place := self._place_of(file)).is_file() and filecmp.cmp(file, place, shallow=False)
        }
        if others := sorted(path.name for path in self.output.glob("[!.]*") if path not in ours):
            raise InputError(
                f"{self.output} holds files that no release put there: {listed(others)}."
                " Move them away, name another folder with -o, or keep them with --add."
            )
        for place in ours:
            place.unlink()
        for steps in set(finished.glob("*/")) - {self._steps}:
            shutil.rmtree(steps)

    def step(self, inputs: Callable[[], object], make: Callable[[Path], object]) -> list[Path]:
        """Returns the files that `make` puts in a folder, unless the same inputs made them before.

        `inputs` is asked again afterwards, since making them may have pulled an image.
        """

        def kept() -> Path:
            text = repr([version("allwheel"), inputs()])
            return self._steps / hashlib.sha256(text.encode()).hexdigest()[:24]

        if kept().exists() and not self._rebuild:
            self.reused += kept().iterdir()
        else:
            with tempfile.TemporaryDirectory(dir=self._steps) as scratch:
                make(made := Path(scratch, "files").absolute())
                shutil.rmtree(kept(), ignore_errors=True)
                made.rename(kept())
        files = sorted(kept().iterdir())
        for file in files:
            # Ours come first, and PyPy's py3-none wheel can have the name of one.
            self.delivered.setdefault(self._place_of(file), file)
        return files

    def close(self) -> None:
        """Puts the files of the steps that have finished in their places."""
        for place, file in self.delivered.items():
            shutil.copyfile(file, place)
