import pytest

import ulpcheck

SMALL = {"samples": 2000, "search": 0}


def test_an_accurate_kernel_passes_and_gives_its_report(backend):
    report = ulpcheck.testing.assert_accurate("expm1", mode="precise", backend=backend, **SMALL)
    assert report.results[0].max_distance == 1


def test_a_failure_shows_the_tables_and_points_at_the_caller(project):
    with pytest.raises(AssertionError) as raised:
        ulpcheck.testing.assert_accurate("expm1_naive", mode="fast", max_ulp=2, **SMALL)
    words = (
        "expm1_naive",
        "--mode",
        "fast",
        "--max-ulp",
        "2",
        "--samples",
        "2000",
        "--search",
        "0",
    )
    printed = project.command("run", *words).output
    table = printed[printed.rindex("expm1_naive · f32 · fast") : printed.index("Try it")]
    assert "tiny" in table
    assert table in " ".join(str(raised.value).split())
    assert len(raised.traceback.filter(raised)) == 1


def test_a_misspelt_budget_is_an_error_and_not_a_pass():
    with pytest.raises(ulpcheck.UlpcheckError, match="max_ulp"):
        ulpcheck.testing.assert_accurate("expm1", max_ulps=0)
