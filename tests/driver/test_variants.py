"""Which files of the levels' wheels become variants, on small real libraries and with no build around them."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from allwheel._driver.assemble.inventory import Compiled, Inventory
from allwheel._driver.assemble.variants import Assembler
from allwheel._driver.elf import read_elf
from allwheel._driver.output import StageError, Step
from support.needs import need

LEVELS = ("low", "high")
SAME, VARYING = "int f(void) { return 1; }", "int f(void) { return LEVEL; }"
HOOK = "int PyInit_m(void) { return 0; }"


@pytest.fixture
def choose(tmp_path):
    """Takes each file's kind, source and link flags. Returns, for each forwarded file, how many variants it has."""

    def compiled(path, kind, source, *flags):
        by_level = {}
        for number, level in enumerate(LEVELS):
            (tmp_path / level).mkdir(exist_ok=True)
            command = [need("cc"), "-shared", "-fPIC", f"-DLEVEL={number}", "-xc", "-", "-L.", *flags, "-o", path]
            subprocess.run(command, input=source.encode(), cwd=tmp_path / level, check=True)
            by_level[level] = read_elf(tmp_path / level / path, "x86_64")
        return Compiled(path, kind, by_level)

    def run(files):
        plan = SimpleNamespace(workspace=SimpleNamespace(folder_of=lambda level: tmp_path / level.name))
        wheels = [SimpleNamespace(level=SimpleNamespace(name=level)) for level in LEVELS]
        inventory = Inventory(Path(), [compiled(path, *rest) for path, rest in files.items()], [])
        variants = Assembler(Step("assemble"), plan, wheels, inventory).variants
        return {path: len(set(chosen.values())) for path, chosen in variants.items()}

    return run


def test_only_what_differs_is_stored_twice(choose):
    files = {"m.so": ("module", HOOK), "libsame.so": ("library", SAME), "libvarying.so": ("library", VARYING)}
    assert choose(files) == {"m.so": 1, "libvarying.so": 2}


def test_a_module_varies_with_the_library_that_it_links_to(choose):
    files = {"libx.so": ("library", VARYING), "m.so": ("module", HOOK, "-Wl,--no-as-needed", "-lx")}
    assert choose(files) == {"libx.so": 2, "m.so": 2}


def test_a_library_with_symbol_versions_and_what_it_needs_get_no_forwarder(choose):
    files = {
        "libbelow.so": ("library", VARYING),
        "libx.so": ("library", VARYING, "-Wl,--default-symver,--no-as-needed", "-lbelow"),
        "m.so": ("module", HOOK),
    }
    assert choose(files) == {"m.so": 1}


def test_a_wheel_of_programs_alone_is_refused(choose):
    with pytest.raises(StageError, match="nothing to dispatch"):
        choose({"tool": ("executable", SAME)})
