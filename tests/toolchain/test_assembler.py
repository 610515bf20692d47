"""The assembler's options and its target."""

import re
from dataclasses import replace

import pytest

from tests.toolchain.driving import compiled, declare_precise, needs_nvcc, runner
from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.toolchain import nvcc, nvrtc
from ulpcheck.toolchain.assembled import identity

SOURCE = 'extern "C" __global__ void k(float* x) { x[0] = x[0] * x[1] - x[2]; }'
EVERYTHING = (
    "-G --fmad=false --maxrregcount=32 -w --split-compile=2 -rdc=true -Xptxas=-O0 -Xptxas=-v "
    "-Xptxas=--def-load-cache=cg -Xptxas=-warn-spills -Xptxas=--register-usage-level=4"
)


def noted(module):
    """CUDA 13's own record of the options, less those with no effect. Old baselines hash this."""
    notes = [note.decode() for note in module.cubin.split(b"\0") if b"-arch sm_" in note]
    if not notes or "release 12" in module.ptx:
        pytest.skip("Only a cubin of CUDA 13 has a note of its options.")
    idle = r"(?<!\S)(-arch \S+|-m 64|-O 3|-w|-v|-lineinfo|-warn-\S+)(?!\S)"
    return " ".join(re.sub(idle, "", notes[0]).split())


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-fmad false --use_fast_math",
        "--fmad=false --fmad=true",
        "-Xptxas=-fmad=true --fmad=false",
        "--ptxas-options=--fmad=false -Xptxas -O3",
        "-Xptxas --opt-level -Xptxas 2 -maxrregcount 40",
        "-G --dopt=on",
        "--Ofast-compile=min --device-stack-protector=true",
        EVERYTHING,
    ],
)
def test_options_from_nvrtcs_flags_are_those_that_the_assembler_got(flags):
    module = nvrtc.compile_source(SOURCE, flags.split(), "sm_90")
    assert module.assembler_options == noted(module)


@needs_nvcc
@pytest.mark.parametrize(("flags", "added"), [("", ""), (EVERYTHING, ""), ("", "-Xptxas -O2,-w")])
def test_options_from_nvccs_flags_are_those_that_the_assembler_got(
    flags, added, tmp_path, monkeypatch
):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", added)
    module = nvcc.compile_source(SOURCE, flags.split(), "sm_90", [], tmp_path)
    assert module.assembler_options == noted(module)


def test_no_fmad_holds_for_a_cubin_with_no_note():
    kernel = declare_precise(expr="__hsub(__hmul(x, x), 1)", dtype="f16", ref="x * x - 1")
    (build,) = kernel.builds
    apart = replace(build, mode=replace(build.mode, flags=("--fmad=false",)))
    x = kernel.dtype.round([1 + 2**-6] * 32)
    emulator, identities = Emulator("sm_90"), set()
    for each, expected in ((build, 2**-5 + 2**-12), (apart, 2**-5)):
        module = replace(compile_kernel(kernel, each, "sm_90"), cubin=b"")
        identities.add(identity(module))
        out = emulator.zeros(32, x.dtype)
        emulator.run([Launch(emulator.load(module, module.entry), 1, 32, (x, out))])
        assert out[0] == kernel.dtype.round([expected])[0]
    assert len(identities) == 2


@pytest.mark.parametrize(
    ("target", "warned"),
    [("sm_80", False), ("sm_90a", False), ("sm_100", True), ("sm_100a", True), ("sm_120f", True)],
)
def test_ptx_that_an_h100_cannot_run_is_warned_of(target, warned, tmp_path):
    text = compiled(expr="x + x").ptx.replace(".target sm_90", f".target {target}")
    (path := tmp_path / "kernel.ptx").write_text(text)
    warnings = runner(ptx=str(path), ref="x + x").warnings
    assert bool(warnings) == warned
    assert all("may differ from the hardware" in each and target in each for each in warnings)
