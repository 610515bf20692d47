"""What Python and the translated code agree on: addresses, the launch record and faults.

A kernel never sees a host address. Each array and variable is a *region* with a number, and an
address is that number above a 40-bit offset. So a stray access cannot land in a neighbour.
"""

from enum import IntEnum

REGION_SHIFT = 40
OFFSET_MASK = (1 << REGION_SHIFT) - 1

# Region 0 is empty, which catches null pointers. After the variables comes one region for each
# parameter, and then another empty one that stands for every higher number.
LOCAL_REGION = 1
PARAMETER_REGION = 2
SHARED_REGION = 3
FIRST_VARIABLE_REGION = 4
# The spaces whose own addresses are offsets into one region.
WINDOWS = {"local": LOCAL_REGION << REGION_SHIFT, "shared": SHARED_REGION << REGION_SHIFT}


class Field(IntEnum):
    """The 64-bit words of a launch record. The parameters' bytes follow the regions."""

    CODE = 0
    GRID = 1
    BLOCK = 2
    NEXT_BLOCK = 3
    NEXT_THREAD = 4
    FAULT = 5  # a Fault in the low byte, and the PTX line above it
    STEP_LIMIT = 6
    BLOCK_RECORD = 7  # Points to it, in code that runs whole blocks.
    REGIONS = 8


class Region(IntEnum):
    """The words that describe one region."""

    HOST = 0
    READABLE = 1
    WRITABLE = 2


REGION_WORDS = 4


class Fault(IntEnum):
    ACCESS = 1
    TRAP = 2
    ENDLESS = 3
    DEADLOCK = 4
    BARRIER = 5


# How many instructions run between two returns to Python, which is when Ctrl-C is noticed.
SLICE_STEPS = 1 << 24


def step_limit(array_bytes: int) -> int:
    """How many instructions a group of threads may run in loops, given the largest array's size."""
    return (1 << 26) + 512 * array_bytes


def region_count(variables: int, parameters: int) -> int:
    return FIRST_VARIABLE_REGION + variables + parameters + 1
