"""Builds each kernel once for each mode, and says where a set of kernels ran."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence

from ulpcheck.backends.choose import Backend, open_backend
from ulpcheck.backends.runner import Runner
from ulpcheck.errors import UsageError, counted, within
from ulpcheck.frontends.compiled import device_placement
from ulpcheck.frontends.protocol import Built, FrontEnd, Placement
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Environment, Report, Result, Skipped


def _key(kernel: Kernel, build: Build) -> Hashable:
    """All that a front end builds from. A change to the budgets or the sample is not part of it."""
    inputs = (tuple(kernel.arguments.items()), tuple(kernel.domain.items()))
    layout = kernel.rows and (kernel.rows.cols, tuple(kernel.rows.shapes.items()))
    return kernel.name, kernel.dtype, inputs, layout, build.mode, build.source


class Builder:
    """Builds kernels for one backend. It keeps what it builds, and lives for one command."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._kept: dict[Hashable, Built] = {}
        self._placements: dict[Hashable, Placement] = {}  # Also of what is not kept.
        self._tunings: dict[Hashable, int] = {}

    def built(self, kernel: Kernel, build: Build) -> Built:
        """The kernel in one mode, ready to run."""
        key = _key(kernel, build)
        if key in self._kept:
            return self._kept[key]
        assert isinstance(build.source, FrontEnd)
        with within(f'Kernel "{kernel.name}"'):
            self.backend.check_runs(build.source.LANGUAGE)
            if kernel.rows and build.source.has_code and not build.source.takes_rows:
                raise UsageError(
                    "it has `cols` or a reference that reduces, so it is a row kernel, and this "
                    "kind of code cannot be one. Give it as `entry`, `ptx` or `python`."
                )
        built = build.source.build(kernel, build, self.backend)
        if build.mode.tuning > built.tunings:
            raise UsageError(
                f'Kernel "{kernel.name}" has {counted(built.tunings, "autotuning config")}, so '
                f'there is no mode "{build.mode.name}".'
            )
        self._placements[key], self._tunings[key] = built.placement, built.tunings
        if not built.owns_process:
            self._kept[key] = built
        return built

    def in_each_tuning(self, kernel: Kernel) -> Kernel:
        """The kernel with a mode for each config, if it is autotuned. Only a build can tell."""
        builds: dict[str, Build] = {}
        for build in kernel.builds:
            count = self._tunings.get(_key(kernel, build)) or self.built(kernel, build).tunings
            modes = [build.mode]
            if count > 1 and not build.mode.tuning:
                modes = [build.mode.in_tuning(number) for number in range(1, count + 1)]
            builds |= {mode.name: dataclasses.replace(build, mode=mode) for mode in modes}
        tuned = tuple(builds.values())
        return kernel if tuned == kernel.builds else dataclasses.replace(kernel, builds=tuned)

    def _placement(self, kernel: Kernel, build: Build) -> Placement:
        return self._placements.get(_key(kernel, build)) or self.built(kernel, build).placement

    def _left_out(self, kernel: Kernel, build: Build) -> tuple[str, ...]:
        """What its build went without, such as headers and host code."""
        built = self._kept.get(_key(kernel, build))
        return built.runner.module.left_out if built and built.runner.module else ()

    def runner(self, kernel: Kernel, build: Build) -> Runner:
        return self.built(kernel, build).runner

    def environment(self, kernels: Iterable[Kernel]) -> Environment:
        """Where these kernels run, and what compiles them."""
        builds = [(kernel, build) for kernel in kernels for build in kernel.builds]
        # A baseline holds the devices' names, so their order must not follow the command's.
        builds.sort(key=lambda pair: (pair[0].name, pair[0].dtype.name, pair[1].mode.name))
        placements = [self._placement(kernel, build) for kernel, build in builds]
        own = device_placement(self.backend)
        by_backend: dict[str, list[Placement]] = {}
        for each in placements:
            by_backend.setdefault(each.backend, []).append(each)
        # The backend's own device heads the report if any kernel ran on it.
        names = sorted(by_backend, key=lambda name: name != own.backend)
        main, *others = [_merged(by_backend[name]) for name in names] or [own]
        notes = list(main.notes)
        for other in others:
            notes.append(f"That is for {main.kernels}; {other.kernels} ran with {other.device}.")
            notes += other.notes
        note = " ".join(notes)
        return Environment(main.backend, main.device, main.arch, main.compiler, note, main.family)

    def report(self, results: Iterable[Result], skipped: Sequence[Skipped] = ()) -> Report:
        """The report of these results, in which each also says what ran it."""
        placed = []
        for result in results:
            alone = dataclasses.replace(result.definition, builds=(result.build,))
            own, left_out = self.environment([alone]), self._left_out(alone, result.build)
            placed.append(dataclasses.replace(result, environment=own, left_out=left_out))
        environment = self.environment(result.definition for result in placed)
        return Report(environment, tuple(placed), tuple(skipped))


def _merged(placements: Sequence[Placement]) -> Placement:
    """One placement that stands for several on the same backend."""
    return Placement(
        backend=placements[0].backend,
        device=" and ".join(dict.fromkeys(each.device for each in placements)),
        kernels=placements[0].kernels,
        arch=max(each.arch for each in placements),
        compiler=" and ".join(sorted({each.compiler for each in placements})),
        notes=tuple(dict.fromkeys(note for each in placements for note in each.notes)),
        family=placements[0].family,
    )


def open_builder(backend: str = "auto", arch: str | None = None) -> Builder:
    return Builder(open_backend(backend, arch))
