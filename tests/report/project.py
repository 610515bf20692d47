"""A project whose faults are planted, so that a test knows what each report must say."""

import json

from click.testing import CliRunner

from ulpcheck.cli.main import cli

HEADER = """\
#include "inner.cuh"
// float planted(float x) { is only a comment.
namespace ops {
__device__ float planted(float x);
__device__ float twice(float x) { return planted(x) + planted(x); }

__device__ inline float
planted(float x) {
    if (x >= 16.0f && x < 32.0f) return x * 1.5f;
    if (x <= -0x1p-20f && x > -0x1p-19f) return __int_as_float(0x7fffffff);
    return x;
}
}
"""
INNER = "#pragma once\n\ntemplate <typename T> __device__ T inner(T x) { return x * 1.5f; }\n"

KERNEL = "::error::<img src=x onerror=f()>|`a` *b* &lt;"
MODE = "</b>[c](d)]]>%0A"
REGIME = "<script>f()</script>[red]_e_ \x1b[31m\x00\n"
REASON = "</td><!-- @someone #12 $x$ \u202e\ufffe\x07"

CONFIG = f"""\
samples = 2000
search = 0
mode = "precise"
include = "src/ops.cuh"

[kernels.planted]
expr = "ops::planted(x)"
ref = "x"
max_ulp = 1
regimes.bump.range = "16:32"
regimes.hole.range = "-2e-6:-9e-7"

[kernels.clean]
expr = "x"
ref = "x"
max_ulp = 1

[kernels.inline]
expr = "x * 1.5f"
ref = "x"
range = "1:2"

[kernels.{json.dumps(KERNEL)}]
expr = "inner(x)"
ref = "x"
range = "1:2"
mode = [{json.dumps(MODE)}]
regimes.{json.dumps(REGIME)} = {{ range = "1:2", max_ulp = 7, reason = {json.dumps(REASON)} }}

[modes.{json.dumps(MODE)}]
"""


def write(folder):
    (folder / "src").mkdir()
    (folder / "src/ops.cuh").write_text(HEADER)
    (folder / "src/inner.cuh").write_text(INNER)
    (folder / "ulpcheck.toml").write_text(CONFIG)


def invoke(*words, code=0, env=None, charset="utf-8"):
    result = CliRunner(charset).invoke(cli, list(map(str, words)), env=env, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result
