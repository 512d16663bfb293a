import numpy as np
from click.testing import CliRunner

import napari_sparse_denoise as nsd
from napari_sparse_denoise.cli import main
from napari_sparse_denoise.io.arrays import loaded
from napari_sparse_denoise.io.sources import only_source
from tests.helpers import flat

QUICK = {"method": "ddtf", "n_iter": 0}
STACK = flat((5, 2, 24, 30)).astype(np.uint16)
#: For a cluster that listens on this machine alone.
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
LOCAL["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def read(path, dataset=None):
    found = only_source(path, dataset).read()
    return found, loaded(found.data)


def expected(image, axes, spacing=None):
    return nsd.denoise(image, axes=axes, spacing=spacing, **QUICK)


def run(*arguments):
    """The command, with the quick method."""
    words = ["run", *map(str, arguments), "--method", "ddtf", "--n-iter", "0"]
    return CliRunner().invoke(main, words, catch_exceptions=False)
