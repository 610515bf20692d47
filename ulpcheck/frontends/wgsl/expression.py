"""The front end of an expression in WGSL, which ulpcheck wraps in a compute entry."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.backends.choose import Backend
from ulpcheck.backends.shader import ShaderRunner
from ulpcheck.backends.webgpu import Slot, open_adapter
from ulpcheck.errors import UsageError, within
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.frontends.cuda.expression import CudaExpression
from ulpcheck.frontends.protocol import Built
from ulpcheck.frontends.wgsl.declarations import reached_from, without_comments
from ulpcheck.frontends.wgsl.meaning import meaning
from ulpcheck.frontends.wgsl.module import Piece
from ulpcheck.frontends.wgsl.source import WgslSource, as_built, judge_device, mode_warnings
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location
from ulpcheck.model.source import Mode
from ulpcheck.toolchain.arguments import OUT, ArrayArgument
from ulpcheck.toolchain.definitions import called_names

_ENTRY = "ulpcheck_map"
_WORKGROUP = 256  # The most that every adapter allows.
_TYPES = ("f32", "f16", "i32")


def _wrapped(expr: str, kernel: Kernel, workgroup: int) -> list[Piece]:
    """The expression as a function, and an entry that calls it once in each thread."""
    types = {name: dtype.name for name, dtype in kernel.arguments.items()}
    result = kernel.dtype.name
    for own in (*types.values(), result):
        if own not in _TYPES:
            raise UsageError(f"WGSL has no {own}. Use --dtype f32 or f16.")
    buffers = "\n".join(
        f"@group(0) @binding({index}) var<storage, read_write> ulpcheck_{name}: array<{own}>;"
        for index, (name, own) in enumerate({**types, OUT: result}.items())
    )
    parameters = ", ".join(f"{name}: {own}" for name, own in types.items())
    elements = ", ".join(f"ulpcheck_{name}[ulpcheck_id.x]" for name in types)
    entry = (
        f"{buffers}\n@compute @workgroup_size({workgroup})\n"
        f"fn {_ENTRY}(@builtin(global_invocation_id) ulpcheck_id: vec3<u32>) {{\n"
        f"    ulpcheck_{OUT}[ulpcheck_id.x] = ulpcheck_expr({elements});\n}}"
    )
    before = f"fn ulpcheck_expr({parameters}) -> {result} {{ return {result}("
    return [Piece("expr", expr, before, "\n); }"), Piece("ulpcheck", entry)]


@dataclass(frozen=True, kw_only=True)
class WgslExpression(WgslSource):
    KEYS: ClassVar[Mapping[str, Key]] = {
        "expr": CudaExpression.KEYS["expr"],
        **WgslSource.KEYS,
        "block": CudaExpression.KEYS["block"],
    }
    CHOSEN_BY = "expr"
    has_lanes = False

    expr: str
    block: int | tuple[str, ...] | None = None

    @property
    def expression(self) -> str:
        return self.expr

    def argument_text(self) -> str:
        return without_comments(self.expr)

    def default_reference(
        self, name: str, dtype: Dtype, arguments: Mapping[str, Dtype], mode: Mode
    ) -> str | None:
        integers = [key for key, own in arguments.items() if not own.is_float]
        return meaning(self.expr, integers)

    def definition(self) -> Location | None:
        return self.function_location(called_names(self.expr))

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        adapter, workgroup = open_adapter(), self.block or _WORKGROUP
        names = [*kernel.arguments, OUT]
        with within(f'Kernel "{kernel.name}"'):
            if isinstance(workgroup, tuple):
                raise UsageError("the `block` of an expression is one number.")
            adapter.check_workgroup((workgroup, 1, 1))
            module = self.module(build.mode, *_wrapped(self.expr, kernel, workgroup))
            for used in reached_from("ulpcheck_expr", module.declarations):
                if "binding" in used.attributes:
                    raise UsageError(
                        f"it reads the buffer {used.name}, which an expression cannot fill. Name "
                        "a compute entry with --entry, and fill its buffers with --args."
                    )
            slots = [Slot(0, index, "storage") for index in range(len(names))]
            pipeline = module.load(adapter, _ENTRY, slots)
        runner = ShaderRunner(
            pipeline,
            tuple(map(ArrayArgument, names)),
            kernel.dtype,
            per_group=workgroup,
            judge_device=judge_device(adapter, backend),
            warnings=(*module.warnings, *mode_warnings(build.mode)),
        )
        return as_built(runner, adapter, module)
