"""The built-in kernels, and which kernels a command's names and options choose."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ulpcheck.config.file import Config, Declaration, inherit, read_config
from ulpcheck.config.keys import ByCase, Table
from ulpcheck.config.resolve import SOURCE_KEYS, LeftOut, resolve, supports
from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import BF16, DTYPES, F16, Dtype
from ulpcheck.model.kernel import Kernel

DEFAULT_NAMES = ("expm1", "divide", "trig")
EVERYTHING = "all"

_WHY = "Run one by its name to see why."

# The built-in groups that audit other dtypes than f32, unless --dtype is given.
_GROUP_DTYPES = {
    EVERYTHING: tuple(dtype for dtype in DTYPES.values() if dtype.is_float),
    "half": (F16, BF16),
}


@functools.cache
def built_in_kernels() -> Mapping[str, Declaration]:
    folder = Path(__file__).parents[1] / "kernels"
    files = (read_config(path, built_in=True) for path in sorted(folder.glob("*.toml")))
    return {name: kernel for file in files for name, kernel in file.kernels.items()}


def own_kernels(config: Config) -> dict[str, Declaration]:
    """The config's. One that has a built-in's name, and no code or reference, amends it."""
    return {
        name: dataclasses.replace(own, keys=inherit(built_in_kernels()[name].keys, own.keys))
        if not own.keys.keys() & {*SOURCE_KEYS, "ref"} and name in built_in_kernels()
        else own
        for name, own in config.kernels.items()
    }


def groups(kernels: Mapping[str, Declaration]) -> dict[str, list[Declaration]]:
    found: dict[str, list[Declaration]] = {}
    for kernel in kernels.values():
        for group in dict.fromkeys(kernel.keys.get("group", ())):
            found.setdefault(group, []).append(kernel)
    return found


def find(name: str, config: Config) -> tuple[list[Declaration], bool]:
    """The kernels that a name stands for, and whether it is a group's. The user's come first."""
    own = own_kernels(config)
    if name in own:
        return [own[name]], False
    if name in groups(own):
        return groups(own)[name], True
    built_in = built_in_kernels()
    if name in built_in:
        return [built_in[name]], False
    named = groups(built_in) | {EVERYTHING: list(built_in.values())}
    if name not in named:
        hint = suggest(name, [*own, *groups(own), *built_in, *named])
        raise UsageError(f'There is no kernel or group "{name}". {hint} See `ulpcheck list`.')
    return named[name], True


def declared(names: Sequence[str], config: Config) -> list[Declaration]:
    """The kernels that the names stand for. With none: the config's, then the built-in ones."""
    own = own_kernels(config)
    rest = [kernel for name, kernel in built_in_kernels().items() if name not in own]
    chosen = {kernel.name: kernel for name in names for kernel in find(name, config)[0]}
    return list(chosen.values()) or [*own.values(), *rest]


def on_the_spot(table: Table, name: str = "") -> Declaration:
    """A kernel given by options or by the Python API. By default its code is its name."""
    # In reverse, so that a PTX file's kernel is named after its entry.
    given = (table.get(key) for key in (*reversed(SOURCE_KEYS), "ref"))
    label = next((str(v) for v in given if v is not None and not isinstance(v, ByCase)), "kernel")
    return Declaration(name or " ".join(label.split()), table)


def select(
    names: Sequence[str],
    options: Table,
    config: Config,
    tell: Callable[[str], None] = warnings.warn,
) -> list[Kernel]:
    """The kernels that `ulpcheck run NAME... OPTION...` audits. `options` are checked keys.

    A group leaves out what --spec has no bound for, and `tell` gets a sentence on that.
    """
    if options.keys() & SOURCE_KEYS or ("ref" in options and not names):
        if names:
            raise UsageError(f'Give a kernel by name ("{names[0]}") or by its code, not both.')
        return resolve(on_the_spot(options), {}, config.modes)
    by_default = not names and not config.path
    if not names:
        names = list(config.kernels) if config.path else DEFAULT_NAMES
    if not names:
        raise UsageError(f"{config.path} declares no kernel. Add a [kernels.NAME] table to it.")
    chosen: dict[tuple[str, str], Kernel] = {}
    left_out: LeftOut = []
    for name in names:
        declarations, is_group = find(name, config)
        natural = _GROUP_DTYPES.get(name) if declarations[0].built_in else None
        lenient = left_out if "spec" in options and (is_group or by_default) else None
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
    declaration: Declaration, options: Table, natural: Sequence[Dtype] | None
) -> Table | None:
    """The options for a member of a group, which sits out the dtypes that it lacks."""
    wanted = options.get("dtype", {}).get("result") or natural
    if not wanted:
        return options
    dtypes = tuple(dtype for dtype in wanted if supports(declaration, dtype))
    return options | {"dtype": options.get("dtype", {}) | {"result": dtypes}} if dtypes else None
