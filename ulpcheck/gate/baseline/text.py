"""The baseline as text. docs/internals/baseline-format.md describes the format."""

import json
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import DTYPES, Dtype
from ulpcheck.floats.text import hex_float
from ulpcheck.gate.baseline.entry import (
    COUNTED,
    KNOWN,
    MAXIMA,
    NATURAL,
    SAMPLE,
    Baseline,
    Binades,
    Criteria,
    Entry,
    FigureLine,
    LineCount,
    Record,
    RegimeCriteria,
    RegimeRecord,
    Settings,
    StoredWitness,
    TypicalErrors,
    TypicalLine,
)
from ulpcheck.gate.baseline.runs import stretches
from ulpcheck.model.budget import METRICS
from ulpcheck.model.recipe import RowWitness, parse_recipe
from ulpcheck.model.result import EXHAUSTIVE
from ulpcheck.model.tally import Witness

# Format 2 adds the lines settings, group, survey, typical, natural and rows.
VERSION = 2

_TITLE, _LAST_LINE = "ulpcheck baseline", "end of baseline"
_ADVICE = "# Written by `ulpcheck check --update`. Commit it, and review its changes like code."
_REPAIR = "Restore it from version control, or delete it and run `ulpcheck check --update`."
_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')
_BINADES = re.compile(r"(\+-|\+|-)(.+)\.\.(.+)")
_MERGE_MARKER = re.compile(r"[<>=|]{7}")


def _quoted(word: object) -> str:
    text = str(word)
    plain = re.fullmatch(r"[\w.+=:%^/-]+", text, re.ASCII)
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _say(depth: int, *words: object) -> str:
    return "  " * depth + " ".join(map(_quoted, words))


def _flat(pairs: Mapping[str, object]) -> list[object]:
    return [word for pair in pairs.items() for word in pair]


def _pairs(words: Sequence[str]) -> dict[str, str]:
    return dict(zip(words[::2], words[1::2], strict=True))


def _shift(dtype: Dtype) -> int:
    return dtype.bias if dtype.is_float else 1


def edge(size: int, dtype: Dtype) -> str:
    """The magnitude at which a binade starts."""
    return f"2^{size - _shift(dtype)}" if size else "0"


def _binades_text(binades: Binades, dtype: Dtype) -> str:
    return f"{binades.signs}{edge(binades.first, dtype)}..{edge(binades.last + 1, dtype)}"


def _read_binades(word: str, dtype: Dtype) -> Binades:
    signs, *ends = _BINADES.findall(word)[0]
    first, stop = (0 if end == "0" else int(end[2:]) + _shift(dtype) for end in ends)
    if not 0 <= first < stop <= dtype.binades // 2:
        raise ValueError(word)
    return Binades(first, stop - 1, signs)


def _number_text(bits: int, dtype: Dtype) -> str:
    value = float(dtype.widen(bits))
    if math.isnan(value):
        return f"nan:{bits:x}"
    return hex_float(value) if dtype.is_float else str(int(value))


def _read_number(word: str, dtype: Dtype) -> int:
    if word.startswith("nan:"):
        return int(dtype.unsigned.type(int(word[4:], 16)))
    return int(dtype.round([float.fromhex(word) if dtype.is_float else int(word)])[0])


def _line_text(line: FigureLine, dtype: Dtype) -> str:
    parts = [f"{name} {value:.4g}" for name, value in line.maxima.items()]
    if not parts and line.counts.get("wrong_class", LineCount(0, 0)).peak < 100:
        parts.append("rounded")
    parts += [f"{name} {count.total} {count.peak:.4g}%" for name, count in line.counts.items()]
    return f"      {_binades_text(line.binades, dtype):16} {'  '.join(parts)}"


def _read_line(words: Sequence[str], dtype: Dtype) -> FigureLine:
    at = {word: index for index, word in enumerate(words)}
    maxima = {name: float(words[at[name] + 1]) for name in MAXIMA if name in at}
    counts = {
        name: LineCount(int(words[at[name] + 1]), float(words[at[name] + 2].rstrip("%")))
        for name in COUNTED
        if name in at
    }
    return FigureLine(_read_binades(words[0], dtype), maxima, counts)


def _regime_text(entry: Entry, index: int, regime: RegimeCriteria) -> Iterator[str]:
    dtypes = (*entry.criteria.arguments.values(), DTYPES[entry.key[1]])
    expect = ("expect", regime.expect) if regime.expect else ()
    bounds = (f"max_{metric}={limit}" for metric, limit in regime.bounds)
    yield _say(1, "regime", regime.name, regime.where, *expect, *bounds, *regime.switches)
    for name in KNOWN:
        if pieces := stretches(entry.known.get((index, name), ()), dtypes[0]):
            yield _say(2, "known", name, *(_binades_text(piece, dtypes[0]) for piece in pieces))
    for stored in entry.worst.get(index, ()):
        if entry.criteria.rows:
            own = RowWitness.of(stored.witness)
            args = [str(own.recipe), str(own.column), "nan" if own.has_nan else "numbers"]
            got = _number_text(own.got, dtypes[-1])
        else:
            *args, got = map(_number_text, (*stored.witness.input, stored.witness.got), dtypes)
        error = () if stored.ulp is None else ("ulp", f"{stored.ulp:.5g}")
        yield _say(2, "worst", *args, "gives", got, *error)
    for typical in entry.typical.lines.get(index, ()) if entry.typical else ():
        yield _say(2, "typical", _binades_text(typical.binades, dtypes[0]), f"{typical.ulp:.3g}")
    for kind, record in sorted(entry.records.items()):
        if measured := record.regimes.get(index):
            yield _say(2, kind, measured.digest)
            yield from (_line_text(line, dtypes[0]) for line in measured.lines)


