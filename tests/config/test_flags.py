import pytest

from ulpcheck.model.flags import flushes_to_zero, math_switches, without_math_switches


@pytest.mark.parametrize(
    ("flags", "flushes"),
    [
        ("", False),
        ("--ftz=true", True),
        ("-ftz true", True),
        ("-ftz=1", True),
        ("-use_fast_math", True),
        ("--ftz=false --use_fast_math", False),
        ("--use_fast_math -ftz 0", False),
        ("--ftz=true --ftz=false", False),
        ("-Dftz=true", False),
    ],
)
def test_every_spelling_of_a_switch_is_read(flags, flushes):
    assert flushes_to_zero(flags.split()) == flushes


def test_a_flag_that_is_handed_to_the_assembler_is_not_the_compilers_own():
    flags = ["-Xptxas", "--fmad=false", "-prec-div", "false", "-O3", "-I", "include"]
    assert math_switches(flags)["fmad"] and not math_switches(flags)["prec-div"]
    assert without_math_switches(flags) == ("-Xptxas", "--fmad=false", "-O3", "-I", "include")
