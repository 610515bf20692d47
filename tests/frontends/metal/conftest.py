import pytest

import ulpcheck


@pytest.fixture(
    params=[
        "emulator",
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("metal", marks=pytest.mark.metal),
    ]
)
def anywhere(request):
    """The name of each backend that runs Metal: the model on either device, and a Mac's GPU."""
    return request.param


@pytest.fixture
def evaluate(anywhere):
    def results(*args, mode="precise", **keys):
        kernel = ulpcheck.Kernel(language="metal", **keys)
        return ulpcheck.evaluate(kernel, *args, mode=mode, backend=anywhere)

    return results
