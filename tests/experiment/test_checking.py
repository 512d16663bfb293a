import csv
import html

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from scipy import ndimage

import napari_sparse_denoise as nsd
from napari_sparse_denoise.cli import main
from napari_sparse_denoise.experiment.tables import as_text
from tests.experiment.wells import write_experiment


def other_tool(raw, name, function, suffix=".tif"):
    """Results from a function of an image and its path."""
    for path in raw.rglob("*.tif"):
        output = (raw.parent / name / path.relative_to(raw)).with_suffix(suffix)
        output.parent.mkdir(parents=True, exist_ok=True)
        result = function(tifffile.imread(path).astype(np.float32), path)
        (np.save if suffix == ".npy" else tifffile.imwrite)(output, result)
    return raw.parent / name


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_gives_rows_objects_and_one_paragraph(raw, tmp_path):
    nsd.denoise_folder(raw, tmp_path / "out", "network", alike=True)
    files = (
        "-o",
        tmp_path / "r.html",
        "--table",
        tmp_path / "t.csv",
        "--labels",
        tmp_path / "labels",
    )
    arguments = ["check", *map(str, (raw, tmp_path / "out", *files))]
    outcome = CliRunner().invoke(main, arguments)
    assert outcome.exit_code == 0, outcome.output

    rows, objects = table(tmp_path / "t.csv"), table(tmp_path / "t-objects.csv")
    assert sorted(row["group"] for row in rows) == ["control"] * 3 + ["treated"] * 3
    # The model that lies among the results is found, and spots are planted once in each group.
    assert sum("Spots brighter than" in row["verdict"] for row in rows) == 2
    own = [row for row in objects if row["file"] == "treated/well1.tif"]
    labels = tifffile.imread(tmp_path / "labels/treated/well1_masks.tif")
    for column, folder in ("raw_mean", "raw"), ("denoised_mean", "out"):
        image = tifffile.imread(tmp_path / folder / "treated/well1.tif")
        expected = ndimage.mean(image, labels, range(1, labels.max() + 1))
        np.testing.assert_allclose([float(row[column]) for row in own], expected, rtol=1e-5)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("The 6 images were denoised") == page.count("were denoised with") == 1
    assert "exists" in CliRunner().invoke(main, arguments).output


def test_the_worst_come_first_and_a_missing_result_is_named(raw):
    def spoil(image, path):
        bad = path.match("treated/well1.tif")
        return ndimage.gaussian_filter(image, 12) if bad else nsd.denoise(image, "network")

    results = other_tool(raw, "out", spoil, ".npy")
    (results / "control/well2.npy").unlink()
    outcome = nsd.check_folder(raw, results)
    assert [row.file for row in outcome.rows[:2]] == ["control/well2.tif", "treated/well1.tif"]
    assert [row.grade for row in outcome.rows] == ["not checked", "over-smoothed", *["good"] * 4]
    assert not outcome.as_methods()


@pytest.mark.parametrize("factor", [1, 0.97])
def test_it_warns_only_where_the_groups_were_affected_differently(tmp_path, factor):
    def dim(image, path):
        return nsd.denoise(image, "network") * (factor if "treated" in path.parts else 1)

    raw = write_experiment(tmp_path, (20, 20))
    warnings = nsd.check_folder(raw, other_tool(raw, "out", dim)).warnings
    assert bool(warnings) == (factor != 1)
    assert all("in control and" in text for text in warnings)


def test_it_warns_of_files_that_were_denoised_in_different_ways(raw, tmp_path):
    for group, strength in ("control", 1), ("treated", 1.1):
        nsd.denoise_folder(raw / group, tmp_path / "out" / group, "network", strength=strength)
    assert "2 different ways" in nsd.check_folder(raw, tmp_path / "out").warnings[0]


@pytest.mark.parametrize("beside", ["raw", "out"])
def test_masks_may_lie_beside_the_images_and_are_never_taken_for_them(raw, tmp_path, beside):
    results = other_tool(raw, "out", lambda image, _: image)
    counts = {}
    for path in sorted((tmp_path / "labels").rglob("*.tif"))[1:]:
        name = path.relative_to(tmp_path / "labels")
        counts[name.as_posix().replace("_masks", "")] = tifffile.imread(path).max()
        path.rename(tmp_path / beside / name)
    (results / "treated/well2.tif").unlink()
    outcome = nsd.check_folder(raw, results, labels=tmp_path / beside)
    assert (outcome.rows[0].file, outcome.rows[0].grade) == ("treated/well2.tif", "not checked")
    found = {row.file: len(row.objects.labels) for row in outcome.rows if row.objects}
    assert found | {"treated/well2.tif": counts["treated/well2.tif"]} == counts
    assert "1 of 6 files had no labels of their name." in outcome.warnings


def test_names_stay_text_in_the_table_and_the_report(raw, tmp_path):
    formula, tag = "=cmd|'x';@a", "<img src=x onerror=y>"
    (raw / "control").rename(raw / formula)
    (raw / "treated").rename(raw / "1-2")
    (raw / "1-2/well0.tif").rename(raw / f"1-2/{tag}.tif")
    outcome = nsd.check_folder(raw, other_tool(raw, "out", lambda image, _: image))
    outcome.save_table(tmp_path / "t.csv")
    outcome.save_report(tmp_path / "r.html", title=tag)
    rows = table(tmp_path / "t.csv")
    assert {row["group"] for row in rows} == {f"'{formula}", "'1-2"}
    assert not any(row["file"].startswith("=") for row in rows)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert tag not in page
    assert html.escape(tag) in page
    with pytest.raises(ValueError, match="overwrite an input"):
        outcome.save_table(raw / "1-2/well1.tif", overwrite=True)


def test_only_what_a_spreadsheet_would_change_is_marked_as_text():
    for name in "=1", "+a", "-b", "@c", "\tx", " =x", "007", "1e5", "3/4", "SEPT2", "Mar-1", "TRUE":
        assert as_text(name) == f"'{name}"
    for name in "control", "day 3", "may", "e", "1.tif", "A1", "":
        assert as_text(name) == name


def test_bad_arguments_are_refused_before_any_file_is_read(raw, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="spot_width"):
        nsd.check_folder(raw, tmp_path / "empty", spot_width=-1)
    with pytest.raises(ValueError, match="given twice"):
        nsd.check_folder(raw, raw)
    with pytest.raises(ValueError, match="nothing could be checked"):
        nsd.check_folder(raw, tmp_path / "empty")
