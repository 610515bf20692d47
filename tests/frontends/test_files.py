"""Reading files as people save them, and `--inputs`."""

import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.kernels import QUICK_OPTIONS
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import BF16, F16, F32, F64, I32
from ulpcheck.frontends.recorded import table
from ulpcheck.frontends.recorded.files import open_rows, write_rows
from ulpcheck.frontends.recorded.reading import Reading

TABLE = "x,got\n1.5,-0.25\n3,0.100000001\n"
VALUES = {"x": [1.5, 3], "got": [-0.25, float(np.float32(0.1))]}
VALIDATION = Path(np.__file__).parent / "_core/tests/data/umath-validation-set-exp.csv"


def read_bits(path, columns, **settings):
    reading = Reading(path, columns, **settings)
    with open_rows(reading) as file:
        chunks = list(file.rows)
    return {n: np.concatenate([c[n] for c in chunks]) for n in columns}, file.warnings()


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, name="t.csv", **settings):
        columns = columns or {"x": F32, "got": F32}
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path := tmp_path / "t.npy", content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        bits, _ = read_bits(path, columns, **settings)
        return {name: dtype.widen(bits[name]).tolist() for name, dtype in columns.items()}

    return read


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.rstrip(),
        *(TABLE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        *(TABLE.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n ,,\n", " # a\n")),
        *(TABLE.replace(",", mark) for mark in (";", "\t", "  ", ", ", "|", ",\t")),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("-", "−"),
        TABLE.replace("x,got\n", ""),
        TABLE.replace("x,got", "Input ,RESULT"),
        TABLE.replace("x,got", "angle,sine"),
        "Résultats\nRows,2\n\n".encode("cp1252") + TABLE.encode(),
        f"sep=,\n{TABLE}",
        f"```csv\n{TABLE}```\n",
        "# got x\n-0.25 1.5\n0.100000001 3\n",
        ",got,note,x\n0,-0.25,,1.5\n1,0.100000001,a b,3\n",
        'x,note,got\n1.5,"two\nlines",-0.25\n3,"a ""b"",\n\n7,8,9\n",0.100000001\n',
        'note,x,got\r\n"#3, see\r\nhttp://a",1.5,-0.25\r\n"b # c",3,0.100000001',
        '"A title\nof two lines"\nx;got;"long\nname"\n1.5;-0.25;\n3;0.100000001;"\n"\n',
        'x,got,note\n1.5,-0.25,"never closed\n3,0.100000001,"fine"\n',
        'x,got # a,"b\n1.5,-0.25\n3,0.100000001 # c"\n',
        '"x","got"\n"1,5","-0,25"\n"3","0,100000001"\n',
        "| x | got |\n|---|---|\n| 1.5 | -0.25 |\n| 3 | 0.100000001 |\n",
        "0x1.8p0 -0X1P-2\n0x3p0 0x1.99999ap-4f\n",
        "0x3fc00000 0xBE800000\n0x40400000 0x3dcccccd\n",
        "3fc00000 be800000\n40400000 3dcccccd\n",
        "1.5f 0xbe800000u\n0x1.8p1 0.100000001\n",
        "np.float32,0x3fc00000,0xbe800000,1\nnp.float64,0x0,0x0,1\nf32,0x40400000,0x3dcccccd,1\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, content):
    assert read(content, is_recording=True) == VALUES


def test_rows_and_line_numbers_survive_the_ends_of_blocks(read, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK", 7)
    assert read(f"A title\n\n{TABLE}") == read(TABLE) == read(f"# got,x\n#\n{TABLE}") == VALUES
    with pytest.raises(UsageError, match="line 5: "):
        read(f"{TABLE}\n2,oops")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1.5x,2\n3,4\n", 'line 1: "1.5x" is not a number'),
        ("oops,2\n3,4\n", 'line 1: "oops" is not a number'),
        (f"{TABLE}4,", "line 4: it has 1 value.* truncated"),
        (f"{TABLE}4\n", "line 4: it has 1 value"),
        (f"{TABLE},4\n", "line 4: x is missing"),
        (f"{TABLE}4,5,6\n", "line 4: it has 3 values"),
        (f"{TABLE}Total,4\n", '"total" is not a number'),
        (f"{TABLE}#N/A,4\n", 'line 4: "#n/a" is not a number'),
        ("#DIV/0!,4\n1,2\n", "line 1: "),
        ("1,2,3\n", "it has 3 columns"),
        ("x,x,got\n1,2,3\n", 'two columns are called "x"'),
        ("x;got\n1,234;1\n1.5;1\n", "both points and commas"),
        ("only words\n" * 50, "no row of numbers"),
    ],
)
def test_a_damaged_or_ambiguous_table_is_refused(read, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(content)


@pytest.mark.parametrize("block", [7, 5000, 1 << 19])
def test_a_quoted_line_break_keeps_every_row_and_the_numbers_of_lines(read, monkeypatch, block):
    monkeypatch.setattr(table, "_BLOCK", block)
    content = "x,note,got\n" + "".join(f'{n},"{"a" * 300}\n1,2,3\nb",1\n' for n in range(40))
    assert read(content)["x"] == list(range(40))
    with pytest.raises(UsageError, match='line 122: "oops"'):
        read(f"{content}oops,,1\n")


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ("x,got\n1.0,1.0\n-1.0,\n", ("x", "got"), "line 3: got"),
        (",x,got\n0,-1.0,\n1,1.0,1.0\n", ("x", "got"), "line 2: got"),
        (",x,got\n0,1.0,1.0\n1,,\n", ("x", "got"), "line 3: x"),
        ("x\tgot\tnote\n-1.0\t\ta\n", ("x", "got"), "line 2: got"),
        ('got\n1.0\n""\n2.0\n', ("got",), "line 3: got"),
    ],
)
def test_the_empty_cell_that_pandas_writes_for_nan_is_named(read, content, columns, cause):
    with pytest.raises(UsageError, match=f'{cause} is missing: its cell is empty.*na_rep="nan"'):
        read(content, dict.fromkeys(columns, F32), is_recording=True)


