"""The front end of a kernel that is run elsewhere, and whose outputs are read from files."""

from dataclasses import dataclass

from ulpcheck.backends.choose import Backend
from ulpcheck.errors import UsageError
from ulpcheck.frontends.fingerprint import source_hash
from ulpcheck.frontends.protocol import Built, FrontEnd
from ulpcheck.model.kernel import Build, Kernel


@dataclass(frozen=True)
class Recorded(FrontEnd):
    TITLE = "recorded outputs"
    CHOSEN_BY = None
    has_code = False

    def fingerprint(self) -> str:
        return source_hash(self)

    def build(self, kernel: Kernel, build: Build, backend: Backend) -> Built:
        raise UsageError(
            f'Kernel "{kernel.name}" has no code. Give it an expr, entry, ptx or python, or '
            "run it elsewhere with `ulpcheck inputs` and `ulpcheck judge`."
        )
