import pytest

from ulpcheck.backends import choose
from ulpcheck.backends.choose import host_device, open_backend
from ulpcheck.errors import UsageError
from ulpcheck.toolchain import nvrtc


def test_there_is_one_device_for_each_backend_and_architecture(backend):
    device = open_backend(backend).device
    arch = device.arch
    variant = open_backend(backend, arch + "a").device
    assert (device.arch, variant.arch) == (arch, arch + "a")
    assert open_backend(backend).device is device
    assert open_backend(backend, arch.removeprefix("sm_")).device is device


# NVRTC 12 dropped sm_35, and 13 dropped the V100's sm_70. No release has sm_990.
@pytest.mark.parametrize("arch", ["sm_35", "sm_70", "sm_990"])
def test_auto_takes_the_emulator_for_a_gpu_that_nvrtc_cannot_compile_for(monkeypatch, arch):
    if arch == "sm_70" and nvrtc.version().startswith("NVRTC 12"):
        pytest.skip("This NVRTC still compiles for a V100.")
    monkeypatch.setattr(choose, "find_gpu", lambda: ("A GPU", arch))
    chosen = open_backend("auto")
    assert (chosen.device.backend, chosen.device.arch) == ("emulator", "sm_90")
    assert chosen.note.endswith(f"for the GPU, which is {arch}, so the emulator ran it.")
    with pytest.raises(UsageError, match=f"{arch}.*--backend emulator"):
        open_backend("cuda")


def test_callables_are_judged_on_the_same_emulator():
    assert host_device() is open_backend("emulator").device
