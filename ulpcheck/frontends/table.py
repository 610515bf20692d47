"""The table of front ends. A new kind of source is one module, and one line here."""

from ulpcheck.frontends.cuda.entry import CudaEntry
from ulpcheck.frontends.cuda.expression import CudaExpression
from ulpcheck.frontends.metal.entry import MetalEntry
from ulpcheck.frontends.metal.expression import MetalExpression
from ulpcheck.frontends.protocol import FrontEnd
from ulpcheck.frontends.ptx import PtxFile
from ulpcheck.frontends.python.source import PythonCallable
from ulpcheck.frontends.recorded.source import Recorded
from ulpcheck.frontends.wgsl.entry import WgslEntry
from ulpcheck.frontends.wgsl.expression import WgslExpression

FRONT_ENDS: list[type[FrontEnd]] = [
    CudaExpression,
    PtxFile,
    CudaEntry,
    PythonCallable,
    MetalExpression,
    MetalEntry,
    WgslExpression,
    WgslEntry,
    Recorded,
]
