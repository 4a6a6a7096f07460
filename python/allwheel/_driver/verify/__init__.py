"""Installs a wheel in a clean environment and tests it, natively and on emulated CPUs.

`setting_up` has the phases that need the network. `levels.verify` tests a wheel that we built, and
`portability.check` any wheel. Both work through a `wheel.WheelUnderTest`.
"""
