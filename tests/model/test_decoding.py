"""Bytes become the text that was saved, however short the file is."""

import itertools

import pytest

from ulpcheck.model.files import decode, decode_config

WESTERN = ["", "é", "µ ½", "€", "größe…", "ÀÉÎ", "\xa0", "coding: latin-1 é"]
OTHER = ["≤", "中文注释é°→", "Привет", "😀", "──────"]
FRAMES = ["#{}\n", "# {}\n", '[kernels."{}"]\nexpr = "x"\n']


def texts(words):
    return [frame.format(word) for frame, word in itertools.product(FRAMES, words)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_short_config_is_never_taken_for_another_encoding(encoding):
    for text in texts(WESTERN if encoding == "cp1252" else WESTERN + OTHER):
        assert decode_config(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_unicode_is_read_with_or_without_a_mark(encoding):
    for text in ["", *texts(WESTERN + OTHER)]:
        assert decode(text.encode(encoding)) == text


def test_a_stray_byte_spoils_only_itself():
    assert decode(b"\xef\xbb\xbf// \xe9 \xc2\xb5\nint a;") == "// \ufffd µ\nint a;"
