"""The built-in kernels, and which kernels a command's names and options choose."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ulpcheck.config.cases import ByCase
from ulpcheck.config.file import Config, Declaration, read_config
from ulpcheck.config.resolve import resolve, supports
from ulpcheck.config.settings import Settings
from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import ARITHMETIC_FLOATS, BF16, F16, Dtype
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.source import FrontEnds

DEFAULT_NAMES = ("expm1", "divide", "trig")
EVERYTHING = "all"  # The elementwise CUDA kernels. Baselines of this group hold no others.
_APART = {"rows", "metal"}  # The groups that it leaves out.

LeftOut = list[tuple[str, str, str]]  # Each a kernel, a dtype and a mode.

_WHY = "Run one by its name to see why."

# The built-in groups that audit other dtypes than f32, unless --dtype is given.
_GROUP_DTYPES = {
    EVERYTHING: ARITHMETIC_FLOATS,
    "half": (F16, BF16),
}


def built_in_kernels(front_ends: FrontEnds) -> Mapping[str, Declaration]:
    return _read_catalogue(tuple(front_ends))


@functools.cache
def _read_catalogue(front_ends: FrontEnds) -> Mapping[str, Declaration]:
    paths = sorted((Path(__file__).parents[1] / "kernels").glob("*.toml"))
    files = (read_config(front_ends, path, built_in=True) for path in paths)
    return {name: kernel for file in files for name, kernel in file.kernels.items()}


def own_kernels(config: Config) -> dict[str, Declaration]:
    """The config's kernels. One with a built-in's name, and no code or reference, amends it."""
    kernels = dict(config.kernels)
    for name, own in config.kernels.items():
        if own.settings.code or own.settings.ref is not None:
            continue
        if built_in := built_in_kernels(config.front_ends).get(name):
            amended = own.settings.inheriting(built_in.settings)
            kernels[name] = dataclasses.replace(own, settings=amended)
    return kernels


def groups(kernels: Mapping[str, Declaration]) -> dict[str, list[Declaration]]:
    found: dict[str, list[Declaration]] = {}
    for kernel in kernels.values():
        for group in dict.fromkeys(kernel.settings.group or ()):
            found.setdefault(group, []).append(kernel)
    return found


def find(name: str, config: Config) -> tuple[list[Declaration], bool]:
    """The kernels that a name stands for, and whether it is a group's. The user's come first."""
    own = own_kernels(config)
    if name in own:
        return [own[name]], False
    if name in groups(own):
        return groups(own)[name], True
    built_in = built_in_kernels(config.front_ends)
    if name in built_in:
        return [built_in[name]], False
    elementwise = [own for own in built_in.values() if _APART.isdisjoint(own.settings.group or ())]
    named = groups(built_in) | {EVERYTHING: elementwise}
    if name not in named:
        hint = suggest(name, [*own, *groups(own), *built_in, *named])
        raise UsageError(f'There is no kernel or group "{name}". {hint} See `ulpcheck list`.')
    return named[name], True


def declared(names: Sequence[str], config: Config) -> list[Declaration]:
    """The kernels that the names stand for. With none: the config's, then the built-in ones."""
    own = own_kernels(config)
    rest = [
        kernel for name, kernel in built_in_kernels(config.front_ends).items() if name not in own
    ]
    chosen = {kernel.name: kernel for name in names for kernel in find(name, config)[0]}
    return list(chosen.values()) or [*own.values(), *rest]


def on_the_spot(settings: Settings, name: str = "") -> Declaration:
    """A kernel given by options or by the Python API. By default its code is its name."""
    # In reverse, so that a PTX file's kernel is named after its entry.
    given = (*reversed(settings.code.values()), settings.ref)
    label = next((str(v) for v in given if v is not None and not isinstance(v, ByCase)), "kernel")
    return Declaration(name or " ".join(label.split()), settings)


def config_kernels(config: Config) -> list[Kernel]:
    """All that the config declares, with no option to change them."""
    return select([], Settings(front_ends=config.front_ends), config) if config.kernels else []


def select(
    names: Sequence[str],
    options: Settings,
    config: Config,
    tell: Callable[[str], None] = warnings.warn,
) -> list[Kernel]:
    """The kernels that `ulpcheck run NAME... OPTION...` audits.

    A group leaves out what --spec has no bound for, and `tell` gets a sentence on that.
    """
    if options.code or (options.ref is not None and not names):
        if names:
            raise UsageError(f'Give a kernel by name ("{names[0]}") or by its code, not both.')
        return resolve(on_the_spot(options), options.with_only({}), config.modes)
    by_default = not names and not config.path
    if not names:
        names = list(config.kernels) if config.path else DEFAULT_NAMES
    if not names:
        raise UsageError(f"{config.path} declares no kernel. Add a [kernels.NAME] table to it.")
    chosen: dict[tuple[str, str], Kernel] = {}
    left_out: LeftOut = []

    def leave_out(kernel: str, dtype: str, mode: str) -> None:
        left_out.append((kernel, dtype, mode))

    for name in names:
        declarations, is_group = find(name, config)
        natural = _GROUP_DTYPES.get(name) if declarations[0].built_in else None
        lenient = leave_out if options.spec is not None and (is_group or by_default) else None
        for declaration in declarations:
            narrowed = _narrow(declaration, options, natural) if is_group else options
            if narrowed is not None:
                for kernel in resolve(declaration, narrowed, config.modes, lenient):
                    chosen.setdefault((kernel.name, kernel.dtype.name), kernel)
    if left_out and not chosen:
        raise UsageError(f"The spec bounds no kernel of {', '.join(names)}. {_WHY}")
    if not chosen:
        raise UsageError(f"No kernel of {', '.join(names)} has that dtype. See `ulpcheck list`.")
    if left_out:
        tell(f"Not judged, since the spec has no bound: {_listed(left_out, chosen)}. {_WHY}")
    return list(chosen.values())


def _listed(left_out: LeftOut, chosen: Mapping[tuple[str, str], Kernel]) -> str:
    """Each kernel, and which dtypes and modes if it is not all of them."""
    audited = {name for name, _ in chosen}
    parts: dict[str, dict[str, None]] = {}
    for name, dtype, mode in left_out:
        parts.setdefault(name, {})[f"{dtype} {mode}" if (name, dtype) in chosen else dtype] = None
    return ", ".join(
        f"{name} ({', '.join(own)})" if name in audited else name for name, own in parts.items()
    )


def _narrow(
    declaration: Declaration, options: Settings, natural: Sequence[Dtype] | None
) -> Settings | None:
    """The options for a member of a group, which sits out the dtypes that it lacks."""
    wanted = options.dtypes.result or natural
    if not wanted:
        return options
    dtypes = tuple(dtype for dtype in wanted if supports(declaration, dtype))
    return options.with_result_dtypes(dtypes) if dtypes else None
