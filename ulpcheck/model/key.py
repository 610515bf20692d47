"""The declaration of one setting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

# A command takes the options of some of these.
Section = Literal["kernel", "coverage", "search", "budget"]


@dataclass(frozen=True)
class Key:
    """A key of the config and a keyword of `ulpcheck.Kernel`. With `help`, it is an option too."""

    check: Callable[[Any], Any]  # Returns the value in its one form, or raises UsageError.
    metavar: str = ""  # Names the option's value. An option without one is a flag.
    help: str = ""
    short: str = ""  # Another spelling of the option, such as "-I".
    negatable: bool = False  # A flag that is on by default, and so also has a --no- form.
    by_case: bool = False  # It may be a table, with a value for each dtype or mode.
    shared: bool = False  # It may stand at the top of a config, for all of its kernels.
    repeats: bool = False  # The option may be given several times.
    section: Section = "kernel"
    merge: Callable[[Any, Any], Any] | None = None  # Takes an inherited value and its own.

    def merged(self, inherited: Any, own: Any) -> Any:
        """The value of a key that is both inherited and given. One that repeats has both lists."""
        if self.merge:
            return self.merge(inherited, own)
        return (*inherited, *own) if self.repeats else own
