"""Turns whatever stops one function into the reason that a scan gives for skipping it."""

import re

from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.scan import NeedsReference

_OF_KERNEL = re.compile(r'^(Kernel ".*?":? (it )?)+')
_DOES_NOT_COMPILE = "does not compile"


def is_compile_error(error: Exception) -> bool:
    return _DOES_NOT_COMPILE in str(error).partition("\n")[0]


def reason_for(error: Exception) -> UsageError:
    """The error as a plain sentence, which can be sent to another process."""
    if isinstance(error, NeedsReference):
        return NeedsReference(str(error))
    if isinstance(error, NoFormula):
        in_own_call = error.location.file == "expr"  # The user has not written that line.
        cause = NoFormula(error.reason) if in_own_call else error
        return UsageError(f"It has no formula, since {cause}")
    if not isinstance(error, UlpcheckError):
        return UsageError(f"ulpcheck failed on it, which is a bug: {type(error).__name__}: {error}")
    text = _OF_KERNEL.sub("", str(error))
    return UsageError(f"It {text}" if text.startswith(_DOES_NOT_COMPILE) else text)
