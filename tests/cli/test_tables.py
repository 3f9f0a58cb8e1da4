"""Every table here is made up."""

import csv
import gzip
import io
import json
import os
from datetime import date, datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import needs_duckdb

from cbandit.cli.tables import Dialect, delimited, read_table

CLEAN = 'name,shown,rate\nred,2000,0.5\n"Café, blue",30,0.25\n'


def read(path, **dialect):
    return read_table(path, ["name"], ["rate", "shown"], per_arm=True, dialect=Dialect(**dialect))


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
        CLEAN.replace("0.5", "50%").replace("0.25", "25 %").replace("2000", '"2,000.0"'),
        CLEAN.replace("5\n", "5,\n"),
        CLEAN + "Grand Total,2030,0.49\n\nExported today\n",
        CLEAN + "Total,2030\n",
        CLEAN.replace("red", "name,shown,rate\nred"),
        CLEAN.replace("red", ",visitors,%\nred"),
        CLEAN.replace("red", "-,-,-\nred"),
        CLEAN + "Total: Account,9500,0.1\n",
        CLEAN.replace("red", ",2030,0.49,Grand total\nred"),
        'day,name,shown,rate\n1,red,2000,0.5\n1 Total,,2000,0.5\n2,"Café, blue",30,0.25\n',
        "| name | shown | rate |\n|---|--:|--:|\n| red | 2000 | 0.5 |\n| Café, blue | 30 | .25 |",
        'name  shown rate\nred   2000  0.5\n"Café, blue" 30 0.25\n',
        "```csv\n" + CLEAN + "```\n",
        "name;shown;rate\nred;2.000;0,5\nCafé, blue;30;0,250\n",
        pytest.param(f"note,{CLEAN}".replace("\n", f"\n{'x' * 10**6},", 2), id="long cell"),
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
        (CLEAN.encode("cp1252"), "not UTF-8.*--encoding cp1252"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "--encoding utf-16"),
        (CLEAN + "\nday,users\n1,2\n", "row 5: .*second table"),
        (CLEAN.replace("rate", "ctr"), "no column 'rate'; its columns are 'name', 'shown', 'ctr'"),
        ("name,shown,rate,Rate\nred,1,1,0\n", "2 columns named 'rate'"),
        (CLEAN.replace("0.25", "0,25"), "row 3: the header has 3 cells.*decimals with a point"),
        (CLEAN.replace("30,", ""), "row 3: .*is a cell missing"),
        (CLEAN.replace("red,2000,0.5", "red"), "row 2: .*is a cell missing"),
        (CLEAN.replace("0.5", '"0,5"'), "row 2: rate is '0,5'; row 3 has a decimal point"),
        (CLEAN.replace("0.5", "50%"), "row 2: rate is '50%'; row 3 has no %"),
        ("name;shown;rate\nred;1.250;1\n", "whether that is 1.25 or 1250.*--decimal"),
        ('name,shown,rate\nred,"1,250",1\n', "whether that is 1250 or 1.25.*--decimal"),
        ("name,shown,rate\nred,$5,1\nblue,€5,1\n", "row 3: .*one unit"),
        ('name,shown,rate\nred,"1,25,0",1\n', "must be a number"),
        (
            "Title\n\n" + CLEAN.replace("0.5\n", "0.5\n\n").replace("0.25", ""),
            "row 6: rate is empty",
        ),
        (CLEAN.replace("0.25", "#DIV/0!"), "row 3: rate is '#DIV/0!'"),
        (CLEAN.replace("0.25", "inf"), "row 3: rate is 'inf'; it must be a finite number"),
        (CLEAN.replace("red", " "), "row 2: name is empty"),
        ('shown,rate,name\n1,1,"red\n2,0,blue\n', "a quote is unclosed"),
        ('shown,rate,name\n1,1,"red\n2,0,"blue"\n3,0,green\n', "row 2: a quote"),
    ],
)
def test_doubtful_files_get_a_message(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read(saved(content))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "5.5"], [1234, 5.5]),
        (["1,234", "5,5"], [1.234, 5.5]),
        (["1.234", "5.5"], [1.234, 5.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\u202f234,5", "\u22127"], [1234.5, -7]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$1,234", "($5)", "-$6", "$(7)", "$ -"], [1234, -5, -6, -7, 0]),
        (["1.234,50 EUR", "0"], [1234.5, 0]),
        (["2,9%", "0"], [0.029, 0]),
        (["1,5E-03", "\uff12"], [0.0015, 2]),
        (["Yes", "no", "WAHR"], [1, 0, 1]),
    ],
)
def test_the_column_decides_a_spelling(saved, cells, values):
    text = "arm;x\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert read_table(saved(text), ["arm"], ["x"]).numbers["x"].tolist() == values