def _settings_text(settings: Settings) -> Iterator[str]:
    pairs: dict[str, object] = {
        "allow_growth": json.dumps(settings.allow_growth),
        "exhaustive": json.dumps(settings.exhaustive),
    }
    if settings.inputs:
        pairs |= {"inputs": settings.inputs, "checksum": settings.inputs_checksum}
    yield _say(1, "settings", *_flat(pairs))
    yield from (_say(1, "group", group) for group in settings.groups)


def _read_settings(pairs: Mapping[str, str], groups: Sequence[Sequence[str]]) -> Settings:
    return Settings(
        pairs["allow_growth"] == "true",
        pairs["exhaustive"] == "true",
        int(pairs.get("inputs", 0)),
        pairs.get("checksum", "0"),
        tuple(group for (group,) in groups),
    )


def _entry_text(entry: Entry) -> Iterator[str]:
    criteria = entry.criteria
    yield _say(0, "kernel", *entry.key, "from", "config" if entry.declared else "command")
    yield _say(1, "arguments", *_flat({name: d.name for name, d in criteria.arguments.items()}))
    if criteria.rows:
        yield _say(1, "rows", *criteria.rows)
    body = (criteria.body,) if criteria.body else ()
    yield _say(1, "reference", criteria.reference, *body)
    if not criteria.saturates:
        yield _say(1, "saturate", "false")
    yield from (_say(1, "range", name, *map(repr, ends)) for name, ends in criteria.domain.items())
    yield from (_say(1, "rule", *rule) for rule in criteria.rules)
    if entry.settings:
        yield from _settings_text(entry.settings)
    yield _say(1, "built", *_flat(entry.built))
    for kind, record in sorted(entry.records.items()):
        plan = {"plan": record.plan} if kind != EXHAUSTIVE else {}
        yield _say(1, "coverage", kind, *_flat({**record.settings, **plan, "on": record.device}))
    if typical := entry.typical:
        yield _say(1, "survey", "samples", typical.samples, "plan", typical.plan)
    for index, regime in enumerate(criteria.regimes):
        yield from _regime_text(entry, index, regime)


def _read_regime(name: str, where: str, *words: str) -> RegimeCriteria:
    expect = ""
    if words[:1] == ("expect",):
        expect, words = words[1], words[2:]
    parts = [word.partition("=") for word in words]
    bounds = tuple((key.removeprefix("max_"), limit) for key, equals, limit in parts if equals)
    if not {metric for metric, _ in bounds} <= set(METRICS):
        raise ValueError(bounds)
    return RegimeCriteria(name, where, expect, bounds, tuple(key for key, eq, _ in parts if not eq))


def _read_witness(words: Sequence[str], dtypes: Sequence[Dtype], is_row: bool) -> Witness:
    if is_row:
        recipe, column, others, _, result = words[:5]
        got = _read_number(result, dtypes[-1])
        return RowWitness(parse_recipe(recipe), int(column), others == "nan", got).witness
    *args, got = map(_read_number, (*words[: len(dtypes) - 1], words[len(dtypes)]), dtypes)
    return Witness(tuple(args), got)


