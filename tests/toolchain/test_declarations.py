from tests.toolchain.driving import results
from ulpcheck.toolchain.declarations import Kind, declarations

SOURCE = """\
// µ: float commented(float x) { return x; }
#define INLINE __device__ \\
    __forceinline__
BEGIN_NAMESPACE
namespace ops::math {
template <class T, int N = 4>
static INLINE T scale(const T* __restrict__ x, float (&table)[3], int = 1) {
    if (x) {} CASE(a, b) CASE(c, d) else { puts("} {"); }
}
struct Gelu {
    float slope;
    __device__ float operator()(float x) const { return x; }
};
}
extern "C" __global__ void __launch_bounds__(64) run(void) {}
float* declared(int n);
float (*pointer)(float);
typedef long long wide;
using narrow = char;
"""


def named(name):
    (found,) = (each for each in declarations(SOURCE) if each.name == name)
    return found


def test_each_declaration_is_listed_with_its_kind_and_line():
    assert [(d.kind, d.name, d.line) for d in declarations(SOURCE)] == [
        (Kind.MACRO, "INLINE", 2),
        (Kind.FUNCTION, "scale", 7),
        (Kind.CLASS, "Gelu", 10),
        (Kind.VARIABLE, "slope", 11),
        (Kind.FUNCTION, "operator()", 12),
        (Kind.FUNCTION, "run", 15),
        (Kind.PROTOTYPE, "declared", 16),
        (Kind.VARIABLE, "pointer", 17),
        (Kind.ALIAS, "wide", 18),
        (Kind.ALIAS, "narrow", 19),
    ]


def test_a_function_has_its_qualifiers():
    assert named("scale").qualifiers == ("static", "INLINE", "T")
    assert "__global__" in named("run").qualifiers


def test_a_span_holds_the_whole_declaration_whatever_its_body_is():
    lines = SOURCE.splitlines()
    assert SOURCE.encode()[named("scale").span].decode() == "\n".join(lines[5:9])
    assert SOURCE.encode()[named("INLINE").span].decode() == "\n".join(lines[1:3])


def test_a_warm_run_parses_nothing_and_still_sees_an_edit(tmp_path):
    def result(factor):
        device = f"__device__ float f(float x) {{ return {factor} * x; }}"
        (tmp_path / "a.cu").write_text(f"void host() {{ std::cout; }}\n{device}")
        declarations.cache_clear()
        return results(5, expr="f(x)", include=str(tmp_path / "a.cu"), compiler="nvrtc")

    assert result(2) == 10
    assert result(2) == 10 and declarations.cache_info().misses == 0
    assert result(3) == 15 and declarations.cache_info().misses > 0
