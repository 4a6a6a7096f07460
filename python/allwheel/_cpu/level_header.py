"""Writes the level table as the C header that the forwarder includes."""

from allwheel._cpu.levels import LEVELS, Feature, levels_of


def level_header(arch: str) -> str:
    levels = levels_of(arch)
    first_needed: dict[Feature, int] = {}
    for index, level in enumerate(levels):
        for feature in level.features:
            first_needed.setdefault(feature, index)
    names = "".join(f'"{level.name}", ' for level in levels)
    foreign_names = "".join(f'"{level.name}", ' for level in LEVELS if level.arch != arch)
    features = "".join(
        f'  {{"{feature.name}", {index}, {feature.word}, {feature.mask:#x}}},\n'
        for feature, index in first_needed.items()
    )
    return (
        f"enum {{ LEVEL_COUNT = {len(levels)} }};\n"
        f"static const char *const LEVEL_NAMES[] = {{{names}}};\n"
        f"static const char *const FOREIGN_LEVEL_NAMES[] = {{{foreign_names}NULL}};\n"
        f"static const struct feature FEATURES[] = {{\n{features}  {{NULL, 0, 0, 0}}}};\n"
    )
