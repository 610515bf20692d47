"""The gate and the reports, where a budget uses noise or the key saturate is set."""

from pathlib import Path

NOISY = {"ref": "np.exp(x)", "budget": 'max_noise = 100\nrange = "1:80"'}


def baseline():
    return Path("ulpcheck.baseline").read_text()


def test_growth_in_noise_fails_the_gate(project):
    project.write("expf(x)", **NOISY)
    project.update()
    assert " noise " in baseline()
    assert project.check().code == 0
    assert "max noise" in project.command("run", "--backend", "emulator").output
    project.write("__expf(x)", **NOISY)
    assert project.check().code == 1


def test_a_budget_without_noise_leaves_it_out(project):
    project.write("expf(x)", ref="np.exp(x)")
    project.update()
    assert "rel " in baseline()
    assert "noise" not in baseline()
    assert "noise" not in project.command("run", "--backend", "emulator").output


def test_a_change_of_saturate_needs_a_new_baseline(project):
    project.write("__float2int_rn(x)", 'dtype = "i8,x=f16"', budget="max_distance = 0")
    project.update()
    project.write(
        "__float2int_rn(x)", 'dtype = "i8,x=f16"\nsaturate = false', budget="max_distance = 0"
    )
    assert "saturate is now false" in project.check().text("failure")
    project.update()
    assert project.check().code == 0
