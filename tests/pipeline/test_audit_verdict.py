"""What instructions above a level mean for the build, given what ran."""

import pytest

from allwheel._cpu.levels import level_named
from allwheel._driver.protocol import Binary, Run, Verification
from allwheel._errors import BuildError
from allwheel._pipeline.verification import weigh_audit
from allwheel._wheel.audit import Finding
from support.building import V1, V3

AVX2 = {"AVX2": "'vpaddd' at 0x10"}


def finding(path="a.so", *, level=V1, kind="module", above=AVX2, checks_cpu=False, guarded=()):
    binary = Binary(path, kind, V1, guarded_levels=list(guarded))
    return Finding(binary, path, level_named(level), above, checks_cpu)


def emulated(outcome):
    return Verification({V1: Run("tested")}, {V1: Run(outcome)}, [])


def test_a_clean_wheel_has_no_warning():
    assert weigh_audit([finding(above={})], emulated("not run")) == []


@pytest.mark.parametrize("outcome", ["imported", "loaded", "not run"])
def test_with_no_check_and_no_emulated_tests_the_build_fails(outcome):
    with pytest.raises(BuildError, match=r"a\.so holds AVX2.*nothing in the wheel checks the CPU") as failure:
        weigh_audit([finding()], emulated(outcome))
    assert (failure.value.stage, failure.value.level) == ("audit", V1)


def test_with_no_check_emulated_tests_leave_a_warning():
    (warning,) = weigh_audit([finding()], emulated("tested"))
    assert "never reached them" in warning


@pytest.mark.parametrize(
    "findings",
    [[finding(checks_cpu=True)], [finding(guarded=[V1])], [finding(), finding("b.so", above={}, checks_cpu=True)]],
    ids=["its own check", "a guarded module", "a sibling's check"],
)
def test_a_check_is_believed_only_with_emulated_tests(findings):
    assert weigh_audit(findings, emulated("tested")) == []
    (warning,) = weigh_audit(findings, emulated("imported"))
    assert "no tests ran under emulation" in warning


def test_a_grafted_librarys_check_guards_nothing_else():
    with pytest.raises(BuildError):
        weigh_audit([finding(), finding("x.libs/b.so", kind="grafted", checks_cpu=True)], emulated("imported"))


def test_a_binary_gets_one_warning_for_all_its_levels():
    findings = [finding(checks_cpu=True), finding(level=V3, checks_cpu=True)]
    assert len(weigh_audit(findings, emulated("imported"))) == 1
