from support.user_machine import allwheel, index, no_qemu, own_settings  # noqa: F401
