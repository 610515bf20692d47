"""Writes the device's screen: CUDA that evaluates an expression and bounds its own error."""

import functools
import math
import re
from collections.abc import Callable, Mapping

import numpy as np

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.exactness import Point, always_exact, exact_on_integers, exact_product
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import CONDITIONS, PRIMITIVES
from ulpcheck.formula.parser import formula
from ulpcheck.reference import numpy_ops, tables
from ulpcheck.reference.arbiter import PRECISIONS, arbitrate
from ulpcheck.reference.cpp import call, literal, plainly, read
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.enclosure import UNJUDGED

# Each file, with the files that must come before it, and what writes its tables.
# The screen computes in double for results of up to 32 bits, and in double-double for f64. The
# f32 files have faster forms of functions for an argument that is a float32 value.
_FILES: dict[str, tuple[tuple[str, ...], Callable[[], str] | None]] = {
    "double": ((), None),
    "double_special": ((), None),
    "f32_argument": ((), None),
    "f32_log": (("f32_argument",), tables.for_f32_log),
    "f32_trig": (("f32_argument",), tables.for_f32_trig),
    "f32_bessel": (("f32_log", "f32_trig"), None),
    "f32_gamma": (("f32_log",), None),
    "fast_paths": (("f32_argument",), None),
    "double_double": ((), None),
    "double_double_exp": ((), tables.for_double_double_exp),
    "double_double_trig": (("double_double_exp",), tables.for_double_double_trig),
    "double_double_erf": (("double_double_exp",), None),
    "double_double_special": (("double_double_trig",), tables.for_double_double_special),
    "intervals": ((), None),
}
_BESSEL = ("j0", "j1", "y0", "y1")
# What intervals.cuh does directly, and not by corners.
_DIRECT = {"where": "choose", "abs": "magnitude"}
_DIRECT |= {op: op for op in ("negative", "add", "multiply", "divide")}


class NoScreen(Exception):
    """The expression has a step that the device cannot bound."""


@functools.cache
def _source(name: str) -> str:
    _, write_tables = _FILES[name]
    return write_tables() + read(name) if write_tables else read(name)


@functools.cache
def _home(function: str) -> str | None:
    """The file that defines a function."""
    pattern = re.compile(rf"^ULPREF \w+ {function}\(", re.M)
    return next((name for name in _FILES if pattern.search(read(name))), None)


