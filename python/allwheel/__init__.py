"""Build one tested wheel that holds every CPU level. The public names are those in `__all__`."""

__all__: list[str] = []
