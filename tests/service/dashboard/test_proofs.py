"""Cells and lists tell a tested build from one that was only imported."""

import re

import pytest

from support.dashboard_scenes import X86
from support.reports import level_report

PROOF = r'<span class="proof ([\w-]+)">(.*?)</span>'


@pytest.mark.parametrize(
    ("native", "emulated", "look", "words"),
    [
        ("tested", "tested", "both-ways", "tested natively and under emulation"),
        ("tested", "imported", "one-way", "tested natively, imported under emulation"),
        ("imported", "imported", "no-tests", "imported natively and under emulation"),
    ],
)
def test_every_page_and_the_api_have_the_same_words(rig, native, emulated, look, words):
    rig.publish(levels=[level_report(X86[0], native, emulated)], tests_ran=native == "tested")
    for path in ("/", "/builds/1", "/projects/tiny"):
        assert re.findall(PROOF, rig.http.get(path).text) == [(look, words)]
    assert ('class="cell succeeded"' in rig.http.get("/builds/1").text) == (native == "tested")
    assert rig.get({"id": 1})["proof"] == words
