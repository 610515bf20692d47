"""The hardware's limits on a launch. The GPU and the emulator refuse the same launches."""

import math

from ulpcheck.backends.device import Launch, Sizes
from ulpcheck.errors import BackendError

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
# Shared memory for one block. A kernel must ask the driver for more than the default.
DEFAULT_SHARED_BYTES = 48 << 10
H100_SHARED_BYTES = 227 << 10


def _spelled(sizes: Sizes) -> str:
    return " x ".join(map(str, sizes)) if isinstance(sizes, tuple) else str(sizes)


def _within(sizes: tuple[int, ...], limits: tuple[int, ...]) -> bool:
    return len(sizes) == 3 and all(0 < n <= most for n, most in zip(sizes, limits, strict=True))


def check_launch(launch: Launch, entry: str, required_block: tuple[int, ...] = ()) -> None:
    """Refuse a launch that a GPU would. `required_block` is the kernel's `.reqntid`, if any."""
    function = launch.function
    threads = math.prod(launch.block_sizes)
    least = math.prod(required_block)
    needs = ""
    if min(launch.grid_sizes) < 1 or not least <= threads <= function.max_block:
        needs = f"at least one block, of {least} to {function.max_block} threads"
    elif not _within(launch.block_sizes, MAX_BLOCK):
        needs = f"a block of one to three sizes, and at most {_spelled(MAX_BLOCK)}"
    elif not _within(launch.grid_sizes, MAX_GRID):
        needs = f"a grid of one to three sizes, and at most {_spelled(MAX_GRID)}"
    elif required_block and launch.block_sizes != (*required_block, 1, 1)[:3]:
        needs = f"blocks of exactly {_spelled(required_block)} threads"
    if needs:
        raise BackendError(
            f"{entry} cannot run as {_spelled(launch.grid)} blocks of {_spelled(launch.block)} "
            f"threads: it needs {needs}."
        )
    if not 0 <= launch.shared_bytes <= function.max_shared_bytes:
        raise BackendError(
            f"{entry} cannot have {launch.shared_bytes:,} bytes of dynamic shared memory: a block "
            f"has room for 0 to {function.max_shared_bytes:,}. Ask for less, with `shared`."
        )
