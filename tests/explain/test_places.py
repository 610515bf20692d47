"""Compilers write their working folder into PTX, and the cache hands that PTX to other runs."""

import os
from pathlib import Path

import pytest

from tests.toolchain.driving import BOTH, declare_precise
from ulpcheck.explain.listing import listing

ROOT = "__device__ float root(float x) { return sqrtf(x); }"
DIVIDE = "__device__ float f(float x) { return 3 / root(x); }"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path / "cache"))


def enter(folder, monkeypatch):
    """As a shell does: PWD keeps the spelling of a link, and compilers prefer it."""
    folder.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PWD", str(folder))


def project(top, header, monkeypatch, compiler="nvrtc"):
    """A kernel with one line in each of a header, a header outside the project, and `expr`."""
    (top / "project" / header).parent.mkdir(parents=True)
    (top / "root.cuh").write_text(ROOT)
    up = "../" * len(Path(header).parts)
    (top / "project" / header).write_text(f'#include "{up}root.cuh"\n{DIVIDE}')
    enter(top / "project", monkeypatch)
    Path("ulpcheck.toml").write_text(
        f"[kernels.k]\ninclude = {header!r}\nexpr = 'f(x) * x'\ncompiler = {compiler!r}"
    )
    kernel = declare_precise("k", config=top / "project" / "ulpcheck.toml")

    def check():
        uses = listing(kernel, kernel.builds[0], "sm_90")
        assert {
            use.instruction: (use.place.file, use.place.line, use.place.text) for use in uses
        } == {
            "sqrt.rn.f32": (os.path.relpath(top / "root.cuh"), 1, ROOT),
            "div.rn.f32": (os.path.relpath(top / "project" / header), 2, DIVIDE),
            "mul.f32": ("expr", 1, "f(x) * x"),
        }

    return check


@pytest.mark.parametrize("folder", ["elsewhere", "ulpcheck", "é 日本", 'a"b', "a\\b", "link", "/"])
def test_lines_are_found_from_any_folder_and_then_from_another(folder, tmp_path, monkeypatch):
    check = project(tmp_path, "src/ops.cuh", monkeypatch)
    (tmp_path / "link").symlink_to(tmp_path / "project" / "src")
    for name in (folder, "project", "a/b/c"):
        enter(tmp_path / name, monkeypatch)
        check()


def test_each_checkout_that_shares_a_cache_is_shown_its_own_files(tmp_path, monkeypatch):
    for checkout in ("one", "another"):
        project(tmp_path / checkout, "src/ops.cuh", monkeypatch)()


@pytest.mark.parametrize("compiler", BOTH)
@pytest.mark.parametrize("header", ["é/ü.cuh", "ulpcheck/ops.cuh", "cuda_fp_ops.cuh", "src/code"])
def test_a_header_may_have_any_name(header, compiler, tmp_path, monkeypatch):
    project(tmp_path, header, monkeypatch, compiler)()


@pytest.mark.parametrize("compiler", BOTH)
def test_library_code_is_put_down_to_the_line_that_calls_it(compiler):
    expr = "std::pow(x, 2.5f) + __half2float(hsqrt(__float2half(x)))"
    kernel = declare_precise(
        expr=expr, ref="x**2.5 + np.sqrt(x)", code="// Own code.", compiler=compiler
    )
    assert {use.place.text for use in listing(kernel, kernel.builds[0], "sm_90")} == {expr}
