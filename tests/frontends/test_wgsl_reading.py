"""What is read from WGSL with no adapter."""

import numpy as np
import pytest

from tests.kernels import declare
from ulpcheck.errors import UsageError
from ulpcheck.frontends.wgsl.declarations import reached_from, read_declarations
from ulpcheck.frontends.wgsl.meaning import meaning

X = np.array([-2.5, -0.75, 0.5, 1.5, 4.0])


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("round(x)", [-2, -1, 0, 2, 4]),
        ("fract(x)", [0.5, 0.25, 0.5, 0.5, 0]),
        ("select(x, -f32(x), x < 1.0) // why", [2.5, 0.75, -0.5, 1.5, 4]),
        ("clamp(x * 2, -1.0, sign(x) + 1)", [-1, -1, 1, 2, 2]),
        ("step(0.5, x) * mix(2.0, 4.0, x)", [0, 0, 3, 5, 10]),
        ("x * 0 + 0.1h", [float(np.float16(0.1))] * 5),
    ],
)
def test_built_ins_have_their_meaning(expr, expected):
    assert eval(meaning(expr), {"np": np, "x": X}).tolist() == expected


@pytest.mark.parametrize("expr", ["mine(x)", "bitcast<f32>(1u)", "clamp(x)", "fract(" * 99 + "x"])
def test_other_code_has_none(expr):
    assert meaning(expr) is None


def test_an_entry_reaches_only_what_it_names():
    declarations = read_declarations("""
        @group(0) @binding(0) var<storage, read> a: array<f32>;
        @group(0) @binding(0) var<storage> x: array<f32>; // fn hidden() {
        struct S { b: f32 };
        fn twice(x: f32) -> f32 { return 2 * x; }
        @compute @workgroup_size(max(W, 1))
        fn main() { let a = a[0]; let x = a; _ = twice(x); /* S */ }
        override W = 1;
    """)
    reached = reached_from("main", declarations)
    assert [(each.name, each.line) for each in reached] == [
        ("a", 2),
        ("twice", 5),
        ("main", 7),
        ("W", 8),
    ]


def test_the_language_follows_the_suffix_unless_it_is_given():
    def language(**keys):
        return declare(expr="x", **keys).builds[0].source.LANGUAGE

    assert language() == language(include="a.h") == "cuda"
    assert language(include="a.WGSL") == language(include="a.txt", language="wgsl") == "wgsl"
    with pytest.raises(UsageError, match='Did you mean "wgsl"'):
        language(language="wsgl")
