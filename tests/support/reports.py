"""Reports of builds that never ran."""

from allwheel._driver.protocol import Run
from allwheel._model.report import FileFacts, LevelReport, Report


def level_report(name, native="tested", emulated="tested", **fields):
    proof = (
        "not run"
        if native == "not run"
        else "emulated"
        if emulated in ("tested", "imported")
        else "native"
    )
    return LevelReport(name=name, proof=proof, native=Run(native), emulated=Run(emulated), **fields)


def report_with(*levels, **fields):
    file = FileFacts(
        filename="tiny-1.0-cp311-cp311-linux_x86_64.whl", sha256="0123" * 16, size=1000
    )
    usual = {
        "allwheel_version": "1",
        "name": "tiny",
        "version": "1.0",
        "python": "3.11",
        "arch": "x86_64",
    }
    usual |= {"wheel": file, "source": file, "runner": "host"}
    usual["tests_ran"] = any(level.native.outcome == "tested" for level in levels)
    return Report(levels=list(levels), **usual | fields)
