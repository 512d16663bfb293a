import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import napari_sparse_denoise as nsd
from napari_sparse_denoise.pipeline.plan import Plan
from napari_sparse_denoise.pipeline.storing import model_file
from tests.helpers import blurred_noise, flat, rms, salt_and_pepper, scene

FORMAT_1 = Path(__file__).parents[1] / "released/format_1/auto_hot_pixels/model.npz"


def described(model):
    return model.method, model.settings, [n.model_dump() for n in model.noise], model.findings()


@pytest.mark.parametrize("axes", ["CYX", "ZYX", "YXS"])
def test_a_saved_model_gives_the_same_result(method, axes, tmp_path, rng):
    clean = 30 * np.stack([scene()[:64, 100:164]] * 3, axis=2 * (axes == "YXS"))
    image = salt_and_pepper(rng.poisson(clean) + 1, 0.02 * (axes == "CYX"))
    model = nsd.fit(image, method, axes=axes, strength=1.2)
    model.save(tmp_path / "µ model")
    loaded = nsd.load_model(tmp_path / "µ model")
    assert described(loaded) == described(model)
    np.testing.assert_array_equal(loaded.apply(image, axes=axes), model.apply(image, axes=axes))


def test_a_model_of_a_blank_image_and_given_noise_are_saved(tmp_path):
    camera = nsd.PoissonGaussianNoise(gain=2, offset=-3)
    for image, noise in (np.zeros((20, 20)), "auto"), (flat((20, 20)), camera):
        model = nsd.fit(image, noise=noise)
        model.save(tmp_path / "m.npz")
        np.testing.assert_array_equal(
            nsd.load_model(tmp_path / "m.npz").apply(image), model.apply(image)
        )


def test_saving_replaces_only_a_model(tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, mine=1)
    with pytest.raises(FileExistsError):
        nsd.load_model(FORMAT_1).save(path)
    assert np.load(path)["mine"] == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("sigma", [None, 10])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        (flat((96, 96), sigma=30), "times"),
        (flat((96, 96), sigma=2), "times"),
        (100 + 10 * blurred_noise((128, 128), 1), "correlation"),
    ],
)
def test_an_image_with_other_noise_is_refused(other, message, sigma):
    model = nsd.fit(flat((96, 96)), "ddtf", sigma=sigma)
    with pytest.raises(ValueError, match=f"noise: .*{message}"):
        model.apply(other)
    assert model.apply(other, check_noise=False).shape == other.shape


def test_a_brighter_sample_and_a_deliberate_sigma_are_not_refused(rng):
    control, treated = (rng.poisson(peak * scene()) for peak in (20, 100))
    assert rms(nsd.fit(control, "ddtf").apply(treated), 100 * scene()) < 3
    assert nsd.fit(flat((96, 96)), "ddtf", sigma=30).apply(flat((96, 96), seed=1)).std() < 2


def test_a_preview_is_judged_by_the_whole_image():
    image = flat((128, 128))
    image[:40, :40] = flat((40, 40), sigma=30)
    plan = Plan(image, nsd.fit(image, "ddtf"), axes="YX")
    assert plan.preview((slice(0, 40),) * 2)[0].shape == (40, 40)


def rewritten(path, change, source=FORMAT_1):
    with np.load(source) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=3, channels=None), "format 3.*update"),
        (lambda header, _: header.update(format="other"), "not a Sparse denoise model"),
        (lambda header, _: header["method"].update(name="bm3d"), "method 'bm3d'.*update"),
        (lambda header, _: header["method"]["parameters"].pop("patch_depth"), "damaged"),
        (lambda header, _: header["channels"][0].update(origin=[]), "damaged"),
        (lambda _, arrays: arrays.pop("0/state/weights"), "damaged"),
        (lambda _, arrays: arrays["0/state/spot_heights"].fill(np.nan), "damaged"),
        (lambda _, arrays: arrays.update({"0/state/weights": np.array([print])}), "pickle"),
    ],
)
def test_a_changed_file_is_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        nsd.load_model(rewritten(tmp_path / "m.npz", change))


def blend_of(header):
    return header["channels"][0]["denoiser"]["method"]["parameters"]


@pytest.mark.parametrize(
    "change",
    [
        lambda header: blend_of(header)["terms"].pop(0),
        lambda header: blend_of(header)["weights"].update({"Low rank": 2}),
        lambda header: blend_of(header)["terms"][0]["method"].update(name="auto"),
        lambda header: blend_of(header)["terms"][0]["method"]["parameters"].pop("search_radius"),
        lambda header: header["channels"][0].update(denoiser=None),
        lambda header: header["channels"][0]["noise"][0].update(kind="NoiseModel"),
        lambda header: header["channels"][0].update(
            impulse_filter=header["channels"][0]["denoiser"]
        ),
    ],
)
def test_a_changed_file_of_format_2_is_refused(tmp_path, change):
    nsd.load_model(FORMAT_1).save(tmp_path / "good.npz")
    assert described(nsd.load_model(tmp_path / "good.npz")) == described(nsd.load_model(FORMAT_1))
    changed = rewritten(tmp_path / "bad.npz", lambda h, _: change(h), tmp_path / "good.npz")
    with pytest.raises(ValueError, match="damaged"):
        nsd.load_model(changed)


def test_a_model_and_a_record_hold_noise_in_one_form(tmp_path, rng):
    image = rng.poisson(50 * scene())
    model = nsd.fit(image, "low_rank")
    model.save(tmp_path / "m.npz")
    nsd.denoise_file(image, tmp_path / "x.npy", model)
    with np.load(tmp_path / "m.npz") as archive:
        (channel,) = json.loads(archive["header"].tobytes())["channels"]
    assert channel["noise"] == nsd.read_record(tmp_path / "x.npy").noise


@pytest.mark.parametrize("name", ["ksvd", "lssc", "ncsr"])
def test_arrays_that_a_kernel_would_overrun_are_refused(tmp_path, name):
    def widen(_, arrays):
        for key in arrays.keys() - {"header"}:
            arrays[key] = np.repeat(arrays[key], 2, axis=-1)

    nsd.fit(flat((32, 32)), name).save(tmp_path / "good.npz")
    with pytest.raises(ValueError, match=r"damaged.*shape"):
        nsd.load_model(rewritten(tmp_path / "bad.npz", widen, tmp_path / "good.npz"))


def test_foreign_and_oversized_files_are_refused(tmp_path, monkeypatch):
    np.savez(tmp_path / "other.npz", a=np.ones(3))
    np.save(tmp_path / "array.npy", np.ones(3))
    (tmp_path / "empty").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not a Sparse denoise model"):
            nsd.load_model(path)
    bomb = io.BytesIO(FORMAT_1.read_bytes())
    with zipfile.ZipFile(bomb, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("filler.npy", bytes(2 * 10**6))
    (tmp_path / "bomb.npz").write_bytes(bomb.getvalue())
    monkeypatch.setattr(model_file, "MOST_BYTES", 10**6)
    with pytest.raises(ValueError, match="at most"):
        nsd.load_model(tmp_path / "bomb.npz")


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_anywhere_is_refused_or_harmless(tmp_path, place, change):
    content = bytearray(FORMAT_1.read_bytes())
    at = int(place * len(content))
    content[at] ^= change
    (tmp_path / "m.npz").write_bytes(content if change else content[:at])
    try:
        model = nsd.load_model(tmp_path / "m.npz")
    except ValueError:
        return
    assert described(model) == described(nsd.load_model(FORMAT_1))
