"""`allwheel worker`, but a source named scripted-*.tar is not compiled: it gets a made-up wheel.

All else is real.
"""

import io
import random
import tarfile
import tomllib
import zipfile
from importlib.metadata import version

from allwheel._cli.main import main
from allwheel._driver.protocol import Event
from allwheel._errors import CancelledError
from allwheel._model.report import Report
from allwheel._pipeline.job import JobResult, run_job
from allwheel._pipeline.results import file_facts
from allwheel_workers import attempt


def run_scripted_job(job, runner, settings, workdir, output, listen, cancel):
    if not job.source.name.startswith("scripted-"):
        return run_job(job, runner, settings, workdir, output, listen, cancel)
    with tarfile.open(job.source) as archive:
        project = tomllib.load(archive.extractfile("project/pyproject.toml"))["project"]
    for step in range(random.randint(1, 8)):
        listen(Event("log", "compile", text=f"step {step}"))
        cancel.wait(0.2)
    if cancel.is_set():
        raise CancelledError("The job was stopped.")
    stem, python = (
        f"{project['name']}-{project['version']}",
        f"cp{job.target.python.replace('.', '')}",
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        metadata = (
            f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
        )
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        # No two attempts give the same bytes.
        wheel.writestr("data", random.randbytes(200_000))
    path = output / f"{stem}-{job.build_tag}-{python}-{python}-linux_{job.target.arch}.whl"
    path.write_bytes(packed.getvalue())
    report = Report(
        allwheel_version=version("allwheel"),
        name=project["name"],
        version=project["version"],
        python=job.target.python,
        arch=job.target.arch,
        wheel=file_facts(path),
        source=file_facts(job.source),
        runner=runner.name,
        levels=[],
        tests_ran=False,
    )
    (output / "report.json").write_text(report.model_dump_json())
    return JobResult(path, report, output / "report.json")


if __name__ == "__main__":
    attempt.run_job = run_scripted_job
    main()
