import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

import napari_sparse_denoise as nsd
from napari_sparse_denoise.cli import main
from napari_sparse_denoise.experiment.sample import Layout, Mosaic
from napari_sparse_denoise.pipeline.view.array import ArrayView
from tests import specimens
from tests.experiment.wells import exposed
from tests.helpers import flat, rms


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_one_model_is_fitted_on_all_and_gives_every_result(raw, tmp_path):
    reports = nsd.denoise_folder(raw, tmp_path / "out", alike=True)
    (saved,) = (tmp_path / "out").glob("model-*.npz")
    model = nsd.load_model(saved)
    assert model.noise[0].gain == pytest.approx(4, rel=0.1)
    assert [report.status for report in reports] == ["done"] * 6
    for source, output, *_ in reports:
        np.testing.assert_array_equal(
            nsd.read_image(output), model.apply(nsd.read_image(source.path))
        )
        assert nsd.read_record(output).model == model.digest
    again = nsd.denoise_folder(raw, tmp_path / "out", alike=True)
    assert {report.status for report in again} == {"skipped"}


def test_dim_and_bright_images_of_one_camera_are_alike(tmp_path, rng):
    (tmp_path / "raw").mkdir()
    for number, photons in enumerate([300, 300, 300, 2, 2]):
        image = exposed(photons * (0.2 + specimens.nuclei(128, rng)), rng, 2)
        tifffile.imwrite(tmp_path / f"raw/{number}.tif", image)
    fitted = command("fit", tmp_path / "raw", "-o", tmp_path / "m.npz", "--method", "network")
    assert "on 5 images" in fitted.output
    assert "the others'" not in fitted.output


def test_an_odd_image_is_named_and_does_not_bend_the_model(raw, tmp_path, rng):
    before = nsd.fit_folder(raw, "network")
    # It sorts first, so being first does not make an image the standard.
    tifffile.imwrite(raw / "a-loud.tif", exposed(5 + 5 * specimens.nuclei(128, rng), rng, 30))
    tifffile.imwrite(raw / "b-stack.tif", flat((5, 64, 64)), metadata={"axes": "ZYX"})
    (raw / "c-broken.tif").write_bytes(b"II*\0")
    with pytest.warns(UserWarning, match="left out") as warned:
        assert nsd.fit_folder(raw, "network").digest == before.digest
    assert len(warned) == 3

    fitted = command("fit", raw, "-o", tmp_path / "m.npz", "--method", "network")
    assert fitted.exit_code == 0
    assert "on 6 images" in fitted.output
    assert "c-broken.tif: cannot be read as TIFF: 0" not in fitted.output
    for words in "a-loud.tif: the image's noise is", "b-stack.tif: it has 1 channel, slices":
        assert words in fitted.output
    ran = command("run", raw, "-o", tmp_path / "out", "--alike", "--method", "network")
    assert ran.exit_code == 1
    assert "3 of 9 failed" in ran.output
    assert not (tmp_path / "out/a-loud.tif").exists()


def test_results_of_two_models_are_never_mixed_and_no_model_is_lost(raw, tmp_path, rng):
    nsd.denoise_folder(raw, tmp_path / "out", "network", alike=True)
    tifffile.imwrite(raw / "late.tif", exposed(9 + 30 * specimens.nuclei(128, rng), rng))
    with pytest.raises(FileExistsError, match="or apply its model"):
        nsd.denoise_folder(raw, tmp_path / "out", "network", alike=True)
    assert not (tmp_path / "out/late.tif").exists()
    nsd.denoise_folder(raw, tmp_path / "out", "network", alike=True, overwrite=True)
    assert len(list((tmp_path / "out").glob("model-*.npz"))) == 2
    with pytest.raises(ValueError, match="alike: a saved model"):
        nsd.denoise_folder(raw, tmp_path / "x", nsd.fit(flat((32, 32)), "network"), alike=True)


