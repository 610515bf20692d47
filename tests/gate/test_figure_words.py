import sys

from tests.kernels import declare
from ulpcheck.gate.baseline.entry import FIGURES
from ulpcheck.gate.changes import FigureChange, Remark, Topic
from ulpcheck.report.gate.figures import FIGURE_NAMES, figure_sentence
from ulpcheck.report.gate.remarks import remark_sentence


def test_growth_beyond_float64_is_given_in_words():
    sentence = figure_sentence(FigureChange(0, "ulp", 2.0, sys.float_info.max), declare(expr="x"))
    assert sentence == "The largest ULP error grew from 2 to off scale."


def test_lost_subnormals_are_not_all_blamed_on_flushing():
    sentence = figure_sentence(FigureChange(0, "flushes", 0, 1200), declare(expr="x"))
    assert sentence == "The flushes or other lost subnormals grew from 0 to 1,200."


def test_every_figure_and_topic_has_words_of_its_own():
    assert FIGURE_NAMES.keys() == FIGURES.keys()
    sentences = {remark_sentence(Remark(topic, ("{a}",), 1000, 2000)) for topic in Topic}
    assert len(sentences) == len(Topic)
    assert 'It is no longer in the group "{a}".' in sentences
    assert "The config's own inputs fell from 1,000 to 2,000." in sentences
