"""What only a project's uploaders may see of a build.

That is its `environment`, which can hold secrets, and its output.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from allwheel._model.report import Report
from allwheel._runners.redaction import MASK, Redactor
from allwheel_service.db.models import BuildRow

_WORD = re.compile(r"""[^\s'"]+""")
_NAME = re.compile(r"^\w+=")
_WITHHELD = (
    "The details can quote the build's output, so they need a token with the project's upload role."
)


def has_private_output(build: BuildRow) -> bool:
    """Whether a job could print something private: a workload, or the build's variables.

    Variables that the source sets are as open as the source.
    """
    if build.workload_sha256 or build.options.get("environment"):
        return True
    return any(
        job.options.get("environment")
        and (job.options.get("applied-recipe") or {}).get("origin") == "operator"
        for job in build.jobs
    )


def has_environment(build: BuildRow) -> bool:
    return any(job.options.get("environment") for job in build.jobs)


def masked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options without `environment`.

    Its names go too, since only a shell can tell where a value ends.
    """
    return {
        key: MASK if key == "environment" and value else value for key, value in options.items()
    }


def redactor_of(environment: str) -> Redactor:
    """Masks each word of the option's values."""
    return Redactor(_NAME.sub("", word) for word in _WORD.findall(environment))


def masked_report(report: Report, build: BuildRow) -> Report:
    """The report without the environment's values, and without what can quote private output."""
    if report.findings and has_private_output(build):
        findings = [replace(each, message=_WITHHELD) for each in report.findings]
        report = report.model_copy(
            update={"findings": findings, "warnings": [_WITHHELD] * len(report.warnings)}
        )
    if not (environment := report.options.get("environment")):
        return report
    quoting = redactor_of(environment).in_report(report)
    return quoting.model_copy(update={"options": masked_options(report.options)})
