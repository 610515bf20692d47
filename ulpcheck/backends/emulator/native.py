"""Compiles LLVM IR to an object file, and links one into this process."""

import functools
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ulpcheck.backends.emulator.host import Host
from ulpcheck.errors import BackendError

# RegisterValue whenever an LLVM object is made, used or freed. So the caches below never race.
_LOCK = threading.RLock()
_NUMBERS = itertools.count()


@dataclass(frozen=True)
class LoadedCode:
    """Machine code in this process. Whoever runs it must hold this, or it may be unloaded."""

    address: int  # Of its `main`.


_LOADED: weakref.WeakValueDictionary[bytes, LoadedCode] = weakref.WeakValueDictionary()
# LLVM's handles on code that nothing holds. The garbage collector may run in the middle of a call
# to LLVM, so it only lists them here, and the next `link` unloads them.
_UNUSED: list[Any] = []


@functools.cache
def _llvm() -> Any:
    try:
        import llvmlite.binding as llvm
    except (ImportError, OSError) as error:
        raise BackendError("The emulator needs llvmlite. Run: pip install llvmlite") from error
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


def this_host() -> Host:
    """This processor, or with ULPCHECK_NO_AVX512=1 one like it that has only AVX2."""
    host = _real_host()
    if host.avx512 and os.environ.get("ULPCHECK_NO_AVX512", "") not in ("", "0"):
        return replace(host, cpu="haswell", features="+avx,+avx2,+f16c,+fma")
    return host


@functools.cache
def _real_host() -> Host:
    with _LOCK:
        llvm = _llvm()
        triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
        features = llvm.get_host_cpu_features().flatten()
        return Host(triple, cpu, features, mcjit=sys.platform == "win32")


def _new_machine(host: Host) -> Any:
    # MCJIT may put code and its constants far apart, which the small code model does not allow.
    reloc, model = ("default", "jitdefault") if host.mcjit else ("pic", "small")
    target = _llvm().Target.from_triple(host.triple)
    return target.create_target_machine(
        host.cpu, host.features, opt=2, reloc=reloc, codemodel=model, jit=True
    )


@functools.cache
def _machine(host: Host) -> Any:
    return _new_machine(host)


@contextmanager
def _optimised(ir: str, host: Host) -> Iterator[Any]:
    """The module. Its parts are freed here, in order: the garbage collector would keep to none."""
    with _LOCK, ExitStack() as stack:
        llvm, machine, own = _llvm(), _machine(host), stack.enter_context
        module = own(llvm.parse_assembly(ir, own(llvm.create_context())))
        module.triple, module.data_layout = host.triple, str(machine.target_data)
        module.verify()
        builder = own(llvm.create_pass_builder(machine, own(llvm.create_pipeline_tuning_options())))
        # The code is already vectorised, and LLVM's whole pipeline would only cost time.
        passes = own(llvm.create_new_module_pass_manager())
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_aggressive_dce_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        yield module


def compile_object(ir: str, host: Host) -> bytes:
    with _optimised(ir, host) as module:
        return bytes(_machine(host).emit_object(module))


def compile_listing(ir: str, host: Host) -> str:
    with _optimised(ir, host) as module:
        return str(_machine(host).emit_assembly(module))


@functools.cache
def _linker() -> Any:
    return _llvm().create_lljit_compiler(use_jit_link=True, suppress_errors=True)


def _load_with_jitlink(machine_code: bytes) -> tuple[int, Any]:
    builder = _llvm().JITLibraryBuilder().add_object_img(machine_code).add_current_process()
    library = builder.export_symbol("main").link(_linker(), f"kernel{next(_NUMBERS)}")
    return int(library["main"]), library


def _load_with_mcjit(machine_code: bytes, host: Host) -> tuple[int, Any]:
    llvm = _llvm()
    # Every object defines `main`, so each has an engine of its own, which owns its machine.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine(host))
    engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
    engine.finalize_object()
    return int(engine.get_function_address("main")), engine


def link(machine_code: bytes, host: Host) -> LoadedCode:
    """Load an object file, unless it is loaded already."""
    with _LOCK:
        while _UNUSED:
            _UNUSED.pop().close()
        if loaded := _LOADED.get(machine_code):
            return loaded
        try:
            if host.mcjit:
                address, handle = _load_with_mcjit(machine_code, host)
            else:
                address, handle = _load_with_jitlink(machine_code)
        except RuntimeError as error:
            raise BackendError(f"The emulator cannot load its machine code: {error}") from error
        loaded = _LOADED[machine_code] = LoadedCode(address)
        weakref.finalize(loaded, _UNUSED.append, handle)
        return loaded
