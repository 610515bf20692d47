"""Audits outputs that another runtime recorded."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ulpcheck.auditor.checks.rules import broken_rules
from ulpcheck.auditor.inputs.sets import MOST_INPUTS, Span, domain
from ulpcheck.auditor.judge.tallying import Screened, join, resolve_doubts, screen_outputs
from ulpcheck.auditor.recorded import misread
from ulpcheck.auditor.recorded.judge_recorded import judge_recorded
from ulpcheck.auditor.rows.recorded import audit_recorded_rows
from ulpcheck.auditor.sweep import device_source
from ulpcheck.auditor.sweep.dispatch import DEVICE_FROM, HOST_CHUNK
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.verdict import build_result
from ulpcheck.backends.choose import host_device
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.frontends.recorded.files import Opened, open_rows
from ulpcheck.frontends.recorded.reading import GOT, Reading, Rows
from ulpcheck.frontends.recorded.source import Recorded
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Environment, Plan, Report

# The bits of each argument, and then of the result.
Columns = list[Array]

_BATCH_BYTES = 1 << 25
_USUAL_LINE_BYTES = 12
_RUNS_PER_BATCH, _MOST_SAMPLED = 64, 1 << 14


@dataclass(frozen=True)
class Recording:
    """The files in which another runtime recorded a kernel's inputs and outputs."""

    inputs: Path
    outputs: Path  # The same, for one table that holds both.
    format: str = ""


