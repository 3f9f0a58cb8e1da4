import runpy
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "examples" / "upworthy.py"


def test_gains_on_made_up_tests(tmp_path, monkeypatch, capsys):
    # Only the first test has anything to gain: 500 clicks, less a few spent finding out.
    path = tmp_path / "tests.csv"
    path.write_text("test,impressions,clicks\na,500,0\nb,100,10\na,500,500\nb,300,30\n")
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(path)])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    title, _, _, *rows = capsys.readouterr().out.splitlines()
    assert title == "2 tests. An even split earns 540 clicks."
    gains = {row.split()[0]: int(row.split()[1]) for row in rows}
    assert gains["IMED"] == 499
    assert 430 < gains["EpsilonGreedy"] < 470


def test_the_archive_is_read_whole(data_folder):
    tests = runpy.run_path(str(SCRIPT))["read_tests"](data_folder / "upworthy.csv")
    headlines = [headline for test in tests for headline in test]
    assert (len(tests), len(headlines)) == (4_873, 22_666)
    assert [sum(column) for column in zip(*headlines, strict=True)] == [1_231_208, 81_024_151]
