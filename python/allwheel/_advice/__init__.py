"""Says whether a release is worth building, from its published wheel and its source.

It only reads them: nothing is compiled, and none of their code runs.
"""
