"""The emulator against bits that GPUs gave. Each data file says which GPU."""

import csv
import json
from pathlib import Path

import pytest

from tests.emulator import cases, digests
from ulpcheck.backends.cuda import Gpu
from ulpcheck.toolchain import nvrtc

HERE = Path(__file__).parent
DIGESTS = list(csv.DictReader((HERE / "h100_digests.csv").read_text().splitlines()[1:]))
CHECKSUMS = json.loads((HERE / "h200_checksums.json").read_text())["kernels"]
INSTRUCTIONS = list(cases.instructions())
CANDIDATES = (*cases.library(), *cases.expressions(500, 0), *cases.expressions(500, 2))
EXPRESSIONS = list({case.name: case for case in CANDIDATES if case.name in CHECKSUMS}.values())


@pytest.fixture
def same_library():
    if nvrtc.version() != "NVRTC 13.0":
        pytest.skip("Another compiler has another math library.")


def check_digest(device, row):
    function = digests.load(device, row["expression"], row["mode"])
    assert f"{digests.binade_digest(device, function, int(row['binade'])):016x}" == row["digest"]
    assert not function.warnings


def label(row):
    return f"{row['expression']} {row['mode']} {row['binade']}"


@pytest.mark.parametrize("row", [row for row in DIGESTS if not row["mode"]], ids=label)
def test_an_approximate_instruction_gives_the_h100s_digest(any_emulator, row):
    check_digest(any_emulator, row)


@pytest.mark.parametrize("row", [row for row in DIGESTS if row["mode"]], ids=label)
def test_a_library_function_gives_the_h100s_digest(emulator, same_library, row):
    check_digest(emulator, row)


def differing_rows(device, case, count):
    results, warnings = case.run(device, case.compile("sm_90"), count)
    assert not warnings
    # Which of several float64 NaNs comes out depends on how the assembler orders the operands.
    loose = "f64" in case.arguments or not case.is_ptx
    return [
        row
        for row, bits, due in zip(case.rows, results, CHECKSUMS[case.name], strict=True)
        if cases.checksum(case.one_nan(bits) if loose else bits) != due.split()[not loose]
    ]


@pytest.mark.parametrize("case", INSTRUCTIONS, ids=lambda case: case.name)
def test_every_form_of_an_instruction_gives_the_gpus_bits(emulator, case):
    assert differing_rows(emulator, case, 1 << 13) == []


@pytest.mark.parametrize("case", EXPRESSIONS, ids=lambda case: case.name)
def test_an_expression_gives_the_gpus_bits(emulator, same_library, case):
    assert differing_rows(emulator, case, 1 << 17) == []


def test_every_recorded_kernel_is_still_run():
    assert {case.name for case in (*INSTRUCTIONS, *EXPRESSIONS)} == set(CHECKSUMS)


@pytest.mark.gpu
@pytest.mark.parametrize("case", list(cases.expressions(8, 1)), ids=lambda case: case.name)
def test_the_emulator_agrees_with_this_gpu(emulator, case):
    gpu = Gpu()
    if gpu.arch != "sm_90":
        pytest.skip("The emulator models sm_90.")
    module = case.compile(gpu.arch)
    ours, theirs = (
        case.one_nan(case.run(device, module, 1 << 17)[0]) for device in (emulator, gpu)
    )
    assert (ours == theirs).all()