@pytest.mark.parametrize(
    ("axes", "shapes"),
    [
        ("CYX", [(2, 70, 90), (2, 150, 60)]),
        ("ZYX", [(6, 48, 70), (9, 64, 48)]),
        ("TYX", [(24, 40, 40), (30, 48, 40)]),
        ("YXS", [(64, 64, 3), (80, 70, 3)]),
        ("QCYX", [(2, 2, 64, 64), (3, 2, 64, 64)]),
    ],
)
def test_images_of_any_kind_and_of_unequal_sizes_share_a_model(tmp_path, axes, shapes):
    (tmp_path / "raw").mkdir()
    for seed, shape in enumerate(shapes):
        sigma = np.array([5, 20]).reshape(2, 1, 1) if "C" in axes else 10
        np.save(tmp_path / f"raw/{seed}.npy", flat(shape, 100, sigma, seed))
    reports = nsd.denoise_folder(tmp_path / "raw", tmp_path / "out", alike=True, axes=axes)
    for source, output, _, message, _ in reports:
        assert output.exists(), message
        assert rms(np.load(output), 100) < 0.3 * rms(np.load(source.path), 100)
    sigmas = [noise["sigma"] for noise in nsd.read_record(output).noise]
    assert sigmas[:2] == pytest.approx([5, 20] if "C" in axes else [10] * len(sigmas[:2]), rel=0.1)


@pytest.mark.parametrize("count", [3, 300, 5000])
def test_the_sample_is_bounded_and_spread_over_the_images(rng, count):
    image = flat((300, 300), 0, 0.01)
    mosaic = Mosaic(Layout(1, 1, False, False), [(1, 1, 300, 300)] * count)
    sample = mosaic.of((ArrayView(image + n) for n in mosaic.taken), rng, lambda _: None)
    seen = np.unique(sample[0, 0, 0, 0, 0].round())[:-1]
    assert sample.size <= 1.01 * 2**24
    assert (seen.min(), seen.max(), len(seen)) == (0, count - 1, min(count, 1032))


def test_a_thumbnail_a_blank_and_masks_leave_the_model_as_it_was(raw, tmp_path, rng):
    before = nsd.fit_folder(raw, "network").digest
    tifffile.imwrite(raw / "a.tif", exposed(np.full((4, 4), 20), rng))
    tifffile.imwrite(raw / "b.tif", np.zeros((128, 128), np.uint16))
    (tmp_path / "labels/control/well0_masks.tif").rename(raw / "control/well0_masks.tif")
    assert nsd.fit_folder(raw, "network").digest == before
    assert len(nsd.denoise_folder(raw, tmp_path / "out", "network", alike=True)) == 8


def test_twice_the_gain_is_named_in_fitting_and_in_checking(raw, tmp_path, rng):
    for path in (raw / "treated").iterdir():
        tifffile.imwrite(path, exposed(4 + 20 * specimens.nuclei(128, rng), rng, 8))
    ran = command("run", raw, "-o", tmp_path / "out", "--alike", "--method", "network")
    assert ran.output.count("times the others'") >= 3
    nsd.denoise_folder(raw, tmp_path / "each", "network")
    assert "same settings?" in nsd.check_folder(raw, tmp_path / "each").warnings[0]


def test_run_says_what_it_found_in_each_file(raw, tmp_path):
    lines = command("run", raw / "control", "-o", tmp_path / "out").output.splitlines()
    assert lines[1::3] == ["  Axes YX, 128 × 128."] * 3
    assert all("noise" in line and "Chose" in line for line in lines[2::3])


@pytest.mark.parametrize("name", ["run", "fit"])
def test_help_starts_with_the_common_options_and_ends_with_the_papers_ones(name):
    text = command(name, "--help").output
    order = [
        "Common options",
        "--strength",
        "--use-network",
        "--n-atoms",
        "As published",
        "--coder",
    ]
    assert sorted(order, key=text.index) == order
    assert text.partition("Other options")[2].count("--") == 1
