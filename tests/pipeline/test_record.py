import json
import re
from pathlib import Path

import numpy as np
import pytest

import napari_sparse_denoise as nsd
from tests.helpers import flat, noisy, rician, scene, with_noise

CLEAN = 20 + 200 * scene()[100:164, 100:180]
STACK = noisy(np.stack([CLEAN[:32, :40]] * 6), 10)
FORMAT_1 = Path(__file__).parents[1] / "released/format_1/given_noise.json"
BLOBS = nsd.Correlation(plane=[[1, 0.3], [0.3, 0.1]])


@pytest.fixture
def made(tmp_path):
    def make(image, method="ddtf", **keywords):
        nsd.denoise_file(image, tmp_path / "out.npy", method, overwrite=True, **keywords)
        return np.load(tmp_path / "out.npy"), nsd.read_record(tmp_path / "out.npy")

    return make


def replay(record, **names):
    exec(record.as_python(), names)
    return names["result"]


@pytest.mark.parametrize(
    ("image", "keywords"),
    [
        (with_noise("photon", CLEAN), {"seed": 3, "strength": 1.1}),
        (STACK, {"axes": "ZYX", "spacing": (3, 1, 1), "tile_size": 32}),
    ],
)
def test_the_program_gives_the_very_same_result(made, method, image, keywords):
    result, record = made(image, method, **keywords)
    np.testing.assert_array_equal(replay(record, image=image), result)
    assert None not in {record.parameters.get("patch_depth", 1), record.versions["numba"]}
    assert all(paper in record.as_methods() for paper in record.references)
    assert "[1" in record.as_methods().splitlines()[0]


@pytest.mark.parametrize(
    "keywords",
    [
        {"sigma": 3e-5},
        {"noise": "rician"},
        {"noise": nsd.PoissonGaussianNoise(gain=1 / 3, offset=-1024, correlation=BLOBS)},
        {"noise": [nsd.CurveNoise(levels=(0, 200), variances=(n, 99)) for n in range(1, 7)]},
        {"axes": "TYX", "span_time": True},
    ],
)
def test_every_way_to_give_the_noise_comes_back(made, keywords):
    result, record = made(STACK, **keywords)
    np.testing.assert_array_equal(replay(record, image=STACK), result)


def test_clean_examples_and_models_are_asked_for(made):
    image, model = noisy(CLEAN, 10), nsd.fit(flat((64, 64)), "ksvd")
    result, record = made(image, "ksvd", training=CLEAN)
    np.testing.assert_array_equal(replay(record, image=image, training=CLEAN), result)
    assert "give that model" in nsd.check(image, result, model=record).verdict
    result, record = made(image, model)
    np.testing.assert_array_equal(replay(record, image=image, model=model), result)


@pytest.mark.parametrize(
    ("image", "method", "keywords", "authors"),
    [
        (noisy(CLEAN, 10), "ksvd", {}, ["M. Elad", "M. Aharon"]),
        (noisy(CLEAN, 10), "kpca", {"solver": "distance"}, ["S. Mika", "J. T. Kwok"]),
        (with_noise("photon", 50 * scene()), "ddtf", {}, ["J.-F. Cai", "M. Mäkitalo"]),
        (rician(CLEAN, 10), "ncsr", {"noise": "rician"}, ["W. Dong", "A. Foi"]),
    ],
)
def test_it_cites_what_was_used_and_nothing_else(made, image, method, keywords, authors):
    references = made(image, method, **keywords)[1].references
    assert len(references) == len(authors)
    assert all(map(str.startswith, references, authors))


def test_a_record_of_format_1_opens_and_runs():
    record = nsd.read_record(FORMAT_1)
    image = with_noise("photon", CLEAN)
    camera = nsd.PoissonGaussianNoise(gain=1)
    np.testing.assert_array_equal(
        replay(record, image=image), nsd.denoise(image, noise=camera, use_network=False)
    )
    assert "Poisson-Gaussian with a gain of 1 grey" in record.as_methods()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 3}, "newer release"),
        ({"method": "x'); import os; ('"}, "unknown"),
        ({"parameters": {"seed=print()": 1}}, "no such parameter"),
        ({"noise_setting": [{"kind": "__builtins__"}]}, "not a built-in kind"),
        ({"shape": "x"}, "shape"),
    ],
)
def test_a_changed_record_is_refused_and_never_becomes_code(tmp_path, change, words):
    fields = json.loads(FORMAT_1.read_bytes())
    (tmp_path / "x.json").write_text(json.dumps(fields | change))
    with pytest.raises(ValueError, match=words):
        nsd.read_record(tmp_path / "x.json")


def test_a_record_names_no_file(tmp_path):
    np.save(tmp_path / "Patient.npy", flat((32, 32)))
    nsd.denoise_file(tmp_path / "Patient.npy", tmp_path / "case.npy", "ddtf")
    text = (tmp_path / "case.npy.sparse-denoise.json").read_text()
    assert "Patient" not in text
    assert tmp_path.name not in text


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, ["The slices of a stack were denoised together", "left at their defaults."]),
        ({"use_slices": False}, ["The slices of a stack were denoised one by one"]),
        ({"use_network": False, "strength": 1.2}, ["multiplied by 1.2 and no pretrained network"]),
        ({"method": "ksvd", "n_atoms": 64}, ["The number of atoms was 64; the other parameters"]),
        ({"method": "ksvd", "patch_size": 3}, ["patch size setting was 3"]),
        ({"axes": "TYX", "span_time": False}, ["The frames were denoised one by one"]),
        ({"axes": "TYX", "span_time": True}, ["Information was shared between frames"]),
    ],
)
def test_the_paragraph_is_prose_that_says_what_was_done(made, keywords, words):
    record = made(STACK, **{"axes": "ZYX", "method": "auto"} | keywords)[1]
    paragraph, _, *references = record.as_methods().splitlines()
    assert all(part in paragraph for part in words), paragraph
    assert not re.search("[_=]|None|True|False|Chose", paragraph)
    cited = {int(n) for group in re.findall(r"\[(.*?)\]", paragraph) for n in group.split(",")}
    assert cited == set(range(1, len(references) + 1))
    assert len(references) == len(record.references)


def test_colours_are_named(made):
    record = made(flat((32, 32, 3)), axes="YXS")[1]
    assert "in green as Gaussian" in record.as_methods()
