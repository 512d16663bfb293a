"""An experiment of 200 files through the command: denoising them alike, and checking them."""

import tempfile
from pathlib import Path

from tests.benchmarks.common import report
from tests.benchmarks.large import command_cost
from tests.experiment.wells import write_experiment


def costs(count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        raw, out = write_experiment(folder, count=count // 2, size=512), folder / "out"
        files = "-o", folder / "r.html", "--table", folder / "t.csv", "--labels", folder / "labels"
        return command_cost("run", raw, "-o", out, "--alike"), command_cost(
            "check", raw, out, *files
        )


def run(data):
    (_, (_, low)), ((denoising, memory), (checking, high)) = costs(20), costs(200)
    report("Denoising 200 files of 512² alike", denoising, " s", digits=0, note=f"{memory:.0f} MB")
    note = f"{checking:.0f} s"
    report("Checking them with labels, over that", checking / denoising, "×", at_most=3, note=note)
    report("its peak memory", high, " MB", digits=0, note=f"{low:.0f} MB for 20 files")
