"""The command line. `main` lists the commands, and `farm` has those that run or ask a farm.

Every command's module is imported for `--help` and for shell completion. So a command imports
what is slow (pydantic, rich, the pipeline) inside its function.
"""
