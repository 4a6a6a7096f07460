"""Masking a report hides credentials in its free text, and leaves what programs read."""

import pytest

from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings
from allwheel._runners.redaction import Redactor
from support.building import V1
from support.reports import level_report, report_with


@pytest.mark.parametrize("password", ["test", "host", "tiny", "x86_64", "0123"])
def test_a_password_that_is_part_of_a_field_leaves_the_field_alone(password):
    url = f"https://me:{password}@index.example/"

    def report(secret, link):
        return report_with(
            level_report(V1),
            warnings=[f"sent {secret}"],
            options={"levels": [V1], "environment": f"KEY={secret}"},
            build_requirements=["pytest==8", f"a @ {link}"],
        )

    masked = Redactor.of_builder(BuilderSettings(index_url=url)).in_report(report(password, url))
    assert Report.model_validate_json(masked.model_dump_json()) == report(
        "****", "https://****@index.example/"
    )
