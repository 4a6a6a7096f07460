"""Runs commands of the test environment on an old CPU, under QEMU.

`emulator` is the way in. `cpuinfo` and `watch` run inside the emulator, and import nothing of ours.
"""
