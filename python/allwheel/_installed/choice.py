"""The level that a wheel's forwarders take, as in csrc/forwarder/choice.h."""

from collections.abc import Sequence

from allwheel._cpu.levels import Cpu, levels_of


def chosen_level(shipped: Sequence[str], cpu: Cpu, ceiling: str | None) -> str | None:
    """`ceiling` is the value of ALLWHEEL_LEVEL. None if the CPU runs none of them."""
    names = [level.name for level in levels_of(cpu.arch)]
    return level_within(shipped, names, len(cpu.levels) - 1, names.index(ceiling) if ceiling in names else len(names))


def level_within(shipped: Sequence[str], names: Sequence[str], cpu_level: int, ceiling: int) -> str | None:
    """Both limits are places in `names`, an architecture's levels."""
    runnable = [name for name in names[: cpu_level + 1] if name in shipped]
    allowed = [name for name in runnable if names.index(name) <= ceiling] or runnable[:1]
    return allowed[-1] if allowed else None
