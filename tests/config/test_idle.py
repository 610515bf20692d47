import pytest

from tests.kernels import declare, declare_all


def warnings(**keys):
    return declare(**{"expr": "expf(x)", "mode": "precise"} | keys).builds[0].warnings


def core(**keys):
    return {"core": {"range": "0:1", **keys}}


@pytest.mark.parametrize(
    ("keys", "idle", "looser"),
    [
        ({"max_ulp": 4, "regimes": core(max_distance=0)}, "max_distance = 0", "max_ulp = 4"),
        ({"max_distance": 2, "regimes": core(max_ulp=0.5)}, "max_ulp = 0.5", "max_distance = 2"),
        ({"max_abs": 4, "regimes": {"tiny": {"max_abs": 1}}}, 'regime "tiny"', "max_abs = 4"),
        ({"max_ulp": 4, "max_rel": 1e-7}, "max_rel = 1e-07 of the kernel", "max_ulp = 4"),
        ({"spec": "cuda", "regimes": core(max_distance=1)}, "= 1 of", "spec's max_distance = 2"),
    ],
)
def test_a_bound_that_a_looser_one_overrides_is_named_with_it(keys, idle, looser):
    (warning,) = warnings(**keys)
    before, after = warning.split("has no effect")
    assert idle in before and looser in after


@pytest.mark.parametrize(
    "keys",
    [
        {"max_ulp": 1, "regimes": core(max_ulp=4)},
        {"max_ulp": 4, "regimes": core(max_abs=1e-9)},
        {"max_ulp": {"fast": 8}, "regimes": core(max_ulp=0.5)},
        # WGSL bounds sine only up to pi, so the kernel's bound holds beyond that.
        {"expr": "sinf(x)", "spec": "wgsl", "max_abs": 1e-6},
    ],
)
def test_a_bound_that_matters_somewhere_has_no_warning(keys):
    assert warnings(**keys) == ()


def test_a_key_for_another_kind_of_kernel_is_warned_of(tmp_path):
    path = tmp_path / "ulpcheck.toml"
    path.write_text(
        'modes.tuned.env = { A = "1" }\n'
        'kernels.a = { expr = "x", mode = "tuned", arrays = "torch" }\n'
        'kernels.b = { python = "numpy:exp", ref = "np.exp(x)", mode = "tuned", block = 64 }'
    )
    compiled, python = (k.builds[0].warnings for k in declare_all(config=path))
    named = [text.split(" has no effect")[0] for text in (*compiled, *python)]
    assert named == ["The key arrays", 'The env of mode "tuned"', "The key block"]
