"""`explain` on one kernel of a file that has many."""

from pathlib import Path

from tests.toolchain.driving import invoke
from ulpcheck.toolchain import as_written

KERNEL = """extern "C" __global__ void k{0}(const float* in, float* out) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = {0}.f * sinf(in[i]);
}}
"""


def test_the_whole_file_is_compiled_only_with_the_kernel_s_own_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("many.cu").write_text("".join(map(KERNEL.format, range(1, 7))))
    compile_whole, flags = as_written.with_nvrtc, set()

    def counted(job, *others, **options):
        flags.add(job.flags)
        return compile_whole(job, *others, **options)

    monkeypatch.setattr(as_written, "with_nvrtc", counted)
    options = "--include many.cu --entry k2 --args x,out --range 1:100 --samples 2000 --search 0"
    done = invoke("explain", *options.split(), "--backend", "emulator")
    assert "swapped functions" in done.stdout
    assert "many.cu:7" in done.stdout
    assert len(flags) == 2
