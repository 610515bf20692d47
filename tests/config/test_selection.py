from ulpcheck.config import keys
from ulpcheck.config.file import find_config
from ulpcheck.config.selection import select


def test_the_options_of_a_kernel_given_on_the_spot_apply_once(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    given = {"expr": "K * x", "ref": "2 * x", "defines": "K=2", "include": "a.cuh"}
    (kernel,) = select([], keys.checked(given, keys.KERNEL_KEYS, "The test"), find_config(None))
    source = kernel.builds[0].source
    assert source.defines == ("K=2",)
    assert [path.name for path in source.include] == ["a.cuh"]
