"""Which files of the levels' wheels become variants, tried on small real libraries."""

import subprocess
import zipfile
from pathlib import Path

import pytest

from allwheel._driver.assemble.assembly import assemble
from allwheel._driver.assemble.baseline import stated_reasons, with_companions
from allwheel._driver.assemble.inventory import Compiled, Inventory
from allwheel._driver.assemble.symbols import Symbols
from allwheel._driver.assemble.variants import choose_variants, dispatchable
from allwheel._driver.elf import read_elf
from allwheel._driver.output import StageError, Step
from allwheel._wheel.foreign import binaries_in
from support.needs import need

LEVELS = ("low", "high")
SAME, VARYING = "int f(void) { return 1; }", "int f(void) { return LEVEL; }"
HOOK = "int PyInit_m(void) { return 0; }"


@pytest.fixture
def choose(tmp_path):
    """From each file's kind, source and link flags to each forwarded file's number of variants."""

    def compiled(path, kind, source, *flags):
        by_level = {}
        for number, level in enumerate(LEVELS):
            (tmp_path / level).mkdir(exist_ok=True)
            command = [
                need("cc"),
                "-shared",
                "-fPIC",
                f"-DLEVEL={number}",
                "-xc",
                "-",
                "-L.",
                *flags,
                "-o",
                path,
            ]
            subprocess.run(command, input=source.encode(), cwd=tmp_path / level, check=True)
            by_level[level] = read_elf(tmp_path / level / path, "x86_64")
        return Compiled(path, kind, by_level, {level: tmp_path / level for level in LEVELS})

    def run(files):
        binaries = [compiled(path, *rest) for path, rest in files.items()]
        for binary in binaries:
            binary.link(binaries)
        inventory = Inventory(tmp_path, list(LEVELS), binaries, [], {})
        kept = with_companions(stated_reasons(inventory, Symbols(inventory), []), inventory, ())
        forwarded = [
            each for each in dispatchable(inventory, must_check_cpu=False) if each not in kept
        ]
        variants = run.variants = {
            each.path: files for each, files in choose_variants(forwarded).items()
        }
        return {path: len(set(chosen.values())) for path, chosen in variants.items()}

    return run


def test_only_what_differs_is_stored_twice(choose):
    files = {
        "m.so": ("module", HOOK),
        "libsame.so": ("library", SAME),
        "libvarying.so": ("library", VARYING),
    }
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


def test_copies_of_a_library_share_their_variants_unless_their_names_differ(choose):
    files = dict.fromkeys(
        ("libx.so", "libx.so.1", "libx_b.so"), ("library", VARYING, "-Wl,-soname,libx.so.1")
    )
    choose(files)
    assert {path: chosen["low"] for path, chosen in choose.variants.items()} == {
        "libx.so": "libx.so.1.low",
        "libx.so.1": "libx.so.1.low",
        "libx_b.so": "libx_b.so.low",
    }


def test_a_wheel_of_programs_alone_is_refused():
    with pytest.raises(StageError, match="nothing to dispatch"):
        assemble(Step("assemble"), None, [], Inventory(Path(), [], [], [], {}), {})


@pytest.mark.parametrize(
    ("name", "flags", "kind"),
    [("tool.so", ["-pie"], "executable"), ("tool", ["-shared"], "library")],
)
def test_a_binary_is_classified_by_its_contents(tmp_path, name, flags, kind):
    command = [need("cc"), "-fPIC", *flags, "-xc", "-", "-o", tmp_path / name]
    subprocess.run(command, input=b"int main(void) { return 0; }", check=True)
    assert read_elf(tmp_path / name, "x86_64").is_executable == (kind == "executable")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as wheel:
        wheel.write(tmp_path / name, name)
        assert [each.kind for each in binaries_in(wheel, "x86_64")] == [kind]
