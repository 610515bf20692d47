"""Modules that are disassembled together get the machine code that each gets alone."""

from tests.toolchain.driving import compiled
from ulpcheck.ptx.reader import read
from ulpcheck.toolchain import assembler


def test_a_shared_listing_is_each_module_s_own(tmp_path, monkeypatch):
    sources = (
        ("f16", "x * x + y"),
        ("f16", "x * y - x * x"),
        ("f32", "__fdividef(x, y) + sinf(x)"),
    )
    texts = [compiled(expr=expr, dtype=dtype, ref="x").ptx for dtype, expr in sources]
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))

    def listed():
        found = (assembler.machine_code(text, read(text), "sm_90", True) for text in texts)
        return [
            {at: [(i.opcode, i.modifiers) for i in own] for at, own in code.items()}
            for code in found
        ]

    alone = listed()
    assembler.list_together(texts, "sm_90", True)
    monkeypatch.setattr(assembler, "_disassemble", None)
    assert listed() == alone
