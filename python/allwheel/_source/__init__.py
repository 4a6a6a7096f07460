"""From a folder or an archive to a project.

`packing` makes a folder an archive, `archive` unpacks one, and `project` reads what is in it, with
the help of `config`. `suites` finds its tests. None of them runs the project's code.
"""
