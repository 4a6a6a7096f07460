"""The level that a wheel's forwarders take, as in csrc/forwarder/choice.h."""

from collections.abc import Sequence

from allwheel._cpu.levels import Cpu, levels_of


def chosen_level(shipped: Sequence[str], cpu: Cpu, ceiling: str | None) -> str | None:
    """`ceiling` is the value of ALLWHEEL_LEVEL. None if the CPU runs none of them."""
    names = [level.name for level in levels_of(cpu.arch)]
    highest = names.index(ceiling) if ceiling in names else len(names)
    runnable = [name for name in names[: len(cpu.levels)] if name in shipped]
    allowed = [name for name in runnable if names.index(name) <= highest] or runnable[:1]
    return allowed[-1] if allowed else None
