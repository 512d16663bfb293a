import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS
from napari_sparse_denoise.cli import main
from tests.helpers import flat

QUICK = ["--method", "ddtf", "--n-iter", "0"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def make(path, sigma=10, seed=0):
    path.parent.mkdir(exist_ok=True, parents=True)
    image = flat((64, 64), sigma=sigma, seed=seed).astype(np.float32)
    tifffile.imwrite(path, image)
    return image


def names(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".json")
    return sorted(path.relative_to(folder).as_posix() for path in files)


def test_help_loads_no_numerical_library_and_no_command_loads_qt():
    program = """
import sys
from napari_sparse_denoise.cli import main
main(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
for name in "run", "fit", "noise", "check", "record":
    main([name, "--help"], standalone_mode=False)
assert not {"napari", "qtpy", "magicgui"} & set(sys.modules)
"""
    shown = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout
    for method in METHODS.values():
        assert all(f"--{name.replace('_', '-')}".encode() in shown for name in method.model_fields)


def test_run_gives_what_python_gives(tmp_path):
    image = make(tmp_path / "x.tif")
    assert command("run", "x.tif", "-o", "auto.tif").exit_code == 0
    np.testing.assert_array_equal(tifffile.imread("auto.tif"), nsd.denoise(image))
    command("run", "x.tif", "-o", "out.npy", *QUICK, "--no-wiener", "--sigma", "3e1")
    expected = nsd.denoise(image, "ddtf", n_iter=0, wiener=False, sigma=30)
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_one_truncated_file_in_five_is_named_and_the_rest_are_done(tmp_path):
    for number in range(5):
        make(tmp_path / "in" / f"{number}.tif")
    (tmp_path / "in/2.tif").write_bytes((tmp_path / "in/2.tif").read_bytes()[:5000])
    (tmp_path / "in/._0.tif").write_text("left by macOS")
    (tmp_path / "in/notes.txt").touch()
    result = command("run", "in", "-o", "out", *QUICK)
    assert result.exit_code == 1
    failure, summary = result.stderr.splitlines()
    assert ("2.tif" in failure, summary) == (True, "1 of 5 failed.")
    assert names(tmp_path / "out") == ["0.tif", "1.tif", "3.tif", "4.tif"]


def test_like_names_get_outputs_of_their_own(tmp_path):
    make(tmp_path / "a/x.tif")
    Image.fromarray(make(tmp_path / "b/x.tif").astype(np.uint8)).save("b/x.png")
    assert command("run", "a/x.tif", "b/x.tif", "b/x.png", "-o", "out", *QUICK).exit_code == 0
    assert names(tmp_path / "out") == ["a/x.tif", "b/x.png.tif", "b/x.tif"]
    for _ in range(2):
        assert command("run", "a", "-o", "a/out", "--format", "nii", *QUICK).exit_code == 0
    assert names(tmp_path / "a") == ["out/x.tif.nii", "x.tif"]
    command("run", "a", "-o", "more.denoised/", *QUICK)
    assert names(tmp_path / "more.denoised") == ["x.tif"]


@pytest.mark.parametrize(
    "arguments",
    [("run", "a/x.tif", "-o", o) for o in ("a/x.tif", "a", "link/x.tif", "a/../a/x.tif")]
    + [("run", "a", "-o", "a"), ("fit", "a/x.tif", "-o", "a/x.tif")],
)
def test_an_input_is_never_overwritten(tmp_path, arguments):
    image = make(tmp_path / "a/x.tif")
    (tmp_path / "link").symlink_to("a")
    result = command(*arguments, "--overwrite")
    assert (result.exit_code, "overwrite an input" in result.stderr) == (1, True)
    np.testing.assert_array_equal(tifffile.imread("a/x.tif"), image)


def test_a_rerun_skips_only_what_was_finished_in_the_same_way(tmp_path):
    for name in "abc":
        make(tmp_path / f"in/{name}.tif")
    command("run", "in", "-o", "out", *QUICK)
    assert command("run", "in", "-o", "out", *QUICK, "--threads", 1).stdout.count("Kept") == 3

    before = (tmp_path / "out/a.tif").read_bytes()
    assert command("run", "in", "-o", "out", *QUICK, "--strength", 2).stderr.count("exists") == 3
    assert (tmp_path / "out/a.tif").read_bytes() == before

    make(tmp_path / "in/a.tif", seed=1)
    (tmp_path / "out/b.tif").write_bytes(before[:100])
    lines = command("run", "in", "-o", "out", *QUICK, "--overwrite").stdout.splitlines()
    assert [line.split()[0] for line in lines if line[0] != " "] == ["Wrote", "Wrote", "Kept"]


def test_a_fitted_model_treats_others_alike_and_refuses_other_noise(tmp_path):
    control, treated = make(tmp_path / "control.tif"), make(tmp_path / "in/treated.tif", seed=1)
    make(tmp_path / "in/loud.tif", sigma=50)
    assert "Gaussian noise" in command("fit", "control.tif", "-o", "m.npz", *QUICK).stdout
    assert "exists" in command("fit", "control.tif", "-o", "m.npz").stderr
    result = command("run", "in", "-o", "out", "--model", "m.npz")
    assert "loud.tif: noise:" in result.stderr
    expected = nsd.fit(control, "ddtf", n_iter=0).apply(treated)
    np.testing.assert_array_equal(tifffile.imread("out/treated.tif"), expected)
    result = command("run", "in", "-o", "out", "--model", "m.npz", "--no-check-noise")
    assert (result.exit_code, result.stdout.count("Kept")) == (0, 1)


@pytest.mark.parametrize("output", ["out.tif", "out.ome.zarr", "out.nii.gz"])
def test_check_finds_our_model_by_the_record_whatever_the_formats_axis_order(tmp_path, output):
    image = flat((2, 2, 96, 96)).astype(np.uint16)
    tifffile.imwrite("x.tif", image, metadata={"axes": "TCYX" if "nii" in output else "CTYX"})
    np.save("labels.npy", np.pad(np.ones((6, 6), int), 45))
    command("run", "x.tif", "-o", output, "--keep-type", *QUICK, "--no-wiener", "--n-scales", 1)
    more = "--labels", "labels.npy", "--residual", "r.npy", "-o", "new/r.html"
    shown = command("check", "x.tif", output, *more).stdout
    assert [shown.count(w) for w in ("Good.", "Spots brighter", "1 labelled object")] == [2] * 3
    assert "Tight frame" in (tmp_path / "new/r.html").read_text(encoding="utf-8")

    names = {"image": nsd.read_image("x.tif")}
    exec(command("record", output, "--python").stdout, names)
    np.testing.assert_array_equal(np.load("r.npy"), image.astype(float) - names["result"])
    assert "rounded and clipped to 16-bit integers" in command("record", output).stdout
    assert "[1] J.-F. Cai" in command("record", output).stdout


@pytest.mark.parametrize("output", ["y.tif", "y.ome.zarr", "y.ome.zarr --zarr-version 0.5"])
def test_a_record_goes_with_a_copy_but_not_with_another_image(tmp_path, output):
    for number, folder in enumerate("ab"):
        make(tmp_path / folder / "x.tif", seed=number)
        command("run", f"{folder}/x.tif", "-o", *f"{folder}/{output}".split(), *QUICK)
    name = output.split()[0]
    shutil.copytree("a", "copy", copy_function=shutil.copy)
    assert command("record", f"copy/{name}").exit_code == 0
    shutil.copy(f"a/{name}.sparse-denoise.json", "b")
    assert "has changed since" in command("record", f"b/{name}").stderr
    outcome = command("check", "b/x.tif", f"b/{name}")
    assert (outcome.exit_code, "without the record" in outcome.stderr) == (0, True)


def test_check_takes_another_tools_result(tmp_path):
    make(tmp_path / "x.tif")
    np.save("y.npy", np.full((1, 64, 64), 105.0))
    shown = command("check", "x.tif", "y.npy", "--reference", "x.tif").stdout
    assert (shown.startswith("Biased."), "PSNR" in shown, "Spots brighter" in shown) == (
        True,
        True,
        False,
    )


def test_noise_names_each_channel():
    np.save("x.npy", np.stack([flat((96, 96), sigma=3), flat((96, 96), sigma=30)]))
    lines = command("noise", "x.npy", "--axes", "cyx").stdout.splitlines()
    assert [line[:30] for line in lines[1:]] == [
        f"Channel {c}: Gaussian noise, σ =" for c in (0, 1)
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run nothing.tif -o y.tif", "does not exist"),
        ("run x.tif -o y.jpg", "cannot write"),
        ("run x.tif -o y.png", "cannot hold float32"),
        ("run x.tif -o y.tif --strength 1,5", "strength"),
        ("run x.tif -o y.tif --n-atoms 64", "no such parameter"),
        ("run x.tif -o y.tif --axes ZYX", "names 3 axes"),
        ("run x.tif -o y.tif --model x.tif", "not a Sparse denoise model"),
        ("run x.tif -o y.tif --bogus", "No such option"),
        ("noise notes.txt", "format"),
        ("check x.tif notes.txt", "notes.txt: is not in a format"),
        ("check x.tif x.tif -o x.tif --overwrite", "overwrite an input"),
        ("check x.tif x.tif -o notes.txt", "exists"),
        ("check x.tif x.tif --residual y.png", "cannot hold float32"),
        ("check x.tif x.tif --labels x.tif", "integers"),
        ("record x.tif", "has no record"),
    ],
)
def test_errors_are_one_line(tmp_path, arguments, words):
    make(tmp_path / "x.tif")
    (tmp_path / "notes.txt").touch()
    result = command(*arguments.split())
    assert result.exit_code
    (line,) = result.stderr.splitlines()
    assert words in line
    assert names(tmp_path) == ["notes.txt", "x.tif"]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
def test_ctrl_c_stops_cleanly(tmp_path):
    np.save("x.npy", flat((400, 128, 128)).astype(np.uint8))
    arguments = [sys.executable, "-m", "napari_sparse_denoise.cli", "run", "x.npy", "-o", "y.tif"]
    with subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not (tmp_path / ".y.tif.partial/scratch").exists() and process.poll() is None:
            time.sleep(0.1)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip().startswith(b"Stopped")
    assert (process.returncode, names(tmp_path)) == (130, ["x.npy"])
