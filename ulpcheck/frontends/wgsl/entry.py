"""The front end of a compute entry in WGSL."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.backends.runner import Runner
from ulpcheck.backends.shader import ShaderRunner, Sizes, group_counts, is_out
from ulpcheck.backends.shader_rows import ShaderRowRunner
from ulpcheck.backends.webgpu import Adapter, Slot, open_adapter
from ulpcheck.errors import UsageError, suggest, within
from ulpcheck.frontends.protocol import Built
from ulpcheck.frontends.wgsl.buffers import Buffer, infer, match
from ulpcheck.frontends.wgsl.declarations import Declaration, reached_from
from ulpcheck.frontends.wgsl.layout import Types
from ulpcheck.frontends.wgsl.module import Module
from ulpcheck.frontends.wgsl.source import WgslSource, as_built, judge_device, mode_warnings
from ulpcheck.frontends.wgsl.workgroup import check_written_size, checked_size, clearing_memory
from ulpcheck.frontends.whole_kernel import WholeKernel
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.sizes import row_sizes
from ulpcheck.toolchain.arguments import OUT

_TRIAL_SIZE = 1024  # The n or rows with which expressions are checked before any dispatch.


def _buffer(variable: Declaration, types: Types, code: str) -> Buffer:
    """`code` is that of the functions which the entry reaches."""
    if not variable.qualifiers:
        raise UsageError(f"it uses {variable.name}, a {variable.type}. Only buffers can be filled.")
    kind = "storage" if "read_write" in variable.qualifiers else "read-only-storage"
    if "uniform" in variable.qualifiers:
        kind = "uniform"
    group, binding = (types.evaluate(variable.attributes[name]) for name in ("group", "binding"))
    store = rf"(?<![\w.]){variable.name}[\w.]*\s*\[[^;{{}}=]*\][\w.]*\s*[-+*/]?=(?!=)"
    return Buffer(
        Slot(group, binding, kind),
        variable.name,
        variable.type,
        types.layout(variable.type),
        is_assigned=bool(re.search(store, code)),
    )


def _buffers(variables: Sequence[Declaration], types: Types) -> list[Buffer]:
    """The buffers among these declarations, by group and then by binding."""
    code = " ".join(each.rest for each in variables if each.keyword == "fn")
    found = [_buffer(each, types, code) for each in variables if "binding" in each.attributes]
    return sorted(found, key=lambda buffer: buffer.slot)


@dataclass(frozen=True, kw_only=True)
class WgslEntry(WgslSource):
    KEYS: ClassVar[Mapping[str, Key]] = {
        **WgslSource.KEYS,
        **{
            name: WholeKernel.KEYS[name] for name in ("entry", "args", "block", "per_block", "grid")
        },
    }
    CHOSEN_BY = "entry"
    takes_rows = True

    entry: str
    args: tuple[str, ...] = ()
    block: int | tuple[str, ...] | None = None
    per_block: int | None = None
    grid: tuple[str, ...] = ()

    def argument_text(self) -> str:
        return " ".join(self.args)

    def definition(self) -> Location | None:
        return self.function_location([self.entry])

    def _declaration(self, module: Module, adapter: Adapter) -> Declaration:
        """The entry's declaration, in a module that is known to be valid."""
        if not (self.include or self.code):
            raise UsageError("it has no code. An `entry` needs `include` or `code`.")
        declarations = module.declarations
        entries = [name for name, each in declarations.items() if "compute" in each.attributes]
        entry = declarations[self.entry] if self.entry in entries else None
        if entry:
            check_written_size(entry, adapter)
        module.validate(adapter)
        if not entry:
            hint = "For a plain function, call it in `expr`."
            if entries and self.entry not in declarations:
                hint = suggest(self.entry, entries)
            raise UsageError(f'there is no @compute entry "{self.entry}". {hint}')
        return entry

    def _words(self, kernel: Kernel, used: Sequence[Buffer], types: Types) -> list[str]:
        """A word for each buffer that the entry uses. `args` may have the others' too."""
        words = list(self.args)
        if not words:
            return infer(used, list(kernel.arguments), "cols" if kernel.rows else "n")
        declared = [each for each in types.declarations.values() if "binding" in each.attributes]
        if len(used) < len(words) == len(declared):
            names = [buffer.name for buffer in _buffers(declared, types)]
            return [words[names.index(buffer.name)] for buffer in used]
        return words

    def _check_block(self, workgroup: Sizes, adapter: Adapter) -> None:
        """Refuse a `block` that is not the workgroup's size, which is set in the source."""
        if self.block is None:
            return
        written = self.block if isinstance(self.block, tuple) else (str(self.block),)
        given = group_counts(written, row_sizes(_TRIAL_SIZE, _TRIAL_SIZE))
        adapter.check_workgroup(given)
        if given != workgroup:
            raise UsageError(
                f"its workgroup has {math.prod(workgroup)} threads, and `block` cannot change "
                "that. Edit @workgroup_size, or set its override with -D."
            )

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        adapter = open_adapter()
        with within(f'Kernel "{kernel.name}"'):
            if kernel.rows and self.per_block:
                raise UsageError(
                    "a row kernel has no `per_block`. Give its `grid`, such as rows/4."
                )
            module = self.module(build.mode)
            entry = self._declaration(module, adapter)
            types = Types(module.declarations, functools.partial(module.evaluate, adapter))
            workgroup = checked_size(entry, types, adapter)
            self._check_block(workgroup, adapter)
            buffers = _buffers(reached_from(self.entry, module.declarations), types)
            words = self._words(kernel, buffers, types)
            sizes = (
                row_sizes(_TRIAL_SIZE, kernel.rows.cols[-1]) if kernel.rows else {"n": _TRIAL_SIZE}
            )
            fillings = match(words, buffers, {**kernel.arguments, OUT: kernel.dtype}, sizes)
            text = clearing_memory(module.text, entry, types)
            pipeline = module.load(adapter, self.entry, [buffer.slot for buffer in buffers], text)
            names = tuple(buffer.name for buffer in buffers)
            warnings = (*module.warnings, *mode_warnings(build.mode))
            runner: Runner
            if kernel.rows:
                runner = ShaderRowRunner(
                    kernel, lambda sizes: pipeline, fillings, names, self.grid, warnings
                )
            else:
                (out,) = (b for b, own in zip(buffers, fillings, strict=True) if is_out(own))
                per_group = self.per_block or math.prod(workgroup) * out.per_element(kernel.dtype)
                judge = judge_device(adapter, backend)
                runner = ShaderRunner(
                    pipeline, fillings, kernel.dtype, per_group, judge, warnings, self.grid
                ).tried_out(kernel, names)
        return as_built(runner, adapter, module, self.entry, words, self.per_block, self.grid)