def _batches(kernel: Kernel, chunks: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows, in batches of one size."""
    size = _BATCH_BYTES * 8 // sum(d.bits for d in (*kernel.arguments.values(), kernel.dtype))
    held: list[Rows] = []
    count = 0
    for chunk in chunks:
        held.append(chunk)
        count += _length(chunk)
        while count >= size:
            whole = _joined(held)
            held, count = [{n: bits[size:].copy() for n, bits in whole.items()}], count - size
            yield {name: bits[:size] for name, bits in whole.items()}
    if count:
        yield _joined(held)


def _joined(chunks: Sequence[Rows]) -> Rows:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _length(rows: Rows) -> int:
    return len(next(iter(rows.values()), ()))


def _unequal(recording: Recording, inputs: int, outputs: int) -> UsageError:
    cause = f"Is {recording.outputs if outputs < inputs else recording.inputs} truncated?"
    if max(inputs, outputs) in (2 * min(inputs, outputs), 4 * min(inputs, outputs)):
        cause = "Is the dtype or the number of arguments right, and is neither file truncated?"
    return UsageError(
        f"{recording.inputs} has {inputs:,} inputs, and {recording.outputs} has {outputs:,} "
        f"outputs. {cause}"
    )


def _paired(
    kernel: Kernel, recording: Recording, inputs: Opened, outputs: Opened
) -> Iterator[Rows]:
    if inputs.count is not None and outputs.count not in (None, inputs.count):
        raise _unequal(recording, inputs.count, outputs.count or 0)
    pairs = itertools.zip_longest(_batches(kernel, inputs.rows), _batches(kernel, outputs.rows))
    done = 0
    for args, results in pairs:
        if _length(args or {}) != _length(results or {}):
            rest = ([_length(rows or {}) for rows in pair] for pair in pairs)
            totals = np.sum([[_length(args or {}), _length(results or {})], *rest], axis=0) + done
            raise _unequal(recording, *totals.tolist())
        for name in args.keys() & results.keys():
            given, echoed = (kernel.arguments[name].widen(rows[name]) for rows in (args, results))
            differ = (given != echoed) & ~(np.isnan(given) & np.isnan(echoed))
            if differ.any():
                row = int(differ.argmax())
                raise UsageError(
                    f"In row {done + row + 1:,}, {name} is {given[row]} in {recording.inputs} and "
                    f"{echoed[row]} in {recording.outputs}. Are these its inputs?"
                )
        done += _length(args)
        yield results | args


class CoverageCheck:
    """Finds whether a recording holds every input in the kernel's range, exactly once."""

    def __init__(self, kernel: Kernel, most_rows: int) -> None:
        self._kernel, self._whole = kernel, domain(kernel)
        self._possible = self._whole.count <= min(most_rows, MOST_INPUTS)
        self._count = 0
        self._seen: Array | None = None  # One bit for each input. None while they come in order.

    def _numbers(self, args: Sequence[Array]) -> Array:
        numbers = np.zeros(len(args[0]), np.uint64)
        for offsets, size in zip(
            _offsets(self._kernel, self._whole, args), self._whole.sizes, strict=True
        ):
            numbers = numbers * np.uint64(size) + offsets
        return numbers.view(np.int64)

    def add(self, args: Sequence[Array]) -> None:
        start, self._count = self._count, self._count + len(args[0])
        self._possible &= self._count <= self._whole.count
        if not self._possible:
            return
        numbers = self._numbers(args)
        if self._seen is None:
            if np.array_equal(numbers, np.arange(start, self._count)):
                return
            self._seen = np.zeros(self._whole.count // 8 + 1, np.uint8)
            self._seen[: start // 8], self._seen[start // 8] = 255, (1 << start % 8) - 1
        np.bitwise_or.at(self._seen, numbers >> 3, np.uint8(1) << (numbers & 7).astype(np.uint8))

    @property
    def is_complete(self) -> bool:
        if not self._possible or self._count != self._whole.count:
            return False
        seen, rest = self._seen, self._count % 8
        return seen is None or (seen[:-1].min(initial=255) == 255 and seen[-1] == (1 << rest) - 1)


def _offsets(kernel: Kernel, whole: Span, args: Sequence[Array]) -> Iterator[Array]:
    """Each argument's place in its range. One below the range wraps round, to far above it."""
    for dtype, bits, start in zip(kernel.arguments.values(), args, whole.starts, strict=True):
        yield dtype.ordinal(bits) - np.uint64(start)


def _in_range(kernel: Kernel, columns: Columns) -> Columns:
    if not kernel.domain:
        return columns
    whole = domain(kernel)
    kept = np.full(len(columns[0]), bool(whole.count))
    for offsets, size in zip(_offsets(kernel, whole, columns[:-1]), whole.sizes, strict=True):
        kept &= offsets <= np.uint64(max(size - 1, 0))
    return [column[kept] for column in columns]


def _screen(kernel: Kernel, columns: Columns, scheduler: Scheduler) -> Iterator[Screened]:
    count = len(columns[0])
    device = host_device() if count >= DEVICE_FROM else None
    if device and (reference := device_source.reference_source(kernel)):
        yield judge_recorded(kernel, device, reference, columns, scheduler)
        return
    for start in range(0, count, HOST_CHUNK):
        *args, got = (column[start : start + HOST_CHUNK] for column in columns)
        yield screen_outputs(kernel, kernel.builds[0], args, got)
        scheduler.advance(len(got))


def _sample(columns: Columns) -> Columns:
    runs = -(-len(columns[0]) // misread.RUN)
    starts = np.arange(0, runs, -(-runs // _RUNS_PER_BATCH)) * misread.RUN
    rows = (starts[:, None] + np.arange(misread.RUN)).ravel()
    return [column[rows[rows < len(column)]] for column in columns]


@contextlib.contextmanager
def _open(kernel: Kernel, recording: Recording) -> Iterator[Opened]:
    """Rows of the arguments and the result, in batches."""
    result = {GOT: kernel.dtype}
    inputs = Reading(recording.inputs, kernel.arguments, recording.format, is_recording=True)
    if recording.inputs.resolve() == recording.outputs.resolve():
        with open_rows(dataclasses.replace(inputs, columns={**kernel.arguments, **result})) as both:
            yield dataclasses.replace(both, rows=_batches(kernel, both.rows))
        return
    outputs = Reading(recording.outputs, result, recording.format, True, kernel.arguments)
    with open_rows(inputs) as args, open_rows(outputs) as results:
        count = results.count if args.count is None else args.count
        most, rows = min(args.most, results.most), _paired(kernel, recording, args, results)
        yield Opened(count, most, rows, lambda: args.warnings() + results.warnings())


def audit_recorded(kernel: Kernel, recording: Recording, scheduler: Scheduler) -> Report:
    """Audits a recording, against the budgets of the kernel's first mode."""
    kernel.require_reference()
    build = dataclasses.replace(kernel.builds[0], source=Recorded())
    kernel = dataclasses.replace(kernel, builds=(build,))
    environment = Environment("recorded", f"outputs recorded in {recording.outputs}", "", "")
    if kernel.rows:
        files = recording.inputs, recording.outputs, recording.format
        return Report(environment, (audit_recorded_rows(kernel, *files, scheduler),))
    screened: list[Screened] = []
    samples: list[Columns] = []
    read = kept = 0
    with _open(kernel, recording) as file:
        coverage = CoverageCheck(kernel, file.most)
        scheduler.expect(file.most // _USUAL_LINE_BYTES if file.count is None else file.count)
        for rows in file.rows:
            columns = [rows[column] for column in (*kernel.arguments, GOT)]
            samples.append(_sample(columns))
            read += len(columns[0])
            columns = _in_range(kernel, columns)
            kept += len(columns[0])
            coverage.add(columns[:-1])
            for latest in _screen(kernel, columns, scheduler):
                screened = [join(kernel, [*screened, latest])]
    if not kept:
        lack = f"none of its {read:,} inputs is in the range of" if read else "it has no row for"
        raise UsageError(
            f'{recording.inputs}: {lack} kernel "{kernel.name}" in {kernel.x_dtype.name}.'
        )
    warnings = file.warnings()
    if kept < read:
        warnings.append(
            f"{read - kept:,} of {read:,} rows are outside the range, and were left out."
        )
    tally = resolve_doubts(kernel, build, screened[0])
    if tally.total("failing"):
        spread = samples[:: -(-len(samples) * _RUNS_PER_BATCH * misread.RUN // _MOST_SAMPLED)]
        sample = [np.concatenate(column) for column in zip(*spread, strict=True)]
        if cause := misread.likely_cause(kernel, sample):
            raise UsageError(f"{recording.outputs} does not match its inputs. {cause}")
    result = build_result(
        kernel,
        build,
        tally,
        plan=Plan("exhaustive" if coverage.is_complete else "recorded"),
        warnings=warnings,
        broken_rules=broken_rules(build, None),
    )
    return Report(environment, (result,))
