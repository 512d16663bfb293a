import doctest
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

import napari_sparse_denoise as nsd
from docs.generate import filled
from napari_sparse_denoise.cli import main
from tests.experiment.wells import write_experiment
from tests.helpers import flat, rician

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").rglob("*.md"))
README = ROOT / "README.md"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch, write_dicom):
    """The files that the examples speak of."""
    monkeypatch.chdir(tmp_path)
    Path("raw").mkdir()
    for name, shape in {"cells": (96, 96), "control": (96, 96), "raw/a": (2, 48, 48)}.items():
        tifffile.imwrite(f"{name}.tif", flat(shape).astype("uint16"))
    for name in "stack", "movie":
        tifffile.imwrite(f"{name}.tif", flat((6, 48, 48)).astype("uint16"))
    nibabel.Nifti1Image(rician(np.full((40, 40, 6), 80), 10), np.eye(4)).to_filename("brain.nii.gz")
    write_dicom(Path("scan"), flat((6, 48, 48), 40))
    write_experiment(Path("made"), count=1, size=64).rename("wells")
    Path("made/labels").rename("masks")


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.stem)
def test_tables_are_current_and_python_runs(page, folder):
    assert filled(page) == page.read_text(encoding="utf-8"), "run python docs/generate.py"
    names = {"image": flat((48, 48)), "stack": flat((1, 4, 2, 24, 24))} if page is README else {}
    for example in examples(page, "python"):
        exec(example, names)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "sh")], ids=lambda p: p.stem)
def test_commands_run(page, folder):
    for line in "".join(examples(page, "sh")).splitlines():
        if line.startswith("sparse-denoise") and "--scheduler" not in line:
            outcome = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
            assert outcome.exit_code == 0, f"{line}: {outcome.output}"


def test_every_public_name_is_in_the_reference_and_its_examples_run():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"::: napari_sparse_denoise\.(\w+)\n", reference)) == set(nsd.__all__)
    modules = {getattr(nsd, name).__module__ for name in nsd.__all__}
    outcomes = [doctest.testmod(import_module(name)) for name in modules]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


def test_every_method_has_a_page_and_a_reason_to_choose_it(any_method):
    assert f"(methods/{any_method}.md)" in (ROOT / "docs/choosing.md").read_text(encoding="utf-8")


def test_a_release_points_the_readme_at_files_of_the_repository(tmp_path):
    for name in ("README.md", "pyproject.toml"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    url, tag = "https://example.org/project", f"v{nsd.__version__}"
    command = [sys.executable, ROOT / ".github/prepare_release.py", url]
    assert subprocess.run([*command, "v0"], cwd=tmp_path, capture_output=True).returncode == 1
    subprocess.run([*command, tag], cwd=tmp_path, check=True)

    project = tomllib.loads((tmp_path / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["urls"]["Source Code"] == url
    text = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert "](docs/" not in text
    assert f"{url}/raw/{tag}/docs/images/viewer.png" in text
    for path in re.findall(rf"{url}/\w+/{tag}/([^)#]+)", text):
        assert (ROOT / path).exists()
    assert f"\nversion: {nsd.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
