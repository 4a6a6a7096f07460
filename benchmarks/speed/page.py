"""Formats the measured figures, and writes the main ones into the manual."""

import re
from pathlib import Path
from statistics import geometric_mean

PAGE = Path(__file__).parents[2] / "docs/measurements.md"


def table(head, rows):
    first, *rest = (f"| {' | '.join(map(str, row))} |" for row in [head, *rows])
    return "\n".join([first, "|---" * len(head) + "|", *rest])


def select(head, rows, names):
    """The table of only these columns."""
    return table(names, [[row[head.index(name)] for name in names] for row in rows])


def replace_section(name, text):
    pattern = f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)"
    updated, count = re.subn(pattern, lambda at: f"{at[1]}{text}\n{at[2]}", PAGE.read_text())
    assert count == 1, f"{PAGE} must have one section named {name}"
    PAGE.write_text(updated)


def _against(projects, ours, reference):
    """Our speed as a multiple of the reference's, for each project that has both."""
    seconds = [each["seconds"] for each in projects.values()]
    return [each[reference] / each[ours] for each in seconds if reference in each]


def _short(level):
    return level.removeprefix("x86_64_")


def summary(results):
    projects, made, large, small = (
        results[key] for key in ("projects", "many files", "300 MB", "30 MB")
    )
    native, pgo = _against(projects, "default", "native"), _against(projects, "pgo", "native")
    best = [
        min(map(each["seconds"].get, each["levels"])) / each["seconds"]["timed"]
        for each in projects.values()
    ]
    mean = {
        key: geometric_mean(each[key] for each in projects.values())
        for key in ("cold", "container", "size")
    }
    rows = [
        ("Speed, defaults", "`-march=native`, mean", geometric_mean(native)),
        ("Speed, defaults", "`-march=native`, worst project", min(native)),
        ("Speed, `benchmark-command`", "the fastest level, worst project", min(best)),
        ("Speed, `pgo`", "`-march=native`, mean", geometric_mean(pgo)),
        (
            "Speed, `benchmark-command`",
            "the published wheel, worst",
            min(_against(projects, "timed", "published")),
        ),
        ("Import, milliseconds more", "a plain wheel", results["import"]),
        ("Cold build, host", "`pip wheel`, mean", mean["cold"]),
        ("Cold build, container", "cibuildwheel, mean", mean["container"]),
        ("Cold build, 40 files", "`pip wheel` times the levels", made["cold"]),
        ("Rebuild, one of 40 files changed", "the cold build", made["changed"]),
        ("Wheel size", "`pip wheel`, mean", mean["size"]),
        ("Assembling 300 MB, time", "30 MB", large["seconds"] / small["seconds"]),
        ("Assembling 300 MB, memory in MB", "", large["memory"]),
    ]
    return table(
        ["What", "Against", "Measured"],
        [(what, against, f"{value:.3g}") for what, against, value in rows],
    )


def speeds(projects):
    levels = next(iter(projects.values()))["levels"]
    columns = {
        **{level: _short(level) for level in levels[1:]},
        "native": "native",
        "published": "published",
    }
    columns |= {"timed": "`benchmark-command`", "pgo": "`pgo`"}
    rows = [
        [
            name,
            *(
                (
                    f"{each['seconds'][levels[0]] / each['seconds'][key]:.2f}"
                    if key in each["seconds"]
                    else "none"
                )
                for key in columns
            ),
            ", ".join(map(_short, each["kept"])),
        ]
        for name, each in projects.items()
    ]
    return ["Speed, v1 = 1", *columns.values(), "Levels kept by timing"], rows


def costs(projects):
    columns = {
        "plain seconds": "`pip wheel`, seconds",
        "cold": "Cold, host",
        "container": "Cold, container",
        "size": "Size",
        "size, stripped": "Size, against a stripped wheel",
    }
    return table(
        ["Project", *columns.values()],
        [[name, *(f"{each[key]:.2f}" for key in columns)] for name, each in projects.items()],
    )


def figures(results):
    parts = [
        f"Measured on {results['machine']}.",
        summary(results),
        table(*speeds(results["projects"])),
        costs(results["projects"]),
    ]
    return "\n\n".join(parts)


def for_the_manual(results):
    head, rows = speeds(results["projects"])
    shown = [name for name in head[:-1] if name != "`benchmark-command`"]
    sizes = [each["size, stripped"] for each in results["projects"].values()]
    cost = (
        f"An import takes {results['import']:.2f} ms longer. A wheel with five levels is"
        f" {min(sizes):.1f} to {max(sizes):.1f} times the size of a stripped plain wheel."
    )
    return "\n\n".join([f"Measured on {results['machine']}.", select(head, rows, shown), cost])
