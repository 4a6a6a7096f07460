"""Writes and signs a wheel's provenance.

Anyone may come to hold a statement, so it has nothing that only a project's uploaders may see.
"""

import re
from typing import Any

from allwheel._model.options import SPECS, Configuration
from allwheel._model.origin import Origin
from allwheel._model.report import Report
from allwheel._provenance.statement import BUILD_TYPE, Parameters, descriptor
from allwheel._runners.redaction import MASK
from allwheel_service.auth.signing import signing_keys
from allwheel_service.builds.privacy import redactor_of
from allwheel_service.db.models import JobRow, WheelRow
from allwheel_service.farm import Farm

# Any part of a URL can be a credential.
_URL = re.compile(r"(?<=://)\S+")
_NAMED_SECRET = re.compile(
    r"""(?ix)
    (   (?:token|secret|pass|passw(?:or)?d|key|credentials?|auth|authorization) [=:] \s*
        (?:(?:basic|bearer|token) \s+)?
    |   -(?:token|secret|password|key) \s+
    |   -(?:u|user) [\s=]+ (?=\S*:)
    )
    (?:"[^"]*"|'[^']*'|\S)+"""
)
_EXPANSION = r"\$\w+ | \$\{[\w:+/.-]+\} | \$\((?!\s*case\b)[\w /.=-]+\)"
# bashlex, which cibuildwheel reads these with, never returns on some texts.
_ASSIGNMENT = re.compile(
    rf"""(?axs) (?:^|\s) \s* (\w+) =
    (?: [^\s'"\\`$;&|<>()] | \\. | {_EXPANSION} | '[^']*'
    |   "(?:[^"\\`$] | \\. | {_EXPANSION})*+" )*+
    """
)
# What only the worker can know.
_FROM_THE_REPORT = {
    "allwheel_version",
    "runner",
    "image",
    "image_id",
    "compilers",
    "build_requirements",
    "system_packages",
    "levels_pruned",
}


def store_provenance(farm: Farm, job: JobRow, wheel: WheelRow, report: Report) -> str:
    """Signs the statement about a job's wheel. Returns its SHA-256 in the store."""
    from allwheel._provenance.envelope import sign

    private_key = signing_keys(farm.database)[0].private_key
    assert private_key
    statement = _statement(job, wheel, report, farm.settings.public_url)
    with farm.store.receiving([sign(statement, private_key)]) as envelope:
        farm.store.keep(envelope)
    return envelope.sha256


def _statement(job: JobRow, wheel: WheelRow, report: Report, farm_url: str) -> dict[str, Any]:
    build = job.build
    inputs = {
        "source": build.source_sha256,
        "published": report.published and job.reference_sha256,
        "workload": build.workload_sha256,
    }
    configuration = Configuration.from_json(job.options)
    options, recipe = configuration.set_values(), configuration.applied_recipe
    given = build.options | (options if recipe and recipe.origin == "operator" else {})
    environment = configuration.options.environment
    parameters = Parameters(
        python=job.python,
        arch=job.arch,
        levels=job.levels or {},
        build_tag=job.build_tag,
        files={name: sha256 for name, sha256 in inputs.items() if sha256},
        options=_public(options, environment),
        given=_public(given, environment),
        environment=_names_in(environment),
        origin=Origin(**build.origin) if build.origin else None,
    )
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [descriptor(wheel.filename, wheel.sha256)],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": parameters.model_dump(),
                "internalParameters": report.model_dump(mode="json", include=_FROM_THE_REPORT)
                | {"tuning": report.tuning and report.tuning.shipped},
                "resolvedDependencies": [descriptor(*each) for each in parameters.files.items()],
            },
            "runDetails": {
                "builder": {"id": re.sub("//.*@", "//", farm_url) or "urn:allwheel:farm"},
                "metadata": {"invocationId": f"builds/{build.id}"},
            },
        },
    }


def _names_in(environment: str) -> list[str]:
    """The names that shell assignments set.

    A mask stands for the rest, from where only a shell could tell a name from a value.
    """
    names, end = [], 0
    while assignment := _ASSIGNMENT.match(environment, end):
        names.append(assignment[1])
        end = assignment.end()
    return [*names, MASK] if environment[end:].strip() else names


def _public(options: dict[str, Any], environment: str) -> dict[str, Any]:
    """The options, with a mask on all that may be secret."""
    without_environment = redactor_of(environment)

    def public(key: str, value: Any) -> Any:
        if key in ("environment", "workload"):
            return value and MASK
        if isinstance(value, list):
            return [_URL.sub(MASK, each) for each in value]
        if SPECS[key].shape in ("command", "settings"):
            return without_environment(_NAMED_SECRET.sub(rf"\1{MASK}", _URL.sub(MASK, value)))
        return value

    return {key: public(key, value) for key, value in options.items() if key in SPECS}
