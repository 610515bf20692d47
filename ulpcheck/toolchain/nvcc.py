"""Compiles with nvcc, for sources whose headers NVRTC cannot read."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.errors import BackendError
from ulpcheck.toolchain import assembler_flags, cache
from ulpcheck.toolchain.nvrtc import MAIN_FILE, CompileError, Module, names_a_file_of_flags

_SECONDS = 600
# nvcc names what has internal linkage after a hash of the file's path.
_PRIVATE_NAME = re.compile(r"(_GLOBAL__N__|_INTERNAL_)[0-9a-f]{8}(?=_\d+_ulpcheck_cu)")
_NOT_A_BYTE = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")
_SEARCH_PATH = re.compile(r"#\$ \w*PATH=")
_ASSEMBLY_STEP = re.compile(r"^#\$ (?:[^\s=]*[/\\])?ptxas\S* (.*)", re.MULTILINE)
_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


def find() -> str | None:
    """The nvcc that the user's own build would run. cuda.pathfinder does not look on PATH."""
    homes = (os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH"))
    folders = [os.environ.get("PATH", ""), *(os.path.join(home, "bin") for home in homes if home)]
    return shutil.which("nvcc", path=os.pathsep.join(folders))


def added_flags() -> dict[str, str]:
    """What nvcc adds to every mode's flags, by the variable that holds it."""
    return {name: flags for name in _FLAG_VARIABLES if (flags := os.environ.get(name, "").strip())}


def _run(command: Sequence[str], folder: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise BackendError(f"nvcc failed: {error}") from error
    if done.returncode:
        raise CompileError((done.stderr or done.stdout).decode(errors="replace").strip())
    return (done.stdout or done.stderr).decode(errors="replace")


@functools.cache
def _version(program: str) -> str:
    found = re.search(r"V(\d+(?:\.\d+)+)", _run([program, "--version"]))
    return f"nvcc {found[1] if found else ''}".strip()


def _write(path: Path, text: str) -> None:
    """Save text as UTF-8. A path in it that the locale cannot decode keeps its bytes."""
    path.write_bytes(_NOT_A_BYTE.sub("?", text).encode(errors="surrogateescape"))


def _folder_flags(folders: Sequence[Path], base: Path, scratch: Path) -> list[str]:
    includes = [f"-I{folder}" for folder in (*folders, base)]
    if os.name != "posix":
        return includes
    # nvcc splits its flags at commas and hands them to a shell. The preprocessor reads this itself.
    words = (*includes, f"-fmacro-prefix-map={base}/=")
    _write(scratch / "folders", "\n".join(re.sub(r"""[\s'"\\]""", r"\\\g<0>", w) for w in words))
    return ["-Xcompiler=@folders"]


def _assembler_options(steps: str) -> str:
    """What nvcc tells the assembler, from the steps that a dry run lists."""
    step = _ASSEMBLY_STEP.search(steps)
    if not step:
        raise BackendError("nvcc would not run ptxas. Remove any flag that chooses its output.")
    # A debug build's code hash holds the names of the files that are really assembled.
    names = {f"{Path(MAIN_FILE).stem}.{kind}": f"kernel.{kind}" for kind in ("ptx", "cubin")}
    return assembler_flags.from_ptxas(names.get(word, word) for word in shlex.split(step[1]))


def compile_source(
    source: str, flags: Sequence[str], arch: str, folders: Sequence[Path], base: Path
) -> Module:
    """Compile `source` for `arch`, or take it from the cache.

    Paths must be absolute. `base` is searched after `folders`, and __FILE__ is relative to it.
    """
    program = find()
    if not program:
        raise BackendError(
            "nvcc is not on PATH. Install the CUDA toolkit, or use --compiler nvrtc."
        )
    command = [program, f"-arch={arch}", "--expt-relaxed-constexpr", "--extended-lambda", *flags]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write(folder / MAIN_FILE, source)
        command += _folder_flags(folders, base, folder)

        def make() -> bytes:
            _run([*command, "-ptx", MAIN_FILE, "-o", "kernel.ptx"], folder)
            ptx = (folder / "kernel.ptx").read_text(errors="replace")
            ptx = _PRIVATE_NAME.sub(r"\g<1>00000000", ptx)
            (folder / "kernel.ptx").write_text(ptx)
            _run([*command, "-cubin", "kernel.ptx", "-o", "kernel.cubin"], folder)
            return ptx.encode() + b"\0" + (folder / "kernel.cubin").read_bytes()

        # The preprocessor's output covers every header, wherever it was found this time.
        expanded = _run([*command, "-E", MAIN_FILE], folder)
        # A dry run shows flags from the environment and from files. --keep fixes its files' names.
        steps = _run([*command, "--dryrun", "--keep", "-cubin", MAIN_FILE], folder)
        flagged = [line.replace(folder.name, "") for line in steps.splitlines()]
        flagged = [line for line in flagged if not _SEARCH_PATH.match(line)]
        key = cache.key(expanded, flagged, _version(program))
        module = make() if names_a_file_of_flags(flagged) else cache.cached(key, make)
    ptx, _, cubin = module.partition(b"\0")
    passed = _assembler_options(steps)
    return Module(ptx.decode(), cubin, nvcc=_version(program), arch=arch, assembler_options=passed)
