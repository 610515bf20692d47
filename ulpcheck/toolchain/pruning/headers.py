"""What ulpcheck knows of a header that it cannot read, and the warnings for going on without it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ulpcheck.toolchain.cpp.outline import Declaration
from ulpcheck.toolchain.cpp.preprocess import Include, OpenTest, Preprocessor
from ulpcheck.toolchain.cpp.tokens import Token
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
# Headers that add nothing to the overloads of device code, with the macros that each may define.
_KNOWN = {
    "|".join(_STANDARD.split()): r"__cpp_lib_.*|_+GLIBCXX.*|_LIBCPP.*",
    rf"({'|'.join(_SYSTEM.split())})\.h|(sys|arpa|netinet|linux)/.*": r"_POSIX.*|__GLIBC.*",
    r"(torch|c10|ATen|pybind11)/.*|Python\.h": (
        r"(TORCH|C10|AT|ATEN|CAFFE2|PY|PYBIND11)_.*|CUDA_VERSION"
    ),
    r"(cu(blas|dnn|fft|solver|sparse)\w*|curand|nccl|nvml|nvtx3/\w+|nvToolsExt\w*|mpi|omp)\.h": (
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


def could_define(header: str, macro: str) -> bool:
    """Whether a header that is missing may be where a macro comes from."""
    own = known_macros(header)
    return bool(re.fullmatch(own, macro) if own else not _COMPILERS_OWN.fullmatch(macro))


def is_library_stand_in(header: str) -> bool:
    """Whether it is one of Torch's or cuBLAS's, whose stand-in has none of their macros."""
    return "libraries.cuh" in stand_ins().get(header, "")


def names_a_stand_ins_macro(texts: Iterable[str]) -> bool:
    """Whether a directive names a macro of a library whose stand-in the texts include."""
    text = "\n".join(texts)
    libraries = set(filter(is_library_stand_in, re.findall(r"include[ \t]*<(.*?)>", text)))
    words = set(re.findall(r"\w+", " ".join(_DIRECTIVE.findall(text)))) if libraries else set()
    return any(could_define(header, word) for header in libraries for word in words)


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


def _is_within(test: OpenTest, tokens: Sequence[Token], span: range) -> bool:
    first, last = tokens[span.start], tokens[span.stop - 1]
    is_between = first.line < test.lines.start and test.lines.stop <= last.line
    return is_between and first.file == last.file == test.file


def _tests_that_matter(
    state: Preprocessor,
    tokens: Sequence[Token],
    declarations: Sequence[Declaration],
    kept: Sequence[Declaration],
    tail: Sequence[Token],
) -> Iterator[OpenTest]:
    """The open tests within the code that was kept, or around something that this code names."""
    used = [*tail, *(tokens[at] for each in kept for at in each.span)]
    lines = {(token.file, token.line) for token in used}
    # A macro that is undefined, or empty, leaves no trace in what it would have expanded to.
    names = {word for place in lines for word in state.words_on(*place)}
    names |= {name for token in used for name in (token.text, *token.expanded_from)}
    wanted = set(kept)
    for test in state.open_tests:
        if not test.after:
            continue
        around = next((each for each in declarations if _is_within(test, tokens, each.span)), None)
        if around:
            matters = around in wanted
        else:
            # The line after it counts too, since it may choose the next function's first words.
            near = range(test.lines.start, test.lines.stop + 1)
            matters = bool(test.declared & names) or any((test.file, n) in lines for n in near)
        # What a header in a branch that was not taken would define is not known.
        unread = any(known_macros(own) is None and own not in stand_ins() for own in test.included)
        if matters or unread or test.defined & names:
            yield test


def warnings(
    state: Preprocessor,
    tokens: Sequence[Token],
    declarations: Sequence[Declaration],
    kept: Sequence[Declaration],
    tail: Sequence[Token],
) -> Iterator[str]:
    """Sentences on the missing headers that could change the kernel's code, if there are any."""
    if not state.missing:
        return
    for error in state.passed_errors:
        yield f"It was built in spite of {error}, which a missing header may have prevented."
    doubtful = [each for each in state.missing if known_macros(each.header) is None]
    tested: dict[str, str] = {}
    has_version = any(each.header == "cuda.h" for each in state.left_to_compiler)
    settled = {"CUDA_VERSION"} if has_version else set()
    for test in _tests_that_matter(state, tokens, declarations, kept, tail):
        for include in state.missing[: test.after]:
            for macro in sorted(test.macros - settled):
                if could_define(include.header, macro):
                    tested.setdefault(macro, f"{macro} ({test.file}:{test.lines.start})")
                    doubtful.append(include)
    if not doubtful:
        return
    headers = some_of([placed(each) for each in once_each(doubtful)])
    tests = f" The kernel's code tests {some_of(list(tested.values()))}." if tested else ""
    yield (
        f"It was built without {headers}, which could not be found. A macro or an overload there "
        f"could change the kernel, and so the verdict.{tests} Give the folder with -I."
    )
