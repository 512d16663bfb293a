import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from napari_sparse_denoise.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is a display")


@pytest.mark.parametrize(
    ("display", "message"), [(None, "no display"), (":4321", "could not open")]
)
def test_without_a_window_it_says_so_and_writes_a_picture(tmp_path, monkeypatch, display, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sparse-denoise-demo.png").write_text("mine")
    screenless = {"DISPLAY": display, "WAYLAND_DISPLAY": None, "QT_QPA_PLATFORM": None}
    result = CliRunner().invoke(main, ["demo"], env=screenless)
    assert result.exit_code == 0
    assert message in result.output
    assert (tmp_path / "sparse-denoise-demo.png").read_text() == "mine"
    with Image.open(tmp_path / "sparse-denoise-demo-2.png") as picture:
        before, after = np.hsplit(np.asarray(picture, float)[32:], 2)
    assert np.diff(after).std() < 0.4 * np.diff(before).std()
