"""What users stored with a release opens whole, and gives what it gave."""

import re
from pathlib import Path

import numpy as np
import pytest

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS
from tests.helpers import rms

FORMAT_1 = Path(__file__).with_name("format_1")
CASES = sorted(path.parent for path in FORMAT_1.glob("*/model.npz"))


def reworded(text):
    text = text.replace("Mended the impulses", "Replaced hot pixels")
    return re.sub("impulses in (.*) of pixels", r"hot pixels: \1 of all", text)


def noise_level(model, result):
    """That of the quietest channel."""
    level = np.median(result, keepdims=True).ravel()
    return min(np.sqrt(noise.variance(level)[0]) for noise in model.noise)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_model_gives_its_result_to_a_twentieth_of_the_noise(case):
    model, stored = nsd.load_model(case / "model.npz"), np.load(case / "result.npy")
    record = nsd.read_record(case / "result.npy")
    result = model.apply(np.load(case / "image.npy"), axes=record.axes)
    assert rms(result, stored) < noise_level(model, stored) / 20
    for channel, choice in enumerate(record.choices):
        assert model.explain(channel).startswith(reworded(choice).removesuffix("."))
    assert [str(noise) for noise in model.noise] == [
        reworded(noise["summary"]) for noise in record.noise
    ]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_record_opens_and_its_program_runs(case):
    record, names = nsd.read_record(case / "result.npy"), {"image": np.load(case / "image.npy")}
    exec(record.as_python(), names)
    # A later release may fit better, so only the saved model is held to the stored values.
    stored = np.load(case / "result.npy")
    assert rms(names["result"], stored) < rms(names["image"], stored) / 2
    assert all(paper in record.as_methods() for paper in record.references)


def test_a_stores_record_opens():
    assert nsd.read_record(FORMAT_1 / "result.ome.zarr").method == "ddtf"


def test_the_stored_models_cover_the_release():
    models = [nsd.load_model(case / "model.npz") for case in CASES]
    assert {model.method.name for model in models} <= set(METHODS)
    assert len({model.method.name for model in models}) == 9
    said = " ".join(line for model in models for line in model.findings())
    assert all(words in said for words in ("K-SVD + TV", "hot pixels first", "a blur", "Rician"))
    assert any(model.settings.span_time for model in models)
