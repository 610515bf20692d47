import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import compiled, declare_precise, document, invoke
from ulpcheck.explain.advice import choices
from ulpcheck.explain.listing import half_arithmetic, listing
from ulpcheck.explain.parts import FAST, PRECISE, flags_for, parts_of

HEADER = """\
// A comment, so that lines are counted.
__device__ float root(float x) { return sqrtf(x); }
__device__ float inverse_root(float x) {
    return 3 / root(x);  // {padding}
}
""".replace("{padding}", "[bold] and long " * 20)


def test_instructions_are_shown_with_the_line_that_they_come_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "ops.cuh").write_text(HEADER)
    (config := tmp_path / "ulpcheck.toml").write_text(
        '[kernels.k]\ninclude = "src/ops.cuh"\nexpr = "inverse_root(x)"\n'
        'ref = "3 / np.sqrt(x)"\nrange = "1:1000"\nmax_distance = 1'
    )
    words = ("explain", "k", "--config", config, *QUICK_OPTIONS, "--backend", "emulator")
    precise, _ = document(*words)["explanations"][0]["modes"]
    lines = {use["instruction"]: (use["file"], use["line"]) for use in precise["instructions"]}
    assert lines == {"sqrt.rn.f32": ("src/ops.cuh", 2), "div.rn.f32": ("src/ops.cuh", 4)}
    text = invoke(*words).stdout
    assert "return 3 / root(x); // [bold]" in " ".join(text.split()) and "- div.rn.f32" in text
    assert "Speed was not measured" in " ".join(text.split())
    assert max(len(line) for line in text.splitlines() if not line.startswith("Try it")) <= 100


@pytest.mark.parametrize(
    ("expr", "dtype", "verdict"),
    [
        ("x * y + x", "f16", "half"),
        ("__hfma(x, y, x)", "bf16", "half"),
        ("hsqrt(x)", "f16", "widened"),
        ("hsin(x)", "bf16", "widened"),
        ("hsqrt(x) * x", "f16", "mixed"),
        ("__habs(x)", "f16", "none"),
        ("x * x", "f32", None),
    ],
)
def test_half_arithmetic_is_told_from_float32_in_disguise(expr, dtype, verdict):
    kernel = declare_precise(expr=expr, dtype=dtype)
    uses = listing(kernel, kernel.builds[0], "sm_90")
    assert half_arithmetic(kernel, uses) == verdict
    assert {use.place.text for use in uses} == {expr}


def test_the_report_says_when_half_arithmetic_is_done_in_float32():
    words = ("--expr", "hsqrt(x)", "--dtype", "f16", "--range", "1:2", "--backend", "emulator")
    text = " ".join(invoke("explain", *words).stdout.split())
    assert "all the arithmetic is done in float32 (sqrt.approx" in text


def test_a_callable_is_audited_though_it_has_no_flags():
    done = invoke("explain", "--python", "numpy:sqrt", "--ref", "np.sqrt(x)", *QUICK_OPTIONS)
    assert done.exit_code == 0 and "Within budget: precise." in done.stdout


def test_a_kernel_must_be_named():
    done = invoke("explain")
    assert done.exit_code == 2 and "Name a kernel" in done.stderr


def test_flags_and_parts_are_inverses():
    assert len(set(choices())) == 32 and choices()[0] == FAST
    for parts in choices():
        assert parts_of([*flags_for(parts), "-DA"]) == parts
    assert flags_for(PRECISE) == ()


@pytest.mark.parametrize(
    "flags",
    ["--ftz=false --use_fast_math", "-use_fast_math -prec-div true", "-fmad=false -ftz=true"],
)
def test_flags_are_read_as_the_compiler_reads_them(flags, tmp_path):
    def code(own):
        (config := tmp_path / "ulpcheck.toml").write_text(f'modes.own.flags = "{own}"')
        return compiled(expr="sqrtf(x) / y + logf(x) * y", mode="own", config=config).ptx

    assert code(flags) == code(" ".join(flags_for(parts_of(flags.split()))))
