"""The wheel holds all that the package needs outside the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_every_file_and_finds_its_scenarios(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    ours = [path for path in (ROOT / "sensimnet").rglob("*.*") if "__pycache__" not in path.parts]
    assert [path for path in ours if not (tmp_path / path.relative_to(ROOT)).exists()] == []
    script = "from sensimnet.scenario.source import locate; print(locate('power-plant'))"
    found = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert Path(found.strip()).is_relative_to(tmp_path)
