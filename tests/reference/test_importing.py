"""The code that is audited must be the project's own, as it is now, or else be refused."""

import importlib
import os
import sys

import pytest

from ulpcheck import Kernel, audit
from ulpcheck.errors import UsageError
from ulpcheck.reference.importing import import_callable

# For each way to name a callable: the file that holds the constant, and the others.
SHARED = {
    "own_package.m:f": ("own_package/m.py", {"own_package/__init__.py": ""}),
    "own_package:f": ("own_package/m.py", {"own_package/__init__.py": "from .m import f"}),
    "near.py:f": ("own_helper.py", {"near.py": "from own_helper import f"}),
    "far.py:f": (
        "own_helper.py",
        {"far.py": "from own_step import f", "own_step.py": "from own_helper import f"},
    ),
    "late.py:f": ("own_helper.py", {"late.py": "def f():\n import own_helper as h\n return h.f()"}),
    "own_space.m:f": ("own_space/m.py", {}),
    "spaced.py:f": ("own_space/m.py", {"spaced.py": "from own_space import m\nf = m.f"}),
}
FILES = {"k.py:f": ("k.py", {}), "k:f": ("k.py", {})}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def put(folder, files):
    """All have one time, so Python's bytecode cannot tell versions of one size apart."""
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)
        os.utime(folder / file, (1e9, 1e9))
    return folder


def write(folder, name, value):
    holder, others = (SHARED | FILES)[name]
    return put(folder, {holder: f"f = lambda: {value}", **others})


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_its_own_projects_and_an_edit_takes_effect(name, tmp_path):
    for project, value in (("a", 1), ("b", 2), ("a", 3), ("a", 4)):
        assert import_callable(name, write(tmp_path / project, name, value))() == value
    assert import_callable(name, tmp_path / "a") == import_callable(name, tmp_path / "a")


@pytest.mark.parametrize("name", SHARED)
def test_another_projects_module_of_the_same_name_is_refused(name, tmp_path):
    first = import_callable(name, write(tmp_path / "a", name, 1))
    assert first() == 1
    with pytest.raises(UsageError, match=r"Python takes .*/a/own_.*project's .*/b/own_"):
        import_callable(name, write(tmp_path / "b", name, 2))
    assert first() == 1


@pytest.mark.parametrize("name", SHARED)
def test_an_installed_copy_serves_only_while_it_is_the_same(name, tmp_path):
    sys.path.insert(0, str(write(tmp_path / "site-packages", name, 1)))
    assert import_callable(name, write(tmp_path / "project", name, 1))() == 1
    with pytest.raises(UsageError, match=r"Python takes .*site-packages"):
        import_callable(name, write(tmp_path / "project", name, 2))


@pytest.mark.parametrize("name", SHARED)
def test_a_module_that_was_edited_after_its_import_is_refused(name, tmp_path):
    assert import_callable(name, write(tmp_path, name, 1))() == 1
    for _ in range(2):
        with pytest.raises(UsageError, match="edited after Python imported it"):
            import_callable(name, write(tmp_path, name, 2))


def test_an_edit_elsewhere_on_the_path_is_seen_and_a_reload_mends_it(tmp_path):
    name = "own_package.m:f"
    sys.path.insert(0, str(write(tmp_path / "src", name, 1)))
    assert import_callable(name, tmp_path)() == 1
    write(tmp_path / "src", name, 22)
    with pytest.raises(UsageError, match=r"Reload own_package\.m"):
        import_callable(name, tmp_path)
    importlib.reload(sys.modules["own_package.m"])
    assert import_callable(name, tmp_path)() == 22


@pytest.mark.parametrize("key", ["python", "ref"])
def test_a_stale_copy_is_seen_when_only_a_call_imports_it(key, tmp_path):
    files = {
        "k.py": "def f(x):\n from own_package.m import g\n return g(x)",
        "own_package/__init__.py": "",
    }
    sys.path.insert(0, str(tmp_path / "site-packages"))
    put(tmp_path / "site-packages", files | {"own_package/m.py": "g = lambda x: x"})
    put(tmp_path / "project", files | {"own_package/m.py": "g = lambda x: 2 * x"})
    keys = {"python": "numpy:positive", "ref": "x", key: f"{tmp_path}/project/k.py:f"}
    with pytest.raises(UsageError, match=r'For "own_package.m" Python takes'):
        audit(Kernel(**keys), mode="precise", samples=200, search=0)


def test_a_package_and_a_module_of_one_name_are_told_apart(tmp_path):
    import_callable("near.py:f", write(tmp_path / "a", "near.py:f", 1))
    files = {"near.py": "from own_helper import f", "own_helper/__init__.py": "f = lambda: 2"}
    with pytest.raises(UsageError, match="Python takes"):
        import_callable("near.py:f", put(tmp_path / "b", files))


@pytest.mark.parametrize(
    ("name", "others"),
    [("numpy.py", []), ("k.py", ["math.py"]), ("k.py", ["numpy.py", "__init__.py"])],
)
def test_a_file_named_like_a_library_does_not_shadow_it(name, others, tmp_path):
    files = {name: "import math, numpy\nf = lambda: numpy.sqrt(math.sqrt(16))"}
    put(tmp_path / "ops", files | dict.fromkeys(others, "raise SystemExit"))
    assert import_callable(f"ops/{name}:f", tmp_path)() == 2


def test_a_callable_imports_its_neighbour_when_called_and_leaves_the_path_as_it_was(tmp_path):
    files = {"late.py": "def f():\n    import helper_of_late\n    return helper_of_late.VALUE\n"}
    put(tmp_path, files | {"helper_of_late.py": "VALUE = 7\n"})
    before = sys.path.copy()
    function = import_callable("late.py:f", tmp_path)
    assert sys.path == before
    assert function() == 7
    assert sys.path == before
