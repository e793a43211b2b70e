import threading

import picklefix


def test_the_stack_is_one_that_windows_accepts(monkeypatch):
    sizes, stack_size = [], threading.stack_size
    monkeypatch.setattr(
        threading, "stack_size", lambda size: sizes.append(size) or stack_size(size)
    )
    picklefix.check_source("x = 1\n")
    assert 0 < max(sizes) < 0x10000000  # THREAD_MAX_STACKSIZE in CPython's thread_nt.h