@pytest.mark.parametrize(
    ("other", "decimal", "value"), [("0,5", None, 1.25), ("0.5", None, 1250), ("1", "comma", 1.25)]
)
def test_another_column_or_the_user_settles_a_doubt(saved, other, decimal, value):
    path = saved(f"x;unused\n1,250;{other}\n")
    assert read_table(path, [], ["x"], dialect=Dialect(decimal=decimal)).numbers["x"] == value


def test_an_address_or_a_list_is_no_sign_of_decimal_commas(saved):
    for text in "x\tip\n1.250\t10.100.200.250\n", 'x,tags\n1.250,"1,2"\n':
        assert read_table(saved(text), [], ["x"]).numbers["x"] == 1.25


def test_counts_are_whole(saved):
    def counts(rows, counted=True):
        table = read_table(saved(f"won;of\n{rows}"), totals=("won", "of"), counted=counted)
        return [table.numbers["won"].tolist(), table.numbers["of"].tolist()]

    assert counts("50;2.000\n;\n1.200;30.000\n0;0\nn/a;0") == [[50, 1200], [2000, 30000]]
    assert counts("3;2.000\n50;4.000") == [[3, 50], [2000, 4000]]
    assert counts("1.250;30\n0.5;2", counted=False) == [[1.25, 0.5], [30, 2]]
    for rows, message in (
        ("1;2.000", "--decimal"),
        ("1;30.5", "whole number"),
        ("0;0\n1;0", "row 3: won is 1 but must be 0"),
    ):
        with pytest.raises(ValueError, match=message):
            counts(rows)


def test_the_user_says_what_an_empty_cell_means(saved):
    path = saved("arm,x\nmean,1\nmedian,\nmax,n/a\n")
    for empty, values in ("zero", [1, 0, 0]), ("skip", [1]):
        table = read_table(path, ["arm"], ["x"], per_arm=True, dialect=Dialect(empty=empty))
        assert table.numbers["x"].tolist() == values
    with pytest.raises(ValueError, match=r"row 3: x is empty.*--empty zero"):
        read_table(path, ["arm"], ["x"])


def test_ids(saved):
    ids = read_table(saved("x,u\n1,5\n1,5.0\n1,05\n1,u5\n"), [], ["x"], unit="u").ids["u"]
    assert ids[0] == ids[1] and len(set(ids)) == 3
    with pytest.raises(ValueError, match="row 3: u is empty"):
        read_table(saved("x,u\n1,5\n1,NULL\n"), [], ["x"], unit="u")


def days(saved, cells, **dialect):
    path = saved("x;day\n" + "".join(f"1;{cell}\n" for cell in cells))
    table = read_table(path, [], ["x"], period="day", dialect=Dialect(**dialect))
    return table.periods["day"].tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%A, %B %d, %Y",
        "%Y%m%d", "%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S+01:00",
    ],
)  # fmt: skip
def test_dates(saved, spelling):
    times = [datetime(2028, 3, 1, 23), datetime(2028, 2, 29, 12), datetime(2027, 12, 31, 1)]
    assert days(saved, [t.strftime(spelling) for t in times]) == [t.date() for t in times]


def test_every_day_of_a_leap_year_and_the_next(saved):
    dates = np.arange("2028-01-01", "2030-01-01", dtype="datetime64[D]").tolist()
    assert days(saved, dates) == dates


