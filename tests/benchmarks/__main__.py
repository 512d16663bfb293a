import argparse
import platform
import re
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from dask.system import CPU_COUNT

from tests.benchmarks.common import ROWS

SUITES = [
    "auto",
    "network",
    "sweep",
    "thresholds",
    "check",
    "compare",
    "groups",
    "frontier",
    "ksvd",
]
SUITES += ["series", "movie", "noise", "ksvd_tv", "ddtf"]
SUITES += ["kpca", "svr_median", "coding", "scaling", "files", "experiment", "large"]
SUITES += ["gigabyte", "viewer"]
HEADER = "| What | Measured | Target |\n|---|---|---|"
PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"


def update(suite):
    table = "\n".join([f"<!-- suite: {suite} -->", "", HEADER, *ROWS, "", "<!-- end -->"])
    old = re.compile(f"<!-- suite: {suite} -->.*?<!-- end -->", re.DOTALL)
    PAGE.write_text(old.sub(lambda _: table, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":  # A cluster's workers import this module too.
    parser = argparse.ArgumentParser(description="Print measured figures beside targets and peers.")
    parser.add_argument("data", type=Path, help="the folder of benchmark images")
    parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--update", action="store_true", help="put the tables into the manual")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {min(unknown)}")

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "napari"))
    print(f"{CPU_COUNT} cores, Python {platform.python_version()}, {libraries}")
    for suite in arguments.suites or SUITES:
        print(f"\n## {suite}\n\n{HEADER}")
        ROWS.clear()
        import_module(f"tests.benchmarks.{suite}").run(arguments.data)
        if arguments.update:
            update(suite)
