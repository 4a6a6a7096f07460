"""From the levels' ordinary wheels to the files of one wheel that holds them all.

`inventory` lines the levels' files up, and `matching` compares them with the published wheel. Then
`assembly` goes round: `baseline` says which binaries must stay ordinary files, `variants` lays the
others out, `forwarders` compiles what stands in their place, and `loading` checks the result.
"""
