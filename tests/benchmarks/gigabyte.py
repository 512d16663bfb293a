"""A volume of a gigabyte through the command, with no options."""

import tempfile
from pathlib import Path

from tests.benchmarks.common import report
from tests.benchmarks.large import command_cost, make


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        source, output = (Path(folder) / f"{name}.ome.zarr" for name in ("in", "out"))
        make(source, 480, 1024)
        took, memory = command_cost("run", source, "-o", output)
    note = f"{480 * 1024**2 / took / 1e6:.1f} million voxels a second"
    report("1 GB with Auto: time", took, " s", digits=0, note=note)
    report("peak memory", memory, " MB", at_most=1000, digits=0)
