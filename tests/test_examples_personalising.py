"""The example of the guide to contexts."""

import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "personalising.py"
# Each banner's rate over all visitors, from the example's own rules: 60% are on a phone, the mean
# basket is 40, and the mean age is 48.5.
TRUE_RATES = {"discount": 10.8, "free delivery": 8.0, "new in": 9.1}


def test_personalising_beats_every_single_banner(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    output = capsys.readouterr().out
    personalised = float(re.search(r"personalised: (\S+)%", output)[1])
    for banner, rate in TRUE_RATES.items():
        bounds = re.search(rf"always {banner}, estimated: (\S+)% to (\S+)%", output).groups()
        low, high = map(float, bounds)
        assert low < rate < high < personalised
