import shutil
import subprocess

import pytest

from ulpcheck.errors import UsageError
from ulpcheck.toolchain.cpp import macros
from ulpcheck.toolchain.cpp.functions import Parameter, functions
from ulpcheck.toolchain.cpp.outline import split
from ulpcheck.toolchain.cpp.preprocess import Preprocessor
from ulpcheck.toolchain.cpp.reach import reached
from ulpcheck.toolchain.cpp.tokens import tokenize

MACROS = r"""
#define TWICE(a) ((a) + (a))
#define SELF(a) SELF(a, __LINE__)
#define PING PONG + 1
#define PONG PING + 2
#define TEXT(a) #a
#define VALUE(a) TEXT(a)
#define JOIN(a, b) a##b
#define THREE(a, b, c) a ## b ## c
#define LOG(f, ...) print(f, ##__VA_ARGS__)
#define OPTION(a, ...) call(a __VA_OPT__(,) __VA_ARGS__)
#define NAMED(rest...) all(rest)
#define LATER TWICE
#define NONE()
#define LONG(a) a /* one
   two */ + \
   1e-5f // three
#define N 0x10
TWICE(TWICE(N)) SELF(SELF(1)) PING PONG TEXT( a  "b\n" +c) VALUE(TWICE(N))
JOIN(N, 1) JOIN(, N) JOIN(0., 5f) JOIN(<, <) THREE(a, , c) THREE(, , )
LOG("a") LOG("a", 1, (2, 3)) OPTION(1) OPTION(1, 2) NAMED(1, 2) LATER(3) LATER NONE() LONG(x)
TWICE(
#if N > 15 && defined N && !defined(M) && (N / -3 == -5 ? 1 : 0) && 1'0 == 012
  yes
#elif 1 / 0
  no
#endif
)
#if 0
 don't
#if 1
#error no
#endif
#elif defined(PING) and not UNKNOWN
 second R"x(// " )x" '"' __COUNTER__ __COUNTER__
#else
 third
#endif
#pragma push_macro("N")
#undef N
N
#pragma pop_macro("N")
N __LINE__
"""


def read(text, folder):
    return Preprocessor([], folder).read(text)


@pytest.mark.skipif(not shutil.which("cpp"), reason="GCC's preprocessor is not installed.")
def test_macros_and_conditions_give_the_tokens_that_gcc_gives(tmp_path):
    command = ["cpp", "-P", "-w", "-undef", "-xc++", "-std=gnu++20"]
    done = subprocess.run(command, input=MACROS, text=True, capture_output=True, check=True)
    ours = [token.text for token in read(MACROS, tmp_path) if token.text[0] != "#"]
    assert ours == [token.text for token in tokenize(done.stdout)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n#if 1\n", r"code\(2\).*#endif"),
        ("#endif", "no #if"),
        ("#if 1 +\n#endif", "cannot evaluate"),
        ("#define F(a) a\nF(1, 2)", "takes 1 arguments, not 2"),
        ("#define F(a) a\nF(1", "lacks"),
        ('#include "self.h"', "nested more than"),
        ("#define F(a) a a a a\nF(F(F(F(F(F(F(1)))))))", "more than 1,000 tokens"),
    ],
)
def test_bad_text_is_refused_at_its_line(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(macros, "MAX_TOKENS", 1000)
    (tmp_path / "self.h").write_text('#include "self.h"')
    with pytest.raises(UsageError, match=message):
        read(text, tmp_path)


def test_functions_are_listed_after_macros(tmp_path):
    text = """\
#define KERNEL(T, name) extern "C" __global__ void __launch_bounds__(64) name##_##T(T* out) {}
namespace a::b { namespace {
KERNEL(float, fill)
template <typename T, int N = 4, T (*F)(T)> static __device__ auto map(const T& x, V<T, N>) -> T {}
template <class T> struct __align__(8) Op : Base { Op() : k{1}, m(2) {} float k, m;
  __device__ T operator()(T x, unsigned int) const { return x; } };
} }
float declared(float);
"""
    tokens = read(text, tmp_path)
    fill, mapped, constructor, call = functions(tokens, split(tokens))
    assert (fill.name, fill.scope, fill.line, fill.is_kernel) == ("fill_float", ("a", "b"), 3, True)
    assert mapped.parameters == (Parameter("x", "const T&"), Parameter("", "V<T, N>"))
    assert [each.name for each in mapped.template_parameters] == ["T", "N", "F"]
    assert (constructor.name, call.name, call.owner) == ("Op", "operator()", "Op")
    assert call.is_device and call.parameters[1] == Parameter("", "unsigned int")


@pytest.mark.parametrize(
    "needed",
    [
        "float f(int) { return 0; }",
        "namespace other { template <> float f<float>(float); }",
        "template <int N, enable_if_t<N < 3, int> = 0> float f() { return N; }",
        "template <int N, bool B = (N > 3)> auto f() noexcept(B) -> A<N> { return {}; }",
        "PUSH_WARNINGS(1)\nfloat f(int) { return 0; }",
        "float g(int), f(int);",
        "const float a = 1, *f = &a;",
        "float (*f)(float) = nullptr;",
        "typedef struct { int a; } g, f;",
        "typedef float (*f)(float);",
        "enum : int { g = 1, f };",
        "using other::f;",
        "using namespace other;",
        "template <class T> constexpr bool f<T*> = true;",
        "float4 operator+(float4 a, float4 b) { return a; }",
        "struct Unused; template <class Unused> bool operator<(Unused a, Unused b) { return 0; }",
        "typedef half real; real operator*(real a, real b) { return a; }",
        "template <> struct numeric_limits<half> { int digits; };",
        "float f::member() const { return 0; }",
        "f::~f() {}",
    ],
)
def test_whatever_could_bear_on_a_name_is_reached_and_nothing_else(tmp_path, needed):
    others = "struct Other {}; Other operator-(Other) {} float after(int) { return f(1); }"
    tokens = read(f"void before() {{}}\n{needed}\n{others}", tmp_path)
    declarations = split(tokens)
    kept = reached(tokens, declarations, ["f"])
    assert declarations[-4] in kept
    assert not {declarations[0], *declarations[-3:]} & set(kept)
