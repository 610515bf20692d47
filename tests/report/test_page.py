import dataclasses
import html
import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.report.project import KERNEL, MODE
from ulpcheck.report.html.page import page_text

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), ""
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)


@pytest.fixture(scope="module")
def seen(report, gate, tmp_path_factory):
    """What a browser with no network drew, in each of measure.html's frames."""
    if not BROWSER:
        pytest.skip("Needs chromium on PATH.")
    folder = tmp_path_factory.mktemp("browser")
    (folder / "run.html").write_text(page_text(report), "utf-8")
    (folder / "gate.html").write_text(page_text(report, gate), "utf-8")
    start = Path(shutil.copy(Path(__file__).with_name("measure.html"), folder))
    command = [
        BROWSER,
        *FLAGS.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder / 'profile'}",
        start.as_uri(),
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.insert(1, "--no-sandbox")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", done.stdout)[1]))


def middle(box, axis="x"):
    return box[axis] + box["width" if axis == "x" else "height"] / 2


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_the_page_loads_nothing_and_links_only_to_itself(seen):
    page = seen["light"]
    assert page["loaded"] == []
    assert len(page["links"]) > 4 and set(page["links"]) <= {"data:,", *page["targets"]}


@pytest.mark.parametrize("frame", ["light", "phone"])
def test_faults_are_plotted_where_they_were_planted(seen, frame):
    plot = seen[frame]["plots"][0]
    x = {label["text"]: middle(label) for label in plot["x"]}
    (over,), (wrong,), (budget,) = plot["over"], plot["wrong"], plot["budget"]
    assert x["1"] < over["left"] < over["right"] < (x["1"] + x["∞"]) / 2
    assert x["−1"] < wrong["left"] < wrong["right"] < x["0"]
    y = {label["text"]: middle(label, "y") for label in plot["y"]}
    assert over["top"] < y["10⁶"]  # Half of x is 2^22 ULP or more.
    assert middle(budget, "y") == pytest.approx(y["1"], abs=2)


def test_failing_regimes_and_wrong_classes_are_named_in_words(seen):
    planted, clean = seen["light"]["plots"][:2]
    assert [lane["text"] for lane in planted["lanes"]] == ["✕ wrong class", "bump", "hole"]
    bump, hole = planted["fail"]
    assert middle(bump) == pytest.approx(middle(planted["over"][0]), abs=1)
    assert middle(hole) == pytest.approx(middle(planted["wrong"][0]), abs=1)
    assert clean["within"] and not (clean["over"] or clean["lanes"])


def test_with_a_gate_verdicts_follow_its_findings(seen):
    page = seen["gate"]
    words = [verdict["text"].split()[1] for verdict in page["verdicts"]]
    assert words == ["FAIL", "FAIL", "pass,", "pass,"]
    assert [lane["text"] for lane in page["plots"][0]["lanes"]][1:] == ["bump (known)", "hole"]
    assert all(text in page["text"] for text in ("It grew.", "ulpcheck eval 1", "It is gone."))


@pytest.mark.parametrize("frame", ["light", "dark"])
def test_all_text_has_contrast_in_light_and_dark(seen, frame):
    pairs = [[luminance(colour) + 0.05 for colour in pair] for pair in seen[frame]["colours"]]
    assert all((ink > paper) == (frame == "dark") for ink, paper in pairs)
    assert min(max(pair) / min(pair) for pair in pairs) >= 4.5


@pytest.mark.parametrize("frame", ["light", "phone", "gate"])
def test_nothing_overflows_and_no_labels_collide(seen, frame):
    page = seen[frame]
    assert page["overflow"] == 0
    assert all(verdict["right"] <= page["width"] for verdict in page["verdicts"])
    for plot in page["plots"]:
        labels = sorted(plot["x"], key=middle)
        assert len(labels) >= 2
        assert all(a["right"] <= b["left"] for a, b in itertools.pairwise(labels))


@pytest.mark.parametrize("frame", ["light", "gate"])
def test_names_stay_text(seen, frame):
    page = seen[frame]
    assert not {"img", "script", "i"} & set(page["tags"])
    for text in (KERNEL, MODE, "<script>f()</script>", "</td><!-- @someone"):
        assert text in page["text"]
    assert not re.search("[\x00\x07\x1b\u202e]", page["text"])


def test_a_page_of_400_results_is_under_a_megabyte(report):
    results = tuple(
        dataclasses.replace(
            own, definition=dataclasses.replace(own.definition, name=f"{own.kernel}{n}")
        )
        for n in range(200)
        for own in report.results[:2]
    )
    text = page_text(dataclasses.replace(report, results=results))
    assert text.count('class="plot"') == 400
    assert len(text.encode()) < 1 << 20
