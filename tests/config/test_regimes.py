import pytest

from tests.kernels import declare


@pytest.mark.parametrize(
    ("ref", "subject"), [("x", "x"), ("x + y", "x or y"), ("x + y + z + w", "an argument")]
)
def test_a_default_regime_does_not_list_many_arguments(ref, subject):
    texts = {regime.name: regime.text for regime in declare(ref=ref).regimes}
    assert texts["subnormal"] == f"{subject} is subnormal"
