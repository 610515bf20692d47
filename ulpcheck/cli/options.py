"""The options that several commands share, and the Request that they come to."""

import gc
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from ulpcheck.cli.output import FORMATS
from ulpcheck.cli.streams import tell
from ulpcheck.model.key import Key, Section

Function = TypeVar("Function", bound=Callable[..., Any])

EVERY_SECTION: tuple[Section, ...] = ("kernel", "coverage", "search", "budget")


OWN_PROCESS = object()  # The object of click's context, if the process ends with the command.


class RequestCommand(click.Command):
    """A command that has an option for each key in its `sections` or `keys`, before --config.

    Its function gets the keys and the shared options as `request`, and the file for each format
    as `reports`. Its other parameters come as usual.
    """

    def __init__(
        self, *args: Any, sections: Sequence[Section] = (), keys: Sequence[str] = (), **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.sections, self.keys = sections, keys

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        # The keys import NumPy, so they are read only once this command has been chosen.
        if "ulpcheck.keys" not in ctx.meta:
            ctx.meta["ulpcheck.keys"] = _key_options(self.sections, self.keys)
            # Python takes long to collect these modules as it exits. The user's own come later, so
            # their open files are still closed.
            if ctx.obj is OWN_PROCESS:
                gc.freeze()
        own = super().get_params(ctx)
        at = [param.name for param in own].index("config")
        return [*own[:at], *ctx.meta["ulpcheck.keys"], *own[at:]]

    def invoke(self, ctx: click.Context) -> Any:
        from ulpcheck.commands.overwrite import check_destinations
        from ulpcheck.commands.request import read_request
        from ulpcheck.config.settings import kernel_keys
        from ulpcheck.frontends.table import FRONT_ENDS

        def take(*names: str) -> dict[str, Any]:
            taken = {name: ctx.params.pop(name, None) for name in names}
            return {name: value for name, value in taken.items() if value not in (None, ())}

        reports = {format: file for format, file in take(*FORMATS).items() if file}
        check_destinations(list(reports.values()))
        ctx.params["request"] = read_request(
            take(*kernel_keys(FRONT_ENDS)),
            **take("config", "backend", "arch", "threads"),
            runs_kernels="kernel" in self.sections,
            destinations=list(reports.values()),
            tell=tell,
        )
        if any(param.name in FORMATS for param in self.params):
            ctx.params["reports"] = reports
        return super().invoke(ctx)


def _key_options(sections: Sequence[Section], names: Sequence[str]) -> list[click.Option]:
    from ulpcheck.config.keys import option_name
    from ulpcheck.config.settings import kernel_keys
    from ulpcheck.frontends.table import FRONT_ENDS

    def spellings(name: str, key: Key) -> list[str]:
        if key.negatable:
            return [f"{option_name(name)}/{option_name(f'no_{name}')}"]
        return [key.short, option_name(name)] if key.short else [option_name(name)]

    keys = kernel_keys(FRONT_ENDS)
    in_sections = [name for section in sections for name in keys if keys[name].section == section]
    chosen = {name: keys[name] for name in (*in_sections, *names) if keys[name].help}
    return [
        click.Option(
            spellings(name, key),
            default=None,  # So a flag that is not given leaves the config's value alone.
            metavar=key.metavar or None,
            help=key.help,
            is_flag=None if key.metavar else True,  # False would let click drop the value.
            multiple=key.repeats,
        )
        for name, key in chosen.items()
    ]


def bundle(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """One decorator that adds several options, in this order."""

    def apply(command: Function) -> Function:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


config = click.option("--config", metavar="FILE", help="The config to use. [nearest ulpcheck.toml]")
backend = bundle(
    click.option(
        "--backend", metavar="NAME", help="auto, cuda, emulator, metal, metal-model or wgpu."
    ),
    click.option("--arch", metavar="sm_NN", help="The GPU to compile for."),
)
threads = click.option(
    "--threads", metavar="N", type=click.IntRange(1, 1024), help="[one for each core]"
)
verbose = click.option(
    "--verbose", is_flag=True, help="Show every table and note, and what was left out."
)
json = click.option("--json", metavar="FILE", help="Write JSON too; - is standard output.")
reports = bundle(
    json,
    click.option("--junit", metavar="FILE", help="Write JUnit XML too."),
    click.option("--markdown", metavar="FILE", help="Write Markdown for a pull request too."),
    click.option("--html", metavar="FILE", help="Write a page that plots error against input too."),
)
