"""Times builds of one workload, which take turns at each step so that all meet the same noise."""

import os
import random
import statistics
import subprocess
import sys
from contextlib import ExitStack

from benchmarks.speed.wheels import WORKLOADS


def seconds_of(name, candidates, rounds=15, mode="time"):
    """Each candidate's seconds for the workload. A candidate is a label's Python and ceiling."""
    order = random.Random(0)
    by_step = zip(*(_one_round(name, mode, candidates, order) for _ in range(rounds)), strict=True)
    steps = list(map(_typical, by_step))
    return {label: sum(step[label] for step in steps) for label in candidates}


def _typical(turns):
    """One step's seconds over all rounds, with the machine's pace in each turn divided out."""
    paces = [statistics.geometric_mean(turn.values()) for turn in turns]
    shares = {
        label: [turn[label] / pace for turn, pace in zip(turns, paces, strict=True)]
        for label in turns[0]
    }
    return {label: statistics.median(each) * min(paces) for label, each in shares.items()}


def _one_round(name, mode, candidates, order):
    """Each round has new processes, since where a process's memory lies changes its speed."""
    with ExitStack() as stack:
        processes = {
            label: stack.enter_context(_start(name, mode, *each))
            for label, each in candidates.items()
        }
        for process in processes.values():
            process.stdout.readline()
        turns = []
        while all((turn := _take_turn(processes, order)).values()):
            turns.append({label: float(line) for label, line in turn.items()})
    if failed := [label for label, process in processes.items() if process.returncode]:
        sys.exit(f"The workload of {name} failed for {', '.join(failed)}.")
    return turns


def _start(name, mode, python, ceiling):
    variables = {**os.environ, "ALLWHEEL_LEVEL": ceiling}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    return subprocess.Popen([python, WORKLOADS, name, mode], env=variables, **pipes)


def _take_turn(processes, order):
    lines = {}
    for label in order.sample(list(processes), len(processes)):
        processes[label].stdin.write(b"\n")
        lines[label] = processes[label].stdout.readline()
    return lines