def _read_entry(lines: Sequence[str]) -> Entry:
    rows = [[json.loads(w) if w[0] == '"' else w for w in _WORD.findall(line)] for line in lines]

    def said(tag: str) -> list[list[str]]:
        return [row[1:] for row in rows if row[0] == tag]

    ((name, dtype, mode, _, origin),) = said("kernel")
    arguments = {argument: DTYPES[own] for argument, own in _pairs(said("arguments")[0]).items()}
    first, dtypes = arguments["x"], (*arguments.values(), DTYPES[dtype])
    coverages = {kind: _pairs(words) for kind, *words in said("coverage")}
    measured: dict[str, dict[int, tuple[str, list[FigureLine]]]] = {kind: {} for kind in coverages}
    known, worst, index = {}, dict[int, tuple[StoredWitness, ...]](), -1
    figures: list[FigureLine] = []
    typical_lines: dict[int, tuple[TypicalLine, ...]] = {}
    for tag, *words in rows:
        if tag == "regime":
            index += 1
        elif tag == "known":
            pieces = (_read_binades(word, first) for word in words[1:])
            known[index, words[0]] = frozenset(b for piece in pieces for b in piece.members(first))
        elif tag == "worst":
            ulp = float(words[-1]) if words[-2] == "ulp" else None
            witness = StoredWitness(_read_witness(words, dtypes, bool(said("rows"))), ulp)
            worst[index] = (*worst.get(index, ()), witness)
        elif tag == "typical":
            line = TypicalLine(_read_binades(words[0], first), float(words[1]))
            typical_lines[index] = (*typical_lines.get(index, ()), line)
        elif tag in (SAMPLE, EXHAUSTIVE, NATURAL):
            _, figures = measured[tag][index] = (words[0], [])
        elif tag[0] in "+-":
            figures.append(_read_line([tag, *words], first))
    records = {
        kind: Record(
            pairs.get("plan", EXHAUSTIVE),
            {key: int(pairs[key]) for key in ("seed", "samples", "search") if key in pairs},
            pairs["on"],
            {i: RegimeRecord(digest, tuple(own)) for i, (digest, own) in measured[kind].items()},
        )
        for kind, pairs in coverages.items()
    }
    if records.keys() - {NATURAL} not in ({SAMPLE}, {EXHAUSTIVE}, {SAMPLE, EXHAUSTIVE}):
        raise ValueError(records)
    ((reference, *body),) = said("reference")
    criteria = Criteria(
        arguments,
        reference,
        "".join(body),
        {argument: (float(low), float(high)) for argument, low, high in said("range")},
        tuple(_read_regime(*words) for words in said("regime")),
        tuple((verb, instruction) for verb, instruction in said("rule")),
        tuple(word for words in said("rows") for word in words),
        not said("saturate"),
    )
    built = _pairs(said("built")[0])
    settings = typical = None
    if said("settings"):
        settings = _read_settings(_pairs(said("settings")[0]), said("group"))
    if said("survey"):
        survey = _pairs(said("survey")[0])
        typical = TypicalErrors(int(survey["samples"]), survey["plan"], typical_lines)
    key, declared = (name, dtype, mode), origin == "config"
    return Entry(key, declared, criteria, built, records, known, worst, settings, typical)


def _seal(lines: Sequence[str]) -> str:
    """An entry's last line. It has its own checksum, so that git can merge different kernels."""
    text = "\n".join(line.strip() for line in lines)
    return f"end {zlib.crc32(text.encode()):08x}"


def _version(entry: Entry) -> int:
    """The earliest format that holds all of an entry.

    A reader of format 1 would skip some of the later lines, and so gate on less than is stored.
    """
    return 2 if entry.settings or entry.typical or NATURAL in entry.records else 1


def baseline_text(baseline: Baseline) -> str:
    version = max(map(_version, baseline.values()), default=1)
    lines = [f"{_TITLE} {version}", _ADVICE, ""]
    for key in sorted(baseline):
        own = list(_entry_text(baseline[key]))
        lines += [*own, _seal(own), ""]
    return "\n".join([*lines, _LAST_LINE, ""])


def _check_whole(lines: Sequence[tuple[int, str]], name: str) -> None:
    for number, line in lines:
        if _MERGE_MARKER.match(line):
            raise UsageError(
                f"{name} holds a merge marker at line {number}. Keep one side's file whole, then "
                "run `ulpcheck check --update`."
            )
    if not lines:
        raise UsageError(f"{name} is empty. {_REPAIR}")
    title = re.fullmatch(rf"{_TITLE} ([1-9]\d{{0,8}})", lines[0][1])
    if title and int(title[1]) > VERSION:
        raise UsageError(
            f"{name} comes from a newer version of ulpcheck: its format is {title[1]}, and this "
            f"one reads up to {VERSION}. Upgrade ulpcheck."
        )
    if not title and not f"{_TITLE} ".startswith(lines[0][1]):
        raise UsageError(f'{name} is not a baseline, which starts with "{_TITLE}". Check the path.')
    if not title or lines[-1][1] != _LAST_LINE:
        raise UsageError(f'{name} is truncated: its last line is not "{_LAST_LINE}". {_REPAIR}')


def parse_baseline(text: str, name: str) -> Baseline:
    stripped = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    lines = [(number, line) for number, line in stripped if line and not line.startswith("#")]
    _check_whole(lines, name)
    baseline, start = {}, 1
    while start < len(lines) - 1:
        stop = next(i for i in range(start, len(lines)) if lines[i][1].startswith("end "))
        own = [line for _, line in lines[start:stop]]
        damaged = f"{name} is damaged or was edited: the entry at line {lines[start][0]}"
        if lines[stop][1] != _seal(own):
            raise UsageError(f"{damaged} does not match its checksum. {_REPAIR}")
        try:
            entry = _read_entry(own)
        except (ValueError, LookupError, TypeError, OverflowError):
            raise UsageError(f"{damaged} cannot be understood. {_REPAIR}") from None
        if entry.key in baseline:
            raise UsageError(f"{damaged} is the second for its kernel and mode. Delete one.")
        baseline[entry.key], start = entry, stop + 1
    return baseline
