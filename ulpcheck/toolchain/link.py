"""Joins finished machine code. Each part is assembled alone, and so keeps its own flags."""

import dataclasses
import hashlib
from collections.abc import Sequence

from ulpcheck.errors import BackendError
from ulpcheck.ptx import edit
from ulpcheck.toolchain import assembler_flags, cache, libraries
from ulpcheck.toolchain.nvrtc import Module, toolkit


def exporting_only(module: Module, name: str) -> Module:
    """A relocatable module, with every function and variable but `name` made private to it.

    Two builds of one header define the same names. The linker would refuse them, or for an inline
    function keep one build's code for both. Raises BackendError if it cannot be done safely.
    """
    ptx = edit.with_only_export(module.ptx, name)
    if ptx == module.ptx:
        return module
    private = with_cubin(dataclasses.replace(module, ptx=ptx), "-r")
    # This partial link fixes the offsets of jump tables and other constants, though the final link
    # moves them. A `switch` would then jump by another mode's table.
    if b".nv.constant2" in private.cubin:
        raise BackendError(f"nvJitLink cannot move the constants of {name}.")
    return private


def with_cubin(module: Module, *extra: str) -> Module:
    """The module with its PTX assembled, by its own options and nvJitLink's `extra`."""
    words = assembler_flags.command_line(module.assembler_options)
    options = [f"-arch={module.arch}", *extra, "-no-cache", *(f"-Xptxas={word}" for word in words)]
    cubin = cache.cached(
        cache.key("assembled", module.ptx, options, toolkit()),
        lambda: to_cubin("PTX", [module.ptx.encode() + b"\0"], options, "could not assemble it"),
    )
    return dataclasses.replace(module, cubin=cubin)


def assembled(module: Module) -> Module:
    """A module of PTX with its cubin, so that a driver's own assembler has no say in its bits."""
    options = [f"-arch={module.arch}", "-no-cache"]
    cubin = cache.cached(
        cache.key("assembled", module.ptx, options, toolkit()),
        lambda: to_cubin("PTX", [module.ptx.encode() + b"\0"], options, "failed"),
    )
    return dataclasses.replace(module, cubin=cubin)


def link(modules: Sequence[Module], arch: str) -> Module:
    """Link modules that were each compiled with --relocatable-device-code=true."""
    cubins = [module.cubin for module in modules]
    name = cache.key("link", arch, [hashlib.sha256(c).hexdigest() for c in cubins], toolkit())
    linked = cache.cached(name, lambda: to_cubin("CUBIN", cubins, [f"-arch={arch}"], "failed"))
    return Module("", linked)


def to_cubin(kind: str, inputs: Sequence[bytes], options: list[str], failure: str) -> bytes:
    """Run nvJitLink on inputs of one kind, PTX or CUBIN. `failure` follows its name in an error."""
    try:
        from cuda.bindings import nvjitlink

        libraries.match_driver()
        input_type = getattr(nvjitlink.InputType, kind)
        handle = nvjitlink.create(len(options), options)
        try:
            for number, data in enumerate(inputs):
                nvjitlink.add_data(handle, input_type, data, len(data), f"{number}")
            nvjitlink.complete(handle)
            cubin = bytearray(nvjitlink.get_linked_cubin_size(handle))
            nvjitlink.get_linked_cubin(handle, cubin)
        finally:
            nvjitlink.destroy(handle)
    except Exception as error:  # The loader's exception types vary with its version.
        raise BackendError(f"nvJitLink {failure}: {error}") from error
    return bytes(cubin)
