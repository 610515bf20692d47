"""Gathers every file that a source could include, so that NVRTC reads nothing else of the user's.

The cache is keyed by what was gathered. An include that is missed here is therefore a compile
error, and never a stale result.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.files import decode, read_at_most

MAX_FILE_BYTES = 32 << 20
MAX_FILES = 20_000

_HERE = Path(__file__).parent
_STANDARD = {
    "prelude": "cfloat float.h climits limits.h cassert assert.h",
    "math": "cmath math.h",
    "integers": "cstdint stdint.h cstddef stddef.h cinttypes inttypes.h sys/types.h",
    "traits": "type_traits utility",
    "limits": "limits",
    "cub": "cub/cub.cuh",
    "cccl_integers": "cuda/std/cstdint",
    "algorithm": "algorithm bit",
    "libraries": """
        ATen/ATen.h ATen/cuda/CUDAContext.h c10/cuda/CUDAException.h c10/cuda/CUDAGuard.h
        c10/cuda/CUDAStream.h torch/all.h torch/extension.h torch/library.h torch/torch.h
        torch/types.h cublas_v2.h
    """,
    "host": """
        array atomic chrono cstdarg cstdio cstdlib cstring ctime exception fstream functional
        initializer_list iomanip iostream map memory mutex numeric optional random set sstream
        stdarg.h stdbool.h stdexcept stdio.h stdlib.h string string.h string_view time.h tuple
        unistd.h unordered_map unordered_set vector
    """,
}
_NAME = r"""(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)"""
_INCLUDE = re.compile(rf"(?P<lead>#[ \t]*include[ \t]*|__has_include[ \t]*\([ \t]*){_NAME}")
_COMPUTED = re.compile(r"""^[ \t]*#[ \t]*include(?![ \t]*["<])(?:\\\n|.)*""", re.MULTILINE)
_ABSOLUTE = re.compile(r"(?<![\w.*/)])(?:[A-Za-z]:[/\\]|/)[\w.-]+")
_DEFINE = re.compile(r"#[ \t]*define\b.*")
_ONCE = re.compile(r"#[ \t]*pragma[ \t]+once\b|_Pragma *\( *\"once\" *\)[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """A source and the user's headers, by the names that its #include lines now give them."""

    text: str
    headers: Mapping[str, str]
    # Where the headers were read. A cache key is made from the repr, and must hold no path.
    files: Sequence[Path] = field(default=(), repr=False)


def read_text(path: Path) -> str:
    """A source file as any editor saves it, with plain newlines."""
    data = read_at_most(
        path, MAX_FILE_BYTES, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB."
    )
    return re.sub(r"\r\n?", "\n", decode(data))


@functools.cache
def stand_ins() -> dict[str, str]:
    """What NVRTC gets for each standard header."""
    files = [_HERE / "prelude.cuh", *(_HERE / "stand_ins").glob("*.cuh")]
    found = {f"ulpcheck/{path.name}": path.read_text() for path in sorted(files)}
    for stem, names in _STANDARD.items():
        found |= dict.fromkeys(names.split(), f"#include <ulpcheck/{stem}.cuh>\n")
    return found


def shown(path: Path, base: Path) -> str:
    """A file's name in messages and in __FILE__: the same in every checkout of a project."""
    try:
        return Path(os.path.relpath(path, base)).as_posix()
    except ValueError:  # On another drive.
        return path.name


def include_lines(files: Iterable[Path]) -> str:
    """An #include for each file. The directive has no escapes, so a quote needs angle brackets."""
    names = dict.fromkeys(path.as_posix() for path in files)
    return "".join(f"#include <{n}>\n" if '"' in n else f'#include "{n}"\n' for n in names)


def _once_for_all_links(
    names: Mapping[tuple[Path, Path], str], headers: Mapping[str, str]
) -> dict[str, str]:
    """The headers that are one file, with its `#pragma once` as a guard that they share."""
    links = defaultdict(list)
    for (file, _), name in names.items():
        links[file].append(name)
    guarded = {}
    for number, same in enumerate(same for same in links.values() if len(same) > 1):
        for name in same:
            body = _ONCE.sub(f"#define ULPCHECK_ONCE_{number}", headers[name])
            guarded[name] = f"#ifndef ULPCHECK_ONCE_{number}\n{body}\n#endif\n"
    return guarded


def gather(text: str, folders: Sequence[Path], base: Path, defines: Sequence[str]) -> Unit:
    """Follow the includes in every branch of every #if. `base` is the folder of `text` itself."""
    # A link to a file is another header, since it has other neighbours.
    names: dict[tuple[Path, Path], str] = {}
    queue: list[tuple[str, Path]] = []

    def find(match: re.Match[str], beside: Path) -> str | None:
        spelling = match["quoted"] or match["angled"]
        for folder in [beside, *folders] if match["quoted"] or os.path.isabs(spelling) else folders:
            if os.path.isfile(path := folder / spelling):
                if (real := (path.resolve(), path.parent.resolve())) not in names:
                    names[real] = f"ulpcheck/{len(names)}"
                    queue.append((names[real], path))
                return names[real]
        return None

    def rewrite(source: str, beside: Path) -> str:
        def renamed(match: re.Match[str]) -> str:
            name = find(match, beside) or match["quoted"] or match["angled"]
            return f"{match['lead']}<{name}>"

        if lines := _COMPUTED.findall(source):
            computing.append(beside)
            macros.extend(lines)
        macros.extend(_DEFINE.findall(source))
        return _INCLUDE.sub(renamed, source)

    computing: list[Path] = []
    macros = list(defines)
    headers: dict[str, str] = {}
    text = rewrite(text, base)
    while True:
        # `#include MACRO` may name any file that a macro spells.
        for match in re.finditer(_NAME, "\n".join(macros)) if computing else ():
            spelling = match["quoted"] or match["angled"]
            found = {name for beside in computing if (name := find(match, beside))}
            if found:
                clash = f"#error Several files are called {spelling}\n"
                headers[spelling] = f"#include <{found.pop()}>\n" if len(found) == 1 else clash
        if not queue:
            # NVRTC does open an absolute path, which macros may put together in any way.
            if computing and any(map(os.path.exists, _ABSOLUTE.findall("\n".join(macros)))):
                headers["ulpcheck/never_cached"] = os.urandom(16).hex()
            files = [file for file, _ in names]
            return Unit(text, headers | _once_for_all_links(names, headers), files)
        while queue:
            if len(names) > MAX_FILES:
                raise UsageError(f"It includes more than {MAX_FILES:,} files. Use --compiler nvcc.")
            name, path = queue.pop()
            label = re.sub(r'["\\]', r"\\\g<0>", shown(path, base))
            headers[name] = f'#line 1 "{label}"\n{rewrite(read_text(path), path.parent)}\n'
