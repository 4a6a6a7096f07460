"""What instructions above a level mean for the build, given what ran."""

import pytest

from allwheel._cpu.levels import level_named
from allwheel._driver.protocol import Binary, EmulatedPass, LoadEvidence, Portability, Trial
from allwheel._pipeline.check import judge
from allwheel._pipeline.evidence import weigh_audit
from allwheel._wheel.audit import Audited
from support.building import V1, V2, V3

AVX2 = {"AVX2": "'vpaddd' at 0x10"}
GFNI = {"GFNI": "'gf2p8mulb' at 0x10"}
V4 = "x86_64_v4"
TESTED, UNTESTED = LoadEvidence([EmulatedPass(V1, V1, ["a.so"])]), LoadEvidence()


def finding(path="a.so", *, level=V1, kind="module", above=AVX2, checks_cpu=False, guarded=()):
    binary = Binary(path, kind, V1, guarded_levels=list(guarded))
    return Audited(binary, path, level_named(level), above, checks_cpu)


def variant(level, above=AVX2, *, checks_cpu=False):
    """A finding in one level's own file."""
    binary = Binary("a.so", "module", V1, variants={each: f"a.{each}" for each in (V1, V2, V3, V4)})
    return Audited(binary, f"a.{level}", level_named(level), above, checks_cpu)


def seen(*levels, natively=()):
    """The tests passed on each of these levels' CPUs, and loaded its file."""
    return LoadEvidence(
        [EmulatedPass(level, level, [f"a.{level}"]) for level in levels], list(natively)
    )


def weigh(findings, sightings):
    """The first word of each finding's code."""
    return [
        each.code.removesuffix("-instructions")
        for each in weigh_audit(findings, findings, sightings)
    ]


def test_a_clean_wheel_has_no_finding():
    assert weigh([finding(above={})], UNTESTED) == []


def test_with_no_check_only_emulated_tests_save_the_wheel():
    assert (weigh([finding()], UNTESTED), weigh([finding()], TESTED)) == (
        ["unguarded"],
        ["guarded"],
    )


@pytest.mark.parametrize(
    "findings",
    [
        [finding(checks_cpu=True)],
        [finding(guarded=[V1])],
        [finding(), finding("b.so", above={}, checks_cpu=True)],
    ],
    ids=["its own check", "a guarded module", "a sibling's check"],
)
def test_a_check_is_believed_only_with_emulated_tests(findings):
    assert (weigh(findings, TESTED), weigh(findings, UNTESTED)) == ([], ["unproven"])


def test_a_grafted_librarys_check_guards_nothing_else():
    findings = [finding(), finding("x.libs/b.so", kind="grafted", checks_cpu=True)]
    assert weigh(findings, UNTESTED) == ["unguarded", "unproven"]


def test_a_binary_gets_one_finding_for_all_its_levels():
    assert weigh([finding(checks_cpu=True), finding(level=V3, checks_cpu=True)], UNTESTED) == [
        "unproven"
    ]


@pytest.mark.parametrize(
    ("unguarded", "sightings"),
    [
        (variant(V1), seen(V3)),
        (variant(V1), seen(V2)),
        (finding(), LoadEvidence([EmulatedPass(V3, V3, ["a.so"])])),
        (variant(V1), LoadEvidence([EmulatedPass(V1, V1, ["other.so"])])),
    ],
    ids=[
        "a higher level",
        "another file on a CPU without it",
        "the file on a CPU with it",
        "tests of other files",
    ],
)
def test_another_run_is_no_evidence(unguarded, sightings):
    assert weigh([unguarded], sightings) == ["unguarded"]


def test_a_lower_level_does_not_vouch_for_a_higher_ones_file():
    findings = [variant(level, GFNI, checks_cpu=True) for level in (V1, V3, V4)]
    assert (weigh(findings, seen(V1)), weigh(findings, seen(V1, V3))) == (["unproven"], ["guarded"])


def test_a_file_that_the_tests_load_only_on_the_real_cpu_is_guarded():
    avoided = LoadEvidence([EmulatedPass(V1, V1, ["other.so"])], ["a.so"])
    assert weigh([variant(V1, checks_cpu=True)], avoided) == []


def test_an_emulated_cpu_that_has_the_feature_proves_nothing():
    level = "aarch64_v8"
    sightings = LoadEvidence([EmulatedPass(level, level, ["a.so"])])
    assert weigh([finding(level=level, above={"LSE": ""}, checks_cpu=True)], sightings) == []
    assert weigh([finding(level=level, above={"CRC32": ""}, checks_cpu=True)], sightings) == [
        "guarded"
    ]
    restored = LoadEvidence([EmulatedPass(V1, V1, ["a.so"], restored=["SSE3"])])
    assert weigh([finding(above={"SSE3": ""})], restored) == ["unproven"]


def test_features_that_a_dependency_needs_anyway_refuse_no_wheel():
    on_nehalem = LoadEvidence([EmulatedPass(V1, V2, ["a.so"]), EmulatedPass(V2, V2, ["a.so"])])
    assert weigh([finding(kind="grafted", above={"SSE4.1": "", **AVX2})], on_nehalem) == [
        "unproven"
    ]


def test_a_check_names_what_no_emulated_cpu_lacks_and_believes_only_a_wheel_that_asks():
    level = "aarch64_v8"
    shown = Portability(
        [Trial(level, "cortex-a53", "tested")], LoadEvidence([EmulatedPass(level, level, ["a.so"])])
    )
    crc = finding(level=level, above={"CRC32": ""})
    assert judge(shown, [crc], {})[0] == "unproven"
    verdict, _, (note,) = judge(
        shown, [crc, finding("asks.so", level=level, above={}, checks_cpu=True)], {}
    )
    assert (verdict, note.code, note.subject) == ("portable", "guarded-instructions", "a.so")


def test_a_check_excuses_a_feature_that_python_itself_needs():
    trial = Trial(
        V1, "Opteron_G1", "tested", "with SSE3, since this Python itself needs a newer CPU"
    )
    shown = Portability([trial], LoadEvidence([EmulatedPass(V1, V1, ["a.so"], restored=["SSE3"])]))
    verdict, reason, _ = judge(shown, [finding(above={"SSE3": "", **AVX2})], {})
    assert (verdict, trial.note in reason) == ("portable", True)


PASSED = Trial(V1, "Opteron_G1", "tested")
BLOCKED = [Trial(V1, "Opteron_G1", "not run", needs_newer_cpu=True), Trial(V2, "Nehalem", "tested")]


@pytest.mark.parametrize(
    ("findings", "trials", "sightings", "verdict"),
    [
        ([variant(V1, GFNI), variant(V3, GFNI)], [PASSED], seen(V1), "unproven"),
        ([variant(level, GFNI) for level in (V1, V3, V4)], [PASSED], seen(V1, V3), "portable"),
        ([variant(V1), variant(V4, GFNI)], [PASSED], seen(V1), "unproven"),
        ([variant(V1), variant(V2)], BLOCKED, seen(V2), "portable"),
        (
            [variant(V1), variant(V2)],
            [Trial(V1, "Opteron_G1", "imported"), BLOCKED[1]],
            seen(V2),
            "unproven",
        ),
    ],
    ids=[
        "one level of two",
        "all that QEMU has",
        "only above QEMU",
        "a dependency's limit",
        "the time ran out",
    ],
)
def test_a_check_weighs_each_file_too(findings, trials, sightings, verdict):
    assert judge(Portability(trials, sightings), findings, {})[0] == verdict