def test_a_worst_case_list_is_read_without_its_errno(read):
    content = "0x1.6p+9, ERANGE\n-0x1p+0,EDOM # a\n0x1p-1 ERANGE\n"
    assert read(content, {"x": F64}, "f.wc") == {"x": [704, -1, 0.5]}
    assert read("2,0x1p+11, ERANGE\n", {"x": F64, "y": F64}, "f.wc") == {"x": [2], "y": [2048]}
    with pytest.raises(UsageError, match="line 1: it has 1 argument"):
        read(content, {"x": F64, "y": F64}, "f.wc")


def test_special_values_read_as_c_libraries_print_them(read):
    content = "-0\n-inf\n+Infinity\n1.#INF00\n-nan(ind)\n-1.#IND\n+snan\nNaN\n"
    values = read(content, {"x": F32})["x"]
    assert list(map(str, values)) == ["-0.0", "-inf", "inf", "inf", *["nan"] * 4]


def test_a_decimal_is_rounded_once(read):
    # Each is within float64's rounding of the tie between 1 and the next float32.
    content = "1.00000005960464477539062501\n1.00000005960464477539062499\n"
    assert read(content, {"x": F32})["x"] == [1 + 2.0**-23, 1]


@pytest.mark.parametrize("dtype", [F16, BF16, F32, F64, I32], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("format", ["decimal", "hex", "bits", "npy", "raw"])
def test_what_is_written_reads_back_exactly(tmp_path, dtype, format):
    bits = np.random.default_rng(0).integers(0, 2**dtype.bits, 3000, dtype.unsigned)
    bits[:4] = [0, 1, dtype.sign_bit, dtype.infinity_bits if dtype.is_float else 5]
    if format in ("decimal", "hex"):
        bits = bits[~np.isnan(dtype.widen(bits))]
    write_rows(str(tmp_path / "t"), format, {"got": dtype}, len(bits), [[bits[:9]], [bits[9:]]])
    back, warnings = read_bits(tmp_path / "t", {"got": dtype}, format=format, is_recording=True)
    assert np.array_equal(back["got"], bits) and not warnings


@pytest.mark.parametrize("dtype", [F16, F32, F64], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("spell", [str, lambda v: repr(float(v)), "%.17g".__mod__, "%.18e".__mod__])
def test_decimals_that_identify_their_values_are_taken(tmp_path, dtype, spell):
    values = np.random.default_rng(0).lognormal(0, 2, 3000).astype(dtype.numpy)
    (tmp_path / "t.txt").write_text("\n".join(map(spell, values)))
    back, _ = read_bits(tmp_path / "t.txt", {"got": dtype}, is_recording=True)
    assert np.array_equal(back["got"], values.view(dtype.unsigned))


def test_an_array_reads_alike_in_any_layout(read):
    rows = np.float32(list(VALUES.values())).T
    named = np.rec.fromarrays(rows.T[::-1], names="got,x")
    for array in (rows, rows.copy(), rows.astype(">f4"), rows.copy().view("u4"), named):
        assert read(array, is_recording=True) == VALUES


def test_bfloat16_reads_as_each_library_saves_it(read):
    values = np.array([1.5, -(2.0**-130)], ml_dtypes.bfloat16)
    for array in (values, values.view("i2"), values.view("u2"), values.astype("f4")):
        assert read(array, {"got": BF16}, is_recording=True)["got"] == [1.5, -(2.0**-130)]
    with pytest.raises(UsageError, match="holds float32"):
        read(np.float32([1.001]), {"got": BF16}, is_recording=True)


def test_hard_cases_are_rounded_to_the_dtype(read):
    assert read(np.array([0.1, 1e300]), {"x": F32})["x"] == [VALUES["got"][1], math.inf]
    assert read(np.int32([3]), {"x": F32})["x"] == [3]
    with pytest.raises(UsageError, match="not a value of i32"):
        read("1.5\n", {"x": I32})


def test_a_worst_case_list_is_read_as_core_math_reads_it(read):
    content = "# hard\n0x1.8p-1,-0x10 # 54 bits\n+inf, 0x1p+1 extra\n\n-0 3\n"
    assert read(content, {"x": F64, "y": F64}, "f.wc") == {
        "x": [0.75, math.inf, 0],
        "y": [-16, 2, 3],
    }
    with pytest.raises(UsageError, match="line 2: it has 2 arguments"):
        read(content, {"x": F64}, "f.wc")


@pytest.mark.skipif(not VALIDATION.exists(), reason="This NumPy was installed without its tests.")
@pytest.mark.parametrize("dtype", [F32, F64], ids=lambda dtype: dtype.name)
def test_a_numpy_validation_set_gives_the_rows_of_the_dtype(dtype):
    rows = [line.split(",") for line in VALIDATION.read_text().splitlines()]
    expected = [int(row[1], 16) for row in rows if row[0] == f"np.{dtype.numpy_name}"]
    assert read_bits(VALIDATION, {"x": dtype})[0]["x"].tolist() == expected


def test_a_config_that_was_copied_from_a_web_page_is_read(command):
    config = '```toml\n[kernels.own]\npython\xa0= "numpy:negative"\n\u200bref = "0\xa0- x"\n```\n'
    Path("ulpcheck.toml").write_text(config, encoding="utf-8")
    assert command.result("run", *QUICK_OPTIONS)["max_ulp"] == 0
    Path("ulpcheck.toml").write_text("tool = 5")
    assert 'no key "tool"' in command.refusal("run")


def test_an_own_input_fails_an_audit_and_leaves_its_counts_alone(command):
    Path("ops.py").write_text("def f(x):\n    x[x == 1234.5678] = 0\n    return -x\n")
    Path("mine.txt").write_text("1234.5678\n")
    words = ("run", "--python", "ops.py:f", "--ref", "-x", *QUICK_OPTIONS)
    without, added = command.result(*words), command.result(*words, "--inputs", "mine.txt")
    assert (without["passed"], added["passed"]) == (True, False)
    assert float.fromhex(added["worst"]["args"][0]) == np.float32(1234.5678)
    assert (added["inputs"], added["digest"]) == (without["inputs"], without["digest"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# nothing yet\n", "it has no row for"),
        ("x\n", "it has no row for"),
        ("dtype,input,output,ulperrortol\nnp.float64,0x0,0x0,1\n", "it has no row for"),
        ("5\n6\n", "none of its 2 inputs is in the range"),
    ],
)
def test_a_file_with_no_usable_input_is_an_error(command, content, cause):
    Path("mine.csv").write_text(content)
    words = ("run", "--python", "numpy:negative", "--ref", "-x", "--range", "0:1", *QUICK_OPTIONS)
    assert cause in command.refusal(*words, "--inputs", "mine.csv")


@pytest.mark.parametrize("dtype", ["<f2", "<f4", "<f8"])
def test_round_floats_under_another_name_are_not_taken_for_wide_text(read, dtype):
    with pytest.raises(UsageError, match="If it is raw binary"):
        read(np.arange(999).astype(dtype).tobytes(), name="t.dat")


def test_a_file_that_shrinks_while_it_is_read_is_an_error(tmp_path):
    (path := tmp_path / "t.bin").write_bytes(bytes(64))
    with open_rows(Reading(path, {"x": F32})) as file:
        path.write_bytes(bytes(32))
        with pytest.raises(UsageError, match="shrank"):
            list(file.rows)
