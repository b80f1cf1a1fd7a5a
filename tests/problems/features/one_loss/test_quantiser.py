import runpy
from pathlib import Path

import pytest


def test_three_bits_keep_the_known_information(capsys):
    runpy.run_path(str(Path(__file__).parents[4] / "examples/quantiser.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert "keep 0.6295 of" in lines[-1]
    ratios = [float(line.split()[-1]) for line in lines[1:9]]
    assert ratios == sorted(ratios)
    assert ratios == pytest.approx([-ratio for ratio in ratios[::-1]], abs=0.05)
