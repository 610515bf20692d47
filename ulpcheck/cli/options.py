"""The options that several commands share, and what they come to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ulpcheck.cli.output import report_destinations
from ulpcheck.cli.overwrite import spare_headers, spare_project
from ulpcheck.cli.streams import tell

if TYPE_CHECKING:
    from ulpcheck.config.file import Config
    from ulpcheck.frontends.builder import Builder
    from ulpcheck.model.kernel import Kernel

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]


def bundle(*options: Decorator) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _option(*names: str, metavar: str, help: str, **settings: Any) -> Decorator:
    return click.option(*names, metavar=metavar, help=help, **settings)


def _flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=help)


config_option = _option(
    "--config", metavar="FILE", help="The config to use. [nearest ulpcheck.toml]"
)

kernel_options = bundle(
    _option("--expr", metavar="CUDA", help="A kernel given on the spot, over x, y, z and w."),
    _option("--ref", metavar="NUMPY", help="Its reference: an expression, or MODULE:CALLABLE."),
    _option("--code", metavar="CUDA", help="Source to put before --expr."),
    _option("--include", metavar="FILE", multiple=True, help="A header or .cu file of yours."),
    _option("-I", "--include-dirs", metavar="DIR", multiple=True, help="A folder of headers."),
    _option("-D", "--defines", metavar="NAME=VALUE", multiple=True, help="A macro."),
    _option("--compiler", metavar="NAME", help="auto, nvrtc or nvcc."),
    _option("--ptx", metavar="FILE", help="Another compiler's output."),
    _option("--entry", metavar="NAME", help="The __global__ kernel to launch."),
    _option("--args", metavar="LIST", help="Its parameters in order, such as n,x,out,0.5."),
    _option("--block", metavar="N", help="Threads in a block."),
    _option("--per-block", metavar="N", help="Elements that one block handles."),
    _option("--python", metavar="MODULE:CALLABLE", help="Torch, Triton, CuPy, Numba, JAX, NumPy."),
    _option("--arrays", metavar="LIBRARY", help="What it takes: numpy, torch, cupy or jax."),
    _option(
        "--mode", metavar="NAMES", envvar="ULPCHECK_MODE", multiple=True, help="[precise,fast]"
    ),
    _option("--dtype", metavar="NAMES", multiple=True, help="f16, bf16, f32, f64; or ARG=DTYPE."),
    config_option,
)
backend_options = bundle(
    _option("--backend", metavar="NAME", envvar="ULPCHECK_BACKEND", help="auto, cuda or emulator."),
    _option("--arch", metavar="sm_NN", envvar="ULPCHECK_ARCH", help="The GPU to compile for."),
)
coverage_options = bundle(
    _option("--range", metavar="[ARG=]LO:HI", multiple=True, help="Both ends are included."),
    _flag("--exhaustive", "Try every input, up to 2^32."),
    _option("--samples", metavar="N", help="Try a seeded sample of this size."),
    _option("--seed", metavar="N", help="The sample's seed. [0]"),
    _option("--inputs", metavar="FILE", multiple=True, help="Hard cases of your own to add."),
)
effort_options = bundle(
    _option("--search", metavar="N", help="Inputs that the worst-case search may try; 0 for none."),
    _option("--threads", metavar="N", type=click.IntRange(1, 1024), help="[one for each core]"),
)
budget_options = bundle(
    _option("--max-ulp", metavar="E", help="The largest error. Any one bound passes a result."),
    _option("--max-distance", metavar="N", help="The largest distance from correct rounding."),
    _option("--max-abs", metavar="E", help="The largest absolute error."),
    _option("--max-rel", metavar="E", help="The largest relative error."),
    _flag("--allow-flush", "Let subnormal inputs and results be taken as zero."),
    _flag("--signed-zero", "Fail a zero of the wrong sign."),
    _option("--spec", metavar="NAME", help="cuda, opencl, metal, metal-fast or wgsl bounds."),
    _option("--function", metavar="NAME", help="The function whose --spec bound applies."),
)
json_option = _option("--json", metavar="FILE", help="Write JSON too; - is standard output.")
report_options = bundle(
    json_option,
    _option("--junit", metavar="FILE", help="Write JUnit XML too."),
    _option("--markdown", metavar="FILE", help="Write Markdown for a pull request too."),
    _option("--html", metavar="FILE", help="Write a page that plots error against input too."),
)
# `check` takes all that `run` does.
audit_options = bundle(
    kernel_options,
    backend_options,
    coverage_options,
    effort_options,
    budget_options,
    report_options,
)


@dataclass(frozen=True)
class Request:
    """A command's options, checked."""

    config: "Config"
    keys: dict[str, Any]  # Those that are kernel keys.
    rest: dict[str, Any]  # The others, where they were given.

    @classmethod
    def read(cls, options: dict[str, Any]) -> "Request":
        from ulpcheck.config import keys
        from ulpcheck.config.file import find_config

        given = {name: value for name, value in options.items() if value not in (None, (), False)}
        own = {name: given.pop(name) for name in list(given) if name in keys.KERNEL_KEYS}
        config = find_config(Path(given["config"]) if "config" in given else None)
        checked = keys.checked(own, keys.KERNEL_KEYS, "The command")
        spare_project(report_destinations(given), config, checked)
        return cls(config, checked, given)

    @property
    def sets_budget(self) -> bool:
        from ulpcheck.config.keys import BOUND_KEYS

        return bool(self.keys.keys() & {*BOUND_KEYS, "spec", "signed_zero"})

    def kernels(self, names: Sequence[str]) -> "list[Kernel]":
        from ulpcheck.config.selection import select

        kernels = select(names, self.keys, self.config, tell)
        spare_headers(report_destinations(self.rest), kernels)
        return kernels

    def backend(self) -> "Builder":
        from ulpcheck.frontends.builder import open_builder

        settings = self.config.shared | self.rest
        return open_builder(settings.get("backend", "auto"), settings.get("arch"))
