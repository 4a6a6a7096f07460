"""The build step of action.yml: runs a release or a build, and writes its outputs and summary."""

import io
import json
import os
import shlex
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

from allwheel._cli.output import plain, say, show
from allwheel._cli.progress import print_summary
from allwheel._driver.protocol import KEEP_PUBLISHED
from allwheel._errors import InputError
from allwheel._model.report import Report
from allwheel._model.verdict import verdict_sentence


def main() -> int:
    inputs = os.environ
    try:
        # shlex would keep the line break after a backslash, which a shell drops.
        flags = shlex.split(inputs["INPUT_OPTIONS"].replace("\\\n", ""))
    except ValueError as error:
        say(f"Error: cannot split the input 'options' into words ({error}). Check its quotes.")
        return InputError.exit_status
    flags += [f"--python={version}" for version in inputs["INPUT_PYTHON"].replace(",", " ").split()]
    source, package = inputs["INPUT_SOURCE"], inputs["INPUT_PACKAGE"] or inputs["INPUT_PACKAGE_DIR"]
    # Inputs that choose the wheels themselves ask for those alone.
    is_build = source or any(flag.startswith(("--python", "--archs")) for flag in flags)
    if Path(package).is_file():
        source, package = package, "."
    # To cibuildwheel, a folder is the package, and the working directory is the project.
    package_dir = os.path.relpath(package or ".")
    values = {
        "package-dir": "" if package_dir == "." else Path(package_dir).as_posix(),
        "config-file": inputs["INPUT_CONFIG_FILE"],
        "only": inputs["INPUT_ONLY"],
        "output": inputs["INPUT_OUTPUT"] or inputs["INPUT_OUTPUT_DIR"],
        "runner": inputs["INPUT_RUNNER"],
    }
    flags += [f"--{name}={value}" for name, value in values.items() if value]
    verb = ["build"] if is_build else ["release", "--add"]
    command = [sys.executable, "-I", "-m", "allwheel", *verb, *flags, "--json", "--", source or "."]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    result = json.loads(done.stdout or "{}")
    if done.returncode:
        if failure := result.get("failure"):
            is_kept = failure["code"] == KEEP_PUBLISHED
            heading = "Kept as published." if is_kept else "The build failed."
            _add_to_summary(heading, plain(failure["cause"]))
        return done.returncode

    for report in map(Report.model_validate, result["reports"]):
        with redirect_stdout(io.StringIO()) as summary:
            print_summary(report)
        show(summary.getvalue())  # Wrapping a cell may have begun a line with a command.
        _add_to_summary(verdict_sentence(report), summary.getvalue())
    _append("GITHUB_OUTPUT", f"wheels={json.dumps(result['wheels'])}")
    return 0


def _add_to_summary(heading: str, text: str) -> None:
    # Indented, it is a code block, whatever a project's findings hold.
    _append("GITHUB_STEP_SUMMARY", f"**{heading}**\n\n{textwrap.indent(text, '    ')}\n")


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        print(text, file=file)


if __name__ == "__main__":
    sys.exit(main())
