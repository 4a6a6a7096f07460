"""A named level stays whatever its timing, and the report says when that costs speed."""

import pytest

from allwheel._driver.protocol import Gain
from allwheel._model.report import FileFacts
from allwheel._model.verdict import findings_in_fields
from support.building import V1, V2, V3
from support.reports import level_report, report_with

PUBLISHED = {"published": FileFacts(filename="tiny.whl", sha256="", size=1)}


@pytest.mark.parametrize(
    ("v2", "v3", "fields", "expected"),
    [
        (1.5, 2, PUBLISHED, []),
        (0.97, 0.95, PUBLISHED, []),
        (2, 1.5, PUBLISHED, [("slower-level", V3)]),
        (0.5, 2, {}, [("slower-level", V2)]),
        (0.5, 2, PUBLISHED, [("slower-level", V2), ("slower", V2)]),
        (0.5, 2, {**PUBLISHED, "options": {"from-source": True}}, [("slower-level", V2)]),
    ],
)
def test_a_level_counts_as_slower_only_beyond_its_interval(v2, v3, fields, expected):
    higher = [
        level_report(name, gain=Gain(ratio, ratio - 0.02, ratio + 0.02, 5), differs_from_below=True)
        for name, ratio in ((V2, v2), (V3, v3))
    ]
    report = report_with(level_report(V1, gain=Gain(1, 1, 1, 5)), *higher, **fields)
    assert [(each.code, each.subject) for each in findings_in_fields(report)] == expected
