from support.user_machine import allwheel, no_qemu  # noqa: F401
