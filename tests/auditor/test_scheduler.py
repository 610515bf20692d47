"""Ctrl-C ends the work of a scheduler's threads."""

import signal
import threading
import time

import pytest

from ulpcheck.auditor.sweep.scheduler import Scheduler


def test_ctrl_c_is_raised_though_it_did_not_wake_the_waiting_thread():
    released, finished = threading.Event(), []

    def work(item):
        if item:
            time.sleep(0.05)  # The caller is waiting by now.
            signal.raise_signal(signal.SIGINT)  # It goes to this thread alone.
        released.wait(10)
        finished.append(item)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Scheduler(2).map(work, [0, 1])
        assert not finished
    finally:
        released.set()
        signal.signal(signal.SIGINT, before)
