"""The time and memory of a scan, as a tree gains files that define no function.

python benchmarks/scan_tree.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOST_CODE = '#include "common.h"\n' + "int add(int a, int b) { return a + b; }\n" * 100
FUNCTION = "__device__ float f{0}(float x) {{ return expf(x * {0}.5f) - 1.f; }}\n"


def measure(files: int, functions: int) -> None:
    with tempfile.TemporaryDirectory() as top:
        for number in range(files):
            folder = Path(top, "src", str(number // 100))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "common.h").write_text("int add(int, int);\n")
            own = FUNCTION.format(number) if number < functions else ""
            (folder / f"{number}.{'cu' if own or number % 2 else 'h'}").write_text(HOST_CODE + own)
        command = [sys.executable, "-m", "ulpcheck", "scan", "src", "--threads", "1"]
        cold = {**os.environ, "ULPCHECK_CACHE_DIR": f"{top}/cache"}
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=top, env=cold, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        assert status == 0
        print(
            f"{files:6,} files, {functions:3} functions: {time.perf_counter() - start:5.1f} s, "
            f"{used.ru_utime + used.ru_stime:5.1f} s of CPU, {used.ru_maxrss >> 10} MiB"
        )


if __name__ == "__main__":
    for files, functions in ((100, 4), (10_000, 4), (10_000, 16)):
        measure(files, functions)
