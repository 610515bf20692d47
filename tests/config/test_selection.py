from tests.kernels import declare


def test_the_options_of_a_kernel_given_on_the_spot_apply_once(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    given = {"expr": "K * x", "ref": "2 * x", "defines": "K=2", "include": "a.cuh"}
    kernel = declare(**given)
    source = kernel.builds[0].source
    assert source.defines == ("K=2",)
    assert [path.name for path in source.include] == ["a.cuh"]
