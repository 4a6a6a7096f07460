"""One table gives each finding its effect, and `accept` is the one way past."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allwheel._driver.protocol import Finding
from allwheel._errors import InputError
from allwheel._model.findings import EFFECTS, verdict_of, weigh
from allwheel._model.options import AppliedRecipe, Configuration, Options, check_given

LOST = Finding("symbol-lost", "pkg/a.so:f", "")
UNTESTED = Finding("no-tests", "", "")


@pytest.mark.parametrize(
    ("findings", "accept", "verdict"),
    [
        ([Finding("build-path", "", "")], [], "fit"),
        ([UNTESTED], [], "held"),
        ([UNTESTED, LOST], [], "refused"),
        ([UNTESTED, LOST], ["symbol-lost:pkg/*"], "held"),
        ([UNTESTED, LOST], ["symbol-lost", "no-tests"], "fit"),
        ([LOST], ["symbol-lost:other/*", "name-differs"], "refused"),
        ([Finding("symbol-lost", "", "", is_mended=True)], [], "fit"),
    ],
)
def test_the_worst_finding_that_stands_gives_the_verdict(findings, accept, verdict):
    assert verdict_of(weigh(findings, dict.fromkeys(accept, "user"))) == verdict


@given(
    st.sampled_from(list(EFFECTS)), st.text(st.characters(codec="utf-8", exclude_characters="\0"))
)
def test_the_flag_that_is_printed_lets_the_finding_pass(code, subject):
    finding = Finding(code, subject, "")
    _, value = shlex.split(finding.accept_flag)
    options = Options.from_json(check_given({"accept": [value]}))
    assert verdict_of(weigh([finding], Configuration(options).acceptances)) == "fit"


def test_the_report_says_who_accepted():
    recipe = AppliedRecipe("tiny.toml", "allwheel", "", "", [], accepts=["symbol-lost"])
    options = Options(accept=("symbol-lost",), accept_loss=("lib*",), find_tests=False)
    findings = [LOST, UNTESTED, Finding("missing-file", "libx.so", "")]
    weighed = weigh(findings, Configuration(options, applied_recipe=recipe).acceptances)
    assert [each.accepted_by for each in weighed] == ["recipe", "user", "user"]


def test_a_mistyped_code_is_refused():
    with pytest.raises(InputError, match="Did you mean 'symbol-lost'"):
        check_given({"accept": ["symbols-lost:x"]})
