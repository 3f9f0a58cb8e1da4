"""Every table here is made up."""

import gzip
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import needs_duckdb

from cbandit.cli.tables import read_table

CLEAN = 'name,shown,rate\nred,2000,0.5\n"Café, blue",30,0.25\n'


def read(path):
    return read_table(path, ["name"], ["rate"], ["shown"], refuse_totals=True)


def texts(labels):
    assert len(set(labels.names)) == len(labels.names)
    return [labels.names[code] for code in labels.codes]


def assert_clean(table):
    assert texts(table.labels["name"]) == ["red", "Café, blue"]
    assert table.numbers["shown"].tolist() == [2000, 30]
    assert table.numbers["rate"].tolist() == [0.5, 0.25]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="arms.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 1).rstrip(),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("é, ", "e\u0301,\xa0"),
        CLEAN.replace("2000", "2e3").replace("30", "30.0"),
        'shown, rate, name\n2000, 0.5, "red"\n30, 0.25,  "Café, blue"\n',
        "Click rate, by name\nexported,today\n\n" + CLEAN,
        "sep=;\nNAME ;Shown;Rate\nred;2000;0.5\nCafé, blue;30;0.25\n",
        'rate\tnote\tshown\tname\n0.5\t"two\nlines"\t2000\tred\n.25\t\t30\tCafé, blue\n',
    ],
)
def test_files_as_people_save_them(saved, text):
    assert_clean(read(saved(text)))


def test_gzip(saved):
    packed = gzip.compress(CLEAN.encode())
    assert_clean(read(saved(packed, "arms.CSV.GZ")))
    with pytest.raises(ValueError, match="damaged"):
        read(saved(packed[:-10], "arms.csv.gz"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name,shown,rate\n\n", "no rows"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("rate", "ctr"), "no column 'rate'; its columns are 'name', 'shown', 'ctr'"),
        ("name,shown,rate,Rate\nred,1,1,0\n", "2 columns named 'rate'"),
        (CLEAN.replace("0.25", "0,25"), "row 3: the header has 3 cells.*decimals with a point"),
        (CLEAN.replace("30,", ""), "row 3: .*is a cell missing"),
        ("name;shown;rate\nred;2;0,5\n", "row 2: rate is '0,5'.*not a comma"),
        (CLEAN.replace("2000", "2.000"), "row 2: shown is '2.000'.*thousands"),
        (CLEAN.replace("2000", '"2,000"'), "row 2: shown is '2,000'.*thousands"),
        (CLEAN.replace("30", "30.5"), "row 3: shown is 30.5 but must be a whole number"),
        (CLEAN.replace("0.5", "50%"), "row 2: rate is '50%'.*fraction"),
        (
            "Title\n\n" + CLEAN.replace("0.5\n", "0.5\n\n").replace("0.25", ""),
            "row 6: rate is empty",
        ),
        (CLEAN.replace("0.25", "#DIV/0!"), "row 3: rate is '#DIV/0!'"),
        (CLEAN.replace("0.25", "inf"), "row 3: rate is inf but must be a finite number"),
        (CLEAN.replace("red", " "), "row 2: name is empty"),
        (CLEAN + "Grand Total,2030,0.49\n", "row 4: 'Grand Total' looks like a summary"),
        ("shown,rate,name\n1,1,Sum 41\n2,0,sum:\n", "row 3: 'sum:' looks like a summary"),
        ('shown,rate,name\n1,1,"red\n2,0,blue\n', "a quote is unclosed"),
        ('shown,rate,name\n1,1,"red\n2,0,"blue"\n3,0,green\n', "line 3 or above: a quote"),
    ],
)
def test_doubtful_files_get_a_message(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read(saved(content))


def test_a_long_log_keeps_its_values_and_row_numbers(saved):
    lines = ["arm,click"] + ["" if i % 700 == 0 else f"{i % 3},{i % 2 == 1}" for i in range(2000)]
    table = read_table(saved("\n".join(lines)), ["arm"], ["click"])
    kept = np.array([i for i in range(2000) if i % 700])
    assert texts(table.labels["arm"]) == [str(i % 3) for i in kept]
    np.testing.assert_array_equal(table.numbers["click"], kept % 2)
    assert [table.row_number(i) for i in range(len(table))] == (kept + 2).tolist()


def test_numbers_are_exact_whether_they_repeat_or_not(saved):
    rng = np.random.default_rng(0)
    rates = rng.choice(rng.random(10_000), 20_000).tolist()
    text = "rate\n" + "\n".join(map(repr, rates)) + "\n"
    assert read_table(saved(text + "TRUE"), [], ["rate"]).numbers["rate"].tolist() == [*rates, 1]
    with pytest.raises(ValueError, match="row 20002: rate is '5%'"):
        read_table(saved(text + "5%"), [], ["rate"])


@pytest.mark.parametrize("other", ["é  b", "é b ", '" é b"', "é\xa0b", "e\u0301 b"])
def test_spellings_of_one_name_are_merged(saved, other):
    table = read_table(saved(f"arm\né b\n{other}\nc\n{other}\n"), ["arm"])
    assert texts(table.labels["arm"]) == ["é b", "é b", "c", "é b"]


@needs_duckdb
def test_parquet_path_and_column_names_are_only_text(tmp_path):
    columns = {"RATE": [0.5, 0.25], "Name": ["red", "Café, blue"], "shown": [2000, 30]}
    star = "" if os.name == "nt" else "*"  # Windows forbids it in a name
    path = tmp_path / f"it's [a] decoy{star}.parquet"
    pq.write_table(pa.table(columns | {'"; --': [True, False]}), path)
    pq.write_table(pa.table(columns), tmp_path / "it's a decoy.parquet")
    assert_clean(read(path))
    table = read_table(path, ["shown"], ['"; --'])
    assert table.numbers['"; --'].tolist() == [1, 0]
    assert texts(table.labels["shown"]) == ["2000", "30"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [{"name": "a", "shown": 1, "rate": 0.5}, {"name": "b", "shown": 1}],
            "row 2: rate is missing",
        ),
        ([{"name": None, "shown": 1, "rate": 0.5}], "row 1: name is empty"),
        ([], "no rows"),
    ],
)
@needs_duckdb
def test_parquet_gaps(tmp_path, rows, message):
    schema = pa.schema({"name": pa.string(), "shown": pa.int8(), "rate": pa.float32()})
    pq.write_table(pa.Table.from_pylist(rows, schema), tmp_path / "arms.parquet")
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "arms.parquet")


@needs_duckdb
def test_text_named_parquet(saved):
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read(saved(CLEAN, "arms.parquet"))
