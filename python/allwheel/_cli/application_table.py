"""The answer for a whole application: where its time goes, and what it gained."""

import sys
from collections.abc import Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table

from allwheel._cli.output import plain
from allwheel._driver.protocol import Gain
from allwheel._lockfiles.application import SMALLEST_SHARE, Measured
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._model.speed import speed_verdict

_SMALLEST_SHOWN = 0.005


def print_application(measured: Measured, rebuilds: Sequence[Rebuild]) -> None:
    # Of a name's entries, markers leave one that was built.
    by_name = {
        each.entry.name: each
        for each in sorted(rebuilds, key=lambda each: each.release is not None)
    }
    columns = (
        Column("package", no_wrap=True),
        Column("share", justify="right"),
        Column("gain", no_wrap=True),
    )
    table = Table(
        *columns,
        "in the copy",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        padding=(0, 1, 0, 0),
    )
    for name, share in measured.shares.items():
        if share >= _SMALLEST_SHOWN:
            rebuild = by_name.get(name)
            title, gain = (rebuild.title, rebuild.gain) if rebuild else (name, None)
            table.add_row(plain(title), f"{share:.1%}", _gain(gain), plain(_choice(rebuild)))
    ours = sum(
        measured.shares[each.entry.name]
        for each in rebuilds
        if each.result == "built" and each.gain
    )
    if ours or measured.together:
        table.add_row(
            "ours together", f"{ours:.1%}", _gain(measured.together), _verdict(measured.together)
        )
    click.echo()
    Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200
    ).print(table)
    click.echo(
        "\nShare is the benchmark's CPU time inside the package's own compiled code. Under"
        f" {SMALLEST_SHARE:.0%}, a package stays as published.\nGain is the whole benchmark's speed"
        " with our wheel in place of the published one, with its 90% interval."
    )
    if measured.together:
        click.echo(
            plain(
                f"The last row is from {measured.together.rounds} fresh rounds on {measured.cpu}."
            )
        )
    elif not any(share >= SMALLEST_SHARE for share in measured.shares.values()):
        click.echo(
            "No package's compiled code takes that much, so a rebuild cannot make this benchmark"
            " faster."
        )
    click.echo()


def _choice(rebuild: Rebuild | None) -> str:
    if not rebuild:
        return "published: the file does not list it"
    if rebuild.result == "built":
        return "ours" if rebuild.has_rival else "ours: no wheel is published"
    if rebuild.result == "failed" or rebuild.verdict == "refused":
        return (
            f"published: its rebuild {'was refused' if rebuild.verdict == 'refused' else 'failed'}"
        )
    return f"published: {rebuild.reason}"


def _gain(gain: Gain | None) -> str:
    return f"{gain.ratio:.2f}x ({gain.low:.2f}-{gain.high:.2f})" if gain else "-"


def _verdict(gain: Gain | None) -> str:
    return (
        {"faster": "", "slower": "slower", "same": "no clear difference"}[speed_verdict(gain)]
        if gain
        else ""
    )
