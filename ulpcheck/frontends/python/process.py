"""Runs a callable in a process of its own, since a library reads its environment only once.

The two sides exchange pickles through the child's standard input and output. A process pool
would not do: multiprocessing cannot set the environment before Python starts, and loky copies
each array more often and does not give a crash's exit code.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from ulpcheck.backends.device import DeviceArray
from ulpcheck.errors import BackendError, UlpcheckError, UsageError
from ulpcheck.frontends.python.call import CallSetup, Site
from ulpcheck.frontends.python.noticed import Noticed
from ulpcheck.frontends.python.opening import open_caller

_START = "import sys; sys.path[:] = sys.argv[1:]; from {} import serve; serve()"
_PIPE_BYTES = 1 << 20

# JAX takes three quarters of a GPU's memory, which two processes cannot both do.
_DEFAULTS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def _send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:
        pass  # Leaving closes the pipes, and waits.


class Child:
    """A callable in another process, which ends when this is dropped or this process ends."""

    def __init__(self, setup: CallSetup, env: Mapping[str, str]) -> None:
        self._name = str(setup.python)
        self._lock = threading.Lock()
        try:
            request = pickle.dumps(setup)
        except Exception as error:  # Pickling fails in many ways.
            raise _not_importable(self._name) from error
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START.format(__name__), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**_DEFAULTS, **os.environ, **env},
                pipesize=_PIPE_BYTES,
            )
        except ValueError as error:
            raise UsageError(f"The mode's env cannot be set: {error}.") from None
        except OSError as error:
            raise BackendError(f"No process could be started for {self._name}: {error}.") from None
        self._stop = weakref.finalize(self, _stop, self._process)
        try:
            self.site: Site = self._ask((self._name, request))
        except BaseException:
            self._stop()
            raise

    def _ask(self, message: object) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        with self._lock:
            try:
                _send(process.stdin, message)
                answer = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                code = process.returncode or 0
                how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
                raise BackendError(
                    f"The process that ran {self._name} ended without an answer ({how})."
                ) from None
        if isinstance(answer, UlpcheckError):
            raise answer
        return answer

    def __call__(self, args: Sequence[DeviceArray], out: DeviceArray) -> Noticed:
        if isinstance(out, np.ndarray):
            out[...], noticed = self._ask((args, out.shape))
        else:
            bits, noticed = self._ask(([array.get() for array in args], out.shape))
            out.set(bits)
        assert isinstance(noticed, Noticed)
        return noticed


def _not_importable(name: str) -> UsageError:
    return UsageError(
        f"A mode with env runs {name} in another process, which cannot import it. "
        'Define it at the top level of a module, and give it as "module:callable".'
    )


def _listen(stream: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """Queue the requests. The pipe closes however the parent ends, and that ends this process."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


def serve() -> None:
    """The child's main loop. The first request opens the callable, and each later one calls it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The pipes move out of the callable's way, and what it prints goes to standard error.
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    caller = None
    while True:
        request = requests.get()
        answer: object
        try:
            if caller:
                args, shape = request
                out = np.empty(shape, caller.setup.result.unsigned)
                answer = out, caller(args, out)
            else:
                caller, answer = open_caller(_setup(*request))
        except UlpcheckError as error:
            answer = error
        _send(answers, answer)


def _setup(name: str, pickled: bytes) -> CallSetup:
    try:
        setup: CallSetup = pickle.loads(pickled)
    except Exception as error:  # A callable object's module is imported here.
        raise _not_importable(name) from error
    return setup
