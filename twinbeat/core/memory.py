"""Giving freed memory back, which glibc otherwise keeps for as long as the process lives."""

import ctypes


def release_free_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
