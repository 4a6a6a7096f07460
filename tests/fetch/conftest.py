from support.user_machine import allwheel, index, own_settings  # noqa: F401