class Screen:
    """Writes step i as the interval `t{i}`, and collects in `parts` what the steps call."""

    def __init__(self, expression: Expression, arguments: Mapping[str, Dtype], wide: bool) -> None:
        self.expression, self.arguments, self.wide = expression, arguments, wide
        self.parts: dict[str, None] = {}  # an ordered set
        self.points: dict[int, Point] = {}
        self._include("double_double" if wide else "double")
        self._include("intervals")

    def statements(self) -> list[str]:
        """The body of the screen's function. Raises NoScreen if a step cannot be bounded."""
        steps = self.expression.steps
        varying: set[int] = set()
        for i, step in enumerate(steps):
            if step.name or varying.intersection(step.operands):
                varying.add(i)
        last, root = len(steps) - 1, steps[-1]
        needed = sorted(varying.union(*(steps[i].operands for i in varying), [last]))
        lines = [
            f"const Interval t{i} = {self._step(i) if i in varying else self._constant(i)};"
            for i in needed
        ]
        result = f"finish(t{last})"
        if last in self.points:
            result = f"finish(Ball{{t{last}.lo, 0.0}})"
        elif last in varying and self.points.keys() >= set(root.operands):
            # The ball is tighter and cheaper than the interval around it.
            result = f"finish({self._at_point(root)})"
        if not any(step.own for step in steps):
            return [*lines, f"return {result};"]
        infinite = " || ".join(f"isinf({name})" for name in sorted(self.expression.variables))
        return [
            *lines,
            f"Exact result = {result};",
            f"if (!({infinite})) return result;",
            *(f"const bool u{i} = {_unjudged(i, steps[i], i in varying)};" for i in needed),
            f"if (u{last}) result.radius = {UNJUDGED};",
            "return result;",
        ]

    def _include(self, file: str) -> None:
        for earlier in _FILES[file][0]:
            self._include(earlier)
        self.parts[_source(file)] = None

    def _constant(self, index: int) -> str:
        step = self.expression.steps[index]
        hi, lo, radius, scale = numpy_ops.leaf(step) if not step.operands else math.nan, 0.0, 0.0, 0
        if step.op not in ("inf", "nan") and (step.op != "number" or hi != step.number):
            found = arbitrate(Reference("", (), self.expression.part(index)), {}, PRECISIONS[1])
            hi, lo, radius = float(found.hi), float(found.lo), float(found.radius)
            scale = int(found.scale)
        if radius == lo == scale == 0:
            self.points[index] = Point.at(hi)
            return f"point(real({literal(hi)}))"
        if not radius < abs(hi) * 2.0**-100 or math.isinf(hi):
            raise NoScreen
        if self.wide:
            pair = f"Pair{{{hi.hex()}, {lo.hex()}}}"
            return f"around({{real({pair}, {scale}), ARITHMETIC_ERROR}})"
        with np.errstate(all="ignore"):
            nearest = float(np.ldexp(hi, scale))
        below, above = (math.nextafter(nearest, end) for end in (-math.inf, math.inf))
        return f"{{{literal(below)}, {literal(above)}}}"

    def _step(self, index: int) -> str:
        step = self.expression.steps[index]
        if step.name:
            self.points[index] = Point.of(self.arguments[step.name])
            return f"point(real({step.name}))"
        names = [f"t{i}" for i in step.operands]
        points = [self.points[i] for i in step.operands if i in self.points]
        if len(points) < len(names):
            direct = _DIRECT.get(step.op)
            general = f"{direct}({', '.join(names)})" if direct else self._over_corners(step, names)
            return self._with_fast_path(step.op, names, general)
        ends = [f"{name}.lo" for name in names]
        if known := exact_product(step.op, points):
            self.points[index] = known
            return f"point({call(step.op, ends)})"
        if not self.wide and (known := exact_on_integers(step.op, points)):
            self.points[index] = known
            value = f"exp2_of_integer({ends[0]})" if step.op == "exp2" else call(step.op, ends)
            return f"point({value})"
        if known := always_exact(step.op, points):
            self.points[index] = known
        if step.op == "abs":
            return f"point(magnitude({ends[0]}))"
        if step.op in ("where", "negative", "add"):
            return f"{_DIRECT[step.op]}({', '.join(names)})"
        if not self.wide and step.op == "multiply":
            return f"{{product_below({', '.join(ends)}), product_above({', '.join(ends)})}}"
        if not self.wide and step.op == "fmod" and exact_product("divide", points):
            return f"point(fmod_by_power_of_2({', '.join(ends)}))"
        general = f"around({self._at_point(step)})"
        return general if known else self._with_fast_path(step.op, names, general)

    def _with_fast_path(self, op: str, names: list[str], general: str) -> str:
        """Tries a primitive's usual cases before its general rule."""
        if self.wide or not _home(f"fast_{op}"):
            return general
        self._include("fast_paths")
        fast = f"fast_{op}({', '.join(names)}, v)"
        return f"[&] {{ Interval v; return {fast} ? v : {general}; }}()"

    def _at_point(self, step: Step) -> str:
        ball = self._ball(step.op, self.points[step.operands[0]].is_f32)
        return f"{ball}({', '.join(f't{i}.lo' for i in step.operands)})"

    def _over_corners(self, step: Step, names: list[str]) -> str:
        if self.wide and step.op in ("fmod", "ieee_remainder"):
            raise NoScreen
        primitive = PRIMITIVES[step.op]
        count = 2 ** sum(i not in self.points for i in step.operands)
        x, y = (f"magnitude({n})" if primitive.even else n for n in (names[0], names[-1]))
        value = f"{self._ball(step.op, f32_argument=False)}({', '.join('xy'[: len(names)])})"
        result = f"at_corners<{count}>({x}, {y}, [](Real x, Real y) {{ return {value}; }})"
        if step.op in CONDITIONS:
            return f"of_condition({result}, {names[0]}, {names[-1]})"
        result = f"of_number({result}, {', '.join(names)})"
        if not primitive.bulge:
            return result
        bulge = plainly(formula(primitive.bulge), "box.")
        self.parts[f"ULPREF double bulge_{step.op}(Box box) {{ return {bulge}; }}\n"] = None
        return f"bulged<bulge_{step.op}>({result}, {names[0]}, {names[-1]})"

    def _ball(self, op: str, f32_argument: bool) -> str:
        """The name of the function that gives a primitive's ball at a point."""
        use_f32 = f32_argument and not self.wide
        name = f"f32_{op}" if use_f32 and _home(f"f32_{op}") else f"ball_{op}"
        home = _home(name)
        if home and not self.wide:
            self._include(home)
        elif home != "double":  # Both kinds of number define the arithmetic.
            parameters = ", ".join(f"Real {n}" for n in "xy"[: PRIMITIVES[op].arity])
            body = self._double_double_ball(op) if self.wide else self._double_ball(op)
            self.parts[f"ULPREF Ball {name}({parameters}) {{ {body} }}\n"] = None
        if use_f32 and (home := _home(f"shortcut_{op}")):
            self._include(home)
            body = f"Ball v; return shortcut_{op}(x, v) ? v : {name}(x);"
            name = f"f32_{op}"
            self.parts[f"ULPREF Ball {name}(Real x) {{ {body} }}\n"] = None
        return name

    def _double_ball(self, op: str) -> str:
        primitive = PRIMITIVES[op]
        value = call(op, "xy"[: primitive.arity])
        if op in _BESSEL:
            self._include("double_special")
            self.parts[tables.for_bessel(op)] = None
            kind = f"{int(op[0] == 'j')}, {op[1]}"
            return f"return bessel<{kind}>(x, P_{op}, Q_{op}, [](double x) {{ return {value}; }});"
        if not primitive.ulps:
            return f"return {{double({value}), 0.0}};"
        exact = plainly(formula(primitive.exact))
        return f"const double v = {value}; return rounded(v, {primitive.ulps}, {exact});"

    def _double_double_ball(self, op: str) -> str:
        primitive, home = PRIMITIVES[op], _home(f"dd_{op}")
        if home is None:
            raise NoScreen
        self._include(home)
        value = f"dd_{op}({', '.join('xy'[: primitive.arity])})"
        if not primitive.ulps:
            return f"return {{{value}, 0.0}};"
        exact = (
            f"[](double x, double y, double v) {{ return {plainly(formula(primitive.exact))}; }}"
        )
        return f"return of_function({value}, x, {'xy'[primitive.arity - 1]}, {exact});"


def _unjudged(index: int, step: Step, varies: bool) -> str:
    """The C++ condition that a step is a NaN which the reference itself made of an infinity."""
    if not (varies and step.operands):
        return "false"
    if step.op == "where":
        test, a, b = step.operands
        return f"is_nan(t{index}.lo) && (is_true(t{test}.lo) ? u{a} : u{b})"
    causes = [f"u{i}" for i in step.operands]
    if step.own:
        causes.append("true")
    innocent = "".join(f" && !is_due(t{i}, u{i})" for i in step.operands)
    return f"is_nan(t{index}.lo) && ({' || '.join(causes)}){innocent}"
