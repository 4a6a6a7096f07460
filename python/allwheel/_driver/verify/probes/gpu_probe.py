"""Prints the names of the GPUs that NVIDIA's driver offers, as JSON. With no driver, it fails."""

import ctypes
import json


def main() -> None:
    driver, names = ctypes.CDLL("libcuda.so.1"), []
    # Each call returns 0 for success.
    count, device, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))):
        for number in range(count.value):
            if not (
                driver.cuDeviceGet(ctypes.byref(device), number)
                or driver.cuDeviceGetName(name, 255, device)
            ):
                names.append(name.value.decode(errors="replace"))
    print(json.dumps(names))


if __name__ == "__main__":
    main()