def test_periods_that_need_a_decision(saved):
    march = [date(2026, 3, 1), date(2026, 3, 2)]
    for cells in ["01/03/2026", "02/03/2026"], ["3/1/26", "3/2/26"], ["46082", "46083"]:
        assert days(saved, cells) == march
    assert days(saved, ["1. März 2026", "2nd of March 2026"]) == march
    assert days(saved, ["01/03/2026", "02/01/2026"], dates="day-first")[0] == march[0]
    assert days(saved, ["10", "9"]) == [10, 9] and days(saved, ["Mon", "Tue"]) == ["Mon", "Tue"]
    assert days(saved, ["2026-03-01 10:59:00+02:00"]) == [datetime(2026, 3, 1, 8, 59)]
    hours = [datetime(2026, 3, 1, 8), datetime(2026, 3, 1, 9)]
    assert (
        days(saved, [f"{hour:%F %H}:{m:02}" for hour in hours for m in range(50)])[49:51] == hours
    )
    for cells, message in [
        (["01/03/2026", "02/01/2026"], "--dates day-first"),
        (["2026-03-01", "2026-02-30"], "row 3: day is '2026-02-30'"),
        (["13/01/2026", "01/13/2026"], "not a date"),
        (["2026-03-01", ""], "row 3: day is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            days(saved, cells)


def test_in_a_log_average_may_be_a_name_but_a_last_total_is_not(saved):
    path = saved("arm,x\naverage,1\ngood,0\naverage,1\ngood,1\n\nTotal,3\n")
    table = read_table(path, ["arm"], ["x"])
    assert texts(table.labels["arm"]) == ["average", "good"] * 2
    assert "row 7: skipped" in table.notices[0]


@pytest.mark.parametrize("other", ["Red", "\uff52\uff45\uff44", "red\u200b"])
def test_case_and_form_never_silently_make_two_arms(saved, other):
    path = saved(f"arm\n{other}\nred\nred\n")
    table = read_table(path, ["arm"])
    assert texts(table.labels["arm"]) == ["red"] * 3 and repr(other) in table.notices[0]
    assert len(read_table(path, ["arm"], dialect=Dialect(match_case=True)).labels["arm"].names) == 2


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_the_parser_agrees_with_the_standard_one_across_blocks(saved, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    rng = np.random.default_rng(block)
    pieces = ["a", "é", '"', ",", "\n", "\r\n", "7"]
    rows = [[f"x{''.join(rng.choice(pieces, 3))}x" for _ in "ab"] for _ in range(600)]
    csv.writer(text := io.StringIO()).writerows([["a", "b"], *rows])
    table = read_table(saved(text.getvalue()), ["b"], unit="a")
    assert texts(table.labels["b"]) == [" ".join(b.split()) for _, b in rows]
    pairs = set(zip(table.ids["a"], (a for a, _ in rows), strict=True))
    assert len(pairs) == len(set(table.ids["a"])) == len({a for a, _ in rows})
    assert table.row_number(599) == 601


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(saved, encoding):
    assert_clean(read(saved(CLEAN.encode(encoding)), encoding=encoding))
    with pytest.raises(ValueError, match="--encoding rot13"):
        read(saved(CLEAN), encoding="rot13")


def test_json(saved):
    first = {"name": "red", "shown": "2,000", "rate": 0.5, "user": {"age": 3}}
    records = [first, {"Rate": 0.25, "shown": 30.0, "name": "Café, blue", "tags": [1]}]
    lines = "\n\n".join(map(json.dumps, records))
    assert_clean(read(saved(json.dumps(records), "arms.json"), decimal="point"))
    assert_clean(read(saved(gzip.compress(lines.encode()), "arms.jsonl.gz"), decimal="point"))
    with pytest.raises(ValueError, match=r"row 3: user\.age is empty"):
        read_table(saved(lines, "arms.jsonl"), [], ["user.age"])
    with pytest.raises(ValueError, match="line 3: this is not JSON"):
        read(saved(lines[:-1], "arms.jsonl"))


def test_workbooks(saved, tmp_path):
    pytest.importorskip("python_calamine")
    book, path = openpyxl.Workbook(), tmp_path / "arms.xlsx"
    book.active.append(["Made-up figures"])
    sheet, day = book.create_sheet("March"), date(2026, 3, 1)
    rows = [["red", 2000, 0.5, day, 1.234], ["Café, blue", "30", 0.25, day, "2,5"], ["Total", 2030]]
    for row in [[], ["Title"], ["Name", "Shown", "Rate", "Day", "x"], *rows]:
        sheet.append(row)
    sheet.merge_cells("D4:D5")
    book.save(path)
    assert_clean(read(path))
    table = read_table(path, ["name"], ["x"], period="day")
    assert table.numbers["x"].tolist() == [1.234, 2.5] and table.row_number(0) == 4
    assert table.periods["day"].tolist() == [day, day]
    book.copy_worksheet(sheet)["C4"] = "#DIV/0!"
    book.save(path)
    assert_clean(read(path, sheet="march"))
    for name, message in (None, "--sheet"), ("May", "no sheet"), ("March Copy", "row 4.*#DIV/0!"):
        with pytest.raises(ValueError, match=message):
            read(path, sheet=name)
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        read(saved(CLEAN, "text.xlsx"))


@needs_duckdb
def test_parquet_is_read_as_csv_is(tmp_path):
    path, day = tmp_path / "arms.parquet", date(2026, 3, 1)
    columns = {"s": [{"rate": 1}] * 3, " Name": ["red", "Café, blue", "Total"], "day": [day] * 3}
    columns |= {"shown": ["2.000", "30", "2.030"], "rate": ["50,0%", "25%", None]}
    pq.write_table(pa.table(columns | {"id": [2**60, 2**60 + 1, 0]}), path)
    assert_clean(read(path))
    table = read_table(path, ["name"], period="day", unit="id")
    assert table.periods["day"].tolist() == [day] * 2 and len(set(table.ids["id"])) == 2
    pq.write_table(pa.table(columns | {"RATE": [1, 2, 3]}), path)
    with pytest.raises(ValueError, match="2 columns named 'rate'"):
        read(path)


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
