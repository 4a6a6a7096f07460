"""From the levels' wheels to the files of one."""
