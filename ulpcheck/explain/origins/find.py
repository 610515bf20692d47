"""The origin of each failing regime, and the trace of one input."""

import functools

from ulpcheck.errors import UlpcheckError
from ulpcheck.explain.origins import exact
from ulpcheck.explain.origins.births import BirthFinder
from ulpcheck.explain.origins.cause import blame_step
from ulpcheck.explain.origins.replay import Replay, Replayer
from ulpcheck.floats.text import shortest
from ulpcheck.frontends.builder import Builder, open_builder
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.origin import ErrorOrigin, Trace, Unexplained
from ulpcheck.model.recipe import GIVEN, RowWitness
from ulpcheck.model.result import Example, RegimeResult, Result
from ulpcheck.reference import balls
from ulpcheck.reference.precision import working_precision

_MOST_STEPS = 600  # The time to blame one grows with the square of their number.
_NO_BIRTH = "The error does not come from a NaN or an infinity that its arithmetic makes."
_NO_ERROR = "No input shows an error."


def _examples(regime: RegimeResult) -> list[Example]:
    """The inputs that show a regime's error, the worst first."""
    every = [
        regime.examples.get("failing"),
        regime.gravest,
        *regime.examples.values(),
        regime.worst,
    ]
    distinct = {own.witness: own for own in every if own}
    failing = [own for own in distinct.values() if not own.passed]
    return failing or ([regime.worst] if regime.worst else [])


def _mismatch(result: Result, replay: Replay, example: Example) -> str:
    dtype = result.definition.dtype
    return (
        f"Taken step by step, the code gives {shortest(replay.got[-1], dtype)} where the kernel "
        f"gives {shortest(example.got, dtype)}. The optimiser has rearranged it, or the kernel "
        "treats some elements unlike its first."
    )


class OriginFinder:
    """Finds origins in one result. It compiles only when it is first asked.

    `builder` is the one that built it, which saves building it again.
    """

    def __init__(self, result: Result, builder: Builder | None = None) -> None:
        self._result, self._builder = result, builder

    @functools.cached_property
    def _replayer(self) -> Replayer | str:
        """The replayer, or a sentence on why there is none."""
        if self._result.definition.rows:
            return "A row kernel has no formula whose steps could be followed."
        try:
            return Replayer(self._result.definition, self._result.build)
        except NoFormula as error:
            return f"The code has no formula, since {error}".rstrip(".") + "."
        except UlpcheckError as error:
            return f"Its steps could not be taken one by one: {error}"

    @functools.cached_property
    def _births(self) -> BirthFinder | str:
        """What finds a NaN or an infinity in code with no formula, or why that cannot be done."""
        result = self._result
        arch = result.environment.arch if result.environment else ""
        try:
            return BirthFinder(result, self._builder or open_builder("emulator", arch or None))
        except UlpcheckError as error:
            return f"It could not be watched for a NaN or an infinity: {error}"

    def _birth(self, example: Example, no_formula: str) -> ErrorOrigin | str:
        if not isinstance(self._result.build.source, HasPtx):
            return no_formula
        if isinstance(self._births, str):
            return f"{no_formula} {self._births}"
        try:
            return self._births.origin_at(example) or f"{no_formula} {_NO_BIRTH}"
        except UlpcheckError as error:
            return f"{no_formula} It could not be watched for a NaN or an infinity: {error}"

    def origins(self, regime: RegimeResult) -> list[ErrorOrigin] | list[Unexplained]:
        """The origin at a regime's worst input, and then any other that its examples have."""
        found: dict[object, ErrorOrigin] = {}
        reasons = []
        for example in _examples(regime):
            origin = self.origin_at(example)
            if isinstance(origin, str):
                reasons.append(origin)
            elif not (found and origin.adds_up):
                found.setdefault(origin.key, origin)
        if found:
            return list(found.values())
        return [Unexplained(self._result.mode, regime.name, reasons[0] if reasons else _NO_ERROR)]

    def origin(self, regime: RegimeResult) -> ErrorOrigin | Unexplained:
        """The origin at a regime's worst input, whether or not that breaks the budget."""
        return self.origins(regime)[0]

    def origin_at(self, example: Example) -> ErrorOrigin | str:
        """The origin of the error at one input, or a sentence on why none was found."""
        replayer = self._replayer
        if isinstance(replayer, str):
            return self._birth(example, replayer)
        if len(replayer.formula.steps) > _MOST_STEPS:
            return self._birth(example, f"The code has over {_MOST_STEPS} steps.")
        replay = replayer.replay(example)
        with working_precision(exact.PRECISION):
            return self._origin(example, replay)

    def _origin(self, example: Example, replay: Replay) -> ErrorOrigin | str:
        kernel = self._result.definition
        dtype = kernel.dtype
        expect = next((own.expect for own in kernel.regimes if own.name == example.regime), None)
        due = exact.from_decimal(example.exact) if expect is None else balls.from_float(expect)
        if due is None:
            return "The reference's value is undecided there."
        real, replayed = balls.from_float(example.got), balls.from_float(replay.got[-1])
        error = exact.error(real, due, dtype)
        if not error:
            return _NO_ERROR
        # The replay may differ from the kernel, but only by a small part of the error to explain.
        has_error = exact.error(replayed, due, dtype) >= error / 2
        if not has_error or exact.error(replayed, real, dtype) > error / 2:
            return _mismatch(self._result, replay, example)
        verdict, values = blame_step(replay, due, dtype), replay.all_exact()
        return ErrorOrigin(
            self._result.mode,
            example.regime,
            example,
            verdict.cause,
            replay.traced(verdict.step, values),
            None if verdict.source is None else replay.traced(verdict.source, values),
            flushed_operand=verdict.flushed_operand,
            adds_up=verdict.adds_up,
            formula_value=exact.to_decimal(values[-1]) if verdict.in_formula else "",
        )

    def trace(self) -> Trace:
        """Each step that the input takes, for a result that has only one."""
        mode, replayer, example = self._result.mode, self._replayer, self._result.worst
        assert example
        if isinstance(replayer, str):
            return Trace(mode, problem=replayer, origin=self._origin_if_failing(example))
        replay = replayer.replay(example)
        with working_precision(exact.PRECISION):
            values = replay.all_exact()
            taken = [at for at in replay.taken() if replay.formula.steps[at].operands]
            steps = tuple(replay.traced(at, values) for at in taken)
        agrees = repr(replay.got[-1]) == repr(example.got)
        problem = "" if agrees else _mismatch(self._result, replay, example)
        return Trace(mode, steps, problem, self._origin_if_failing(example))

    def _origin_if_failing(self, example: Example) -> ErrorOrigin | None:
        # A row that the command itself gave cannot be made again from its witness.
        is_given = example.row and RowWitness.of(example.witness).recipe.pattern == GIVEN
        origin = None if example.passed or is_given else self.origin_at(example)
        return origin if isinstance(origin, ErrorOrigin) else None


def find_origins(result: Result, builder: Builder | None = None) -> list[ErrorOrigin | Unexplained]:
    """The origins of each of a result's failing regimes, or why they were not found."""
    finder = OriginFinder(result, builder)
    failing = (regime for regime in result.regimes if not regime.passed)
    return [origin for regime in failing for origin in finder.origins(regime)]
