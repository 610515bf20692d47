"""Compares the emulator's code for this x86-64 processor with its code for older ones.

It needs no GPU. LLVM picks other instructions for each, so a fault in its choice shows as a
difference. It exits 1 if there is one.
"""

import argparse
import sys

from tests.emulator import cases
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.native import this_host


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", default="selections,programs,expressions")
    parser.add_argument("--count", type=int, default=100, help="kernels in each suite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpus", default="haswell,x86-64")
    options = parser.parse_args()
    others = {
        cpu: Emulator(host=Host(this_host().triple, cpu, "")) for cpu in options.cpus.split(",")
    }
    failed = False
    for suite in options.suites.split(","):
        compared = different = 0
        for case in getattr(cases, suite)(options.count, options.seed):
            for cpu, row in cases.differences(case, Emulator(), others):
                print(f"DIFFERENT on {cpu}: {row} [{case.arguments[0]}]", *case.flags, flush=True)
                different += 1
            compared += len(case.rows) * len(others)
        print(f"{suite}: {different} of {compared} differ", flush=True)
        failed |= bool(different)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
