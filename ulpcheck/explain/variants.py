"""Audits one kernel with the parts of fast math switched on and off."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.auditor.rows.sample import default_rows
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.explain.parts import DIVIDE, FUNCTIONS, Parts, flags_for, parts_of
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.compiled import CompiledRunner
from ulpcheck.frontends.compiled_rows import CompiledRowRunner
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.frontends.ptx import PtxFile
from ulpcheck.model.flags import without_math_switches
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Result
from ulpcheck.model.tally import Witness
from ulpcheck.ptx.edit import with_approximate_divide
from ulpcheck.toolchain import cache
from ulpcheck.toolchain.assembled import as_assembled, identity

# A quick audit has every failing input seen so far to go on, so its own sample can be small.
QUICK_SAMPLES = 1 << 14


def variant(build: Build, parts: Parts) -> Build:
    """The same source and budgets, with exactly these parts of fast math."""
    own = flags_for(parts)
    flags = (*own, *without_math_switches(build.mode.flags))
    mode = dataclasses.replace(build.mode, name=" ".join(own) or "no flags", flags=flags)
    return dataclasses.replace(build, mode=mode)


def needs_bare_divide(build: Build, parts: Parts) -> bool:
    """Whether flags cannot give these parts as `build` has them.

    Under --use_fast_math an approximate divide is div.approx, and without it the far safer
    div.full. Left so, every fault of div.approx would be blamed on the swapped functions too.
    """
    return FUNCTIONS in parts_of(build.mode.flags) - parts and DIVIDE in parts


class _Audited(NamedTuple):
    code: str
    thorough: bool
    result: Result


@dataclass
class VariantCache:
    """Audits variants of a kernel, each distinct code once: most parts change nothing in it."""

    kernel: Kernel
    builder: Builder
    scheduler: Scheduler
    folder: Path  # For PTX that no flags produce.
    _results: list[_Audited] = field(default_factory=list)

    @property
    def arch(self) -> str:
        return self.builder.backend.device.arch

    def code(self, build: Build) -> str:
        """Text that is equal only for builds that compute the same bits."""
        return identity(compile_kernel(self.kernel, build, self.arch))

    def quick(self, build: Build) -> Build:
        """One of the kernel's own builds, set to be quick to compile with other flags."""
        if not build.source.takes_flags or compile_kernel(self.kernel, build, self.arch).nvcc:
            return build
        return dataclasses.replace(build, source=build.source.for_variants())

    def remember(self, result: Result) -> None:
        self._results.append(_Audited(self.code(self.quick(result.build)), True, result))

    def isolated(self, build: Build, parts: Parts) -> Build:
        """Like `variant`, but each part acts just as it does in `build`."""
        plain = variant(build, parts)
        if not needs_bare_divide(build, parts):
            return plain
        runner = self.builder.runner(self.kernel, plain)
        assert isinstance(runner, CompiledRunner | CompiledRowRunner)
        original = as_assembled(runner.module.ptx, runner.module)
        text = with_approximate_divide(original)
        if text == original:
            return plain
        path = self.folder / f"{cache.key(text)}.ptx"
        path.write_text(text, encoding="utf-8")
        source = PtxFile(
            ptx=path,
            entry=runner.module.entry,
            args=runner.words,
            block=runner.block,
            per_block=runner.per_block if isinstance(runner, CompiledRunner) else None,
            grid=runner.grid,
            shared=runner.shared,
        )
        return dataclasses.replace(plain, source=source)

    def _known(self, code: str, build: Build, thorough: bool) -> Result | None:
        def criteria(build: Build) -> object:
            return build.budgets, build.require, build.forbid

        for own, was_thorough, result in reversed(self._results):
            enough = was_thorough or not thorough
            if own == code and enough and criteria(result.build) == criteria(build):
                return result
        return None

    def _witnesses(self, kernel: Kernel) -> list[Witness]:
        """Every input that has failed so far, so that no variant passes by missing one."""
        regimes = (regime for each in self._results for regime in each.result.regimes)
        return [e.witness for regime in regimes for e in regime.examples.values() if not e.passed]

    def audit(self, builds: Iterable[Build], thorough: bool = False) -> list[Result]:
        """Audit each build on a small sample or, if `thorough`, as fully as the kernel itself."""
        builds = list(builds)
        codes = self.scheduler.map(self.code, builds)
        new = {
            code: build
            for code, build in zip(codes, builds, strict=True)
            if not self._known(code, build, thorough)
        }
        if new:
            results = self._run(list(new.values()), thorough)
            self._results += [_Audited(c, thorough, r) for c, r in zip(new, results, strict=True)]
        found = (self._known(c, b, thorough) for c, b in zip(codes, builds, strict=True))
        return [result for result in found if result]

    def _run(self, builds: Sequence[Build], thorough: bool) -> Sequence[Result]:
        coverage = self.kernel.coverage
        if not thorough:
            layout = self.kernel.rows
            most = max(default_rows(layout) // 8, 1) if layout else QUICK_SAMPLES
            samples = min(coverage.samples or most, most)
            coverage = dataclasses.replace(coverage, exhaustive=None, samples=samples, search=0)
        kernel = dataclasses.replace(self.kernel, builds=tuple(builds), coverage=coverage)
        return audit_kernels([kernel], self.builder, self.scheduler, self._witnesses).results
