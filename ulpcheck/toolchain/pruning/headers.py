"""What ulpcheck knows of a header that it cannot read."""

import re
from collections.abc import Iterable, Sequence

from ulpcheck.toolchain.cpp.groups import Include
from ulpcheck.toolchain.includes import stand_ins

_STANDARD = """
    any bitset cctype cerrno cfenv charconv clocale codecvt compare concepts condition_variable
    csetjmp csignal cwchar cwctype deque execution filesystem format forward_list future ios iosfwd
    istream iterator latch list locale memory_resource new numbers ostream queue ranges ratio regex
    semaphore shared_mutex source_location span stack stop_token streambuf system_error thread
    typeindex typeinfo valarray variant version
"""
_SYSTEM = """
    alloca ctype direct dirent dlfcn errno execinfo fcntl fenv getopt glob io libgen locale malloc
    memory netdb poll pthread pwd sched semaphore setjmp signal strings termios wchar
"""
_CPP_HEADER = "|".join(_STANDARD.split())
_SYSTEM_HEADER = rf"({'|'.join(_SYSTEM.split())})\.h|(sys|arpa|netinet|linux)/.*"
# Spelt out, since projects have headers of their own with names like cublas_common.h.
_LIBRARY_HEADER = (
    r"(cublas(_v2|_api|Lt|Xt)?|cudnn(_(v\d|frontend|backend|graph|ops|cnn|adv|version))?"
    r"|cufft(Xt|w)?|cusolver(Dn|Sp|Rf|Mg|_common)|cusparse(_v2|Lt)?|curand(_kernel)?|nccl|nvml"
    r"|mpi|omp|nvtx3/\w+|nvToolsExt\w*)\.h"
)
# Headers that add nothing to the overloads of device code, with the macros that each may define.
_KNOWN = {
    _CPP_HEADER: r"__cpp_lib_.*|_+GLIBCXX.*|_LIBCPP.*",
    _SYSTEM_HEADER: r"_POSIX.*|__GLIBC.*",
    r"(torch|c10|ATen|pybind11)/.*|Python\.h": (
        r"(TORCH|C10|AT|ATEN|CAFFE2|PY|PYBIND11)_.*|CUDA_VERSION"
    ),
    _LIBRARY_HEADER: (
        r"(CUBLAS|CUDNN|CUFFT|CUSOLVER|CUSPARSE|CURAND|NCCL|NVML|NVTX|MPI|OMPI|OMP)\w*|CUDA_VERSION"
    ),
    r"cuda_profiler_api\.h|cudaProfiler\.h|cuda(GL|EGL|VDPAU)?Typedefs\.h": r"PFN_.*",
    r"(thrust|cub/device)/.*": r"THRUST_.*",
}
# NVIDIA's headers that take seconds to compile, and the names by which code uses them.
_HEAVY = re.compile(r"^#include <(cub/.*|cuda/.*|cooperative_groups.*|mma\.h)>$", re.MULTILINE)
_HEAVY_NAME = re.compile(
    r"cub|cuda|cooperative_groups|nv|nvcuda|thrust"
    r"|_*(CUB|CCCL|CG|THRUST|LIBCUDACXX|NV|COOPERATIVE|CUDA_(STD|FP\d+|BF16|MMA)|cccl|cpp_lib)_.*"
)
_COMPILERS_OWN = re.compile(r"_[A-Z_].*|CUDART_VERSION")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:if|elif|define)(?:\\\n|.)*", re.MULTILINE)
_MOST_NAMED = 4


def known_macros(header: str) -> str | None:
    """A pattern for the macros of a well-known header for host code. None for any other header."""
    return next((own for names, own in _KNOWN.items() if re.fullmatch(names, header)), None)


def is_standard(header: str) -> bool:
    """Whether it is named like a header of C, C++ or POSIX, which nvcc finds by itself."""
    return bool(re.fullmatch(f"{_CPP_HEADER}|{_SYSTEM_HEADER}", header))


def is_known(include: Include) -> bool:
    """Whether it is a well-known header for host code. In quotes, "io.h" may be the project's."""
    is_own = include.is_quoted and is_standard(include.header)
    return known_macros(include.header) is not None and not is_own


def could_define(include: Include, macro: str) -> bool:
    """Whether a header that is missing may be where a macro comes from."""
    own = known_macros(include.header) if is_known(include) else None
    return bool(re.fullmatch(own, macro) if own else not _COMPILERS_OWN.fullmatch(macro))


def is_library_stand_in(header: str) -> bool:
    """Whether it is one of Torch's or cuBLAS's, whose stand-in has none of their macros."""
    return "libraries.cuh" in stand_ins().get(header, "")


def names_a_stand_ins_macro(texts: Iterable[str]) -> bool:
    """Whether a directive names a macro of a library whose stand-in the texts include."""
    text = "\n".join(texts)
    libraries = set(filter(is_library_stand_in, re.findall(r"include[ \t]*<(.*?)>", text)))
    words = set(re.findall(r"\w+", " ".join(_DIRECTIVE.findall(text)))) if libraries else set()
    return any(could_define(Include(header, "", 0), word) for header in libraries for word in words)


def is_heavy(directive: str) -> bool:
    """Whether a directive includes a header that takes seconds to compile."""
    return bool(_HEAVY.search(directive))


def uses_heavy(words: Iterable[str]) -> bool:
    return any(_HEAVY_NAME.fullmatch(word) for word in set(words))


def some_of(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """The first few names, and how many follow."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def placed(include: Include) -> str:
    return f'"{include.header}" ({include.file}:{include.line})'


def once_each(includes: Sequence[Include]) -> list[Include]:
    """The first #include of each header."""
    first: dict[str, Include] = {}
    for include in includes:
        first.setdefault(include.header, include)
    return list(first.values())
