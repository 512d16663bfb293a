"""Cancelling, failing, and things that go away in the middle of a run."""

import gc
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from napari.qt.threading import WorkerBase

from napari_sparse_denoise.algorithms.ksvd import KSVD
from napari_sparse_denoise.pipeline.running.sinks import Sink
from napari_sparse_denoise.widgets.panels import base
from napari_sparse_denoise.widgets.panels.registry import ksvd
from tests.helpers import flat


@pytest.fixture
def endless(monkeypatch):
    """Make a step of K-SVD repeat until it is cancelled or released."""
    running, released = threading.Event(), threading.Event()

    def hold(step):
        real = getattr(KSVD, step)

        def repeat(*arguments):
            while not released.is_set():
                running.set()
                real(*arguments)
            return real(*arguments)

        monkeypatch.setattr(KSVD, step, repeat)
        return running, released

    yield hold
    released.set()


def all_stopped():
    threads = [t for t in threading.enumerate() if t.name.startswith("sparse-denoise")]
    return not threads and not WorkerBase._worker_set


@pytest.mark.parametrize(("step", "stage"), [("learn", "Learning"), ("apply", "Denoising")])
def test_cancel_stops_the_work_and_the_next_run_works(viewer, ui, qtbot, endless, step, stage):
    viewer.add_image(flat((64, 64)))
    _, released = endless(step)
    ui.button("Denoise").click()
    qtbot.waitUntil(lambda: stage in ui.status and ui.panel.progress.value > 0, timeout=60_000)
    assert not ui.button("Preview").isEnabled()
    ui.run("Cancel")
    assert all_stopped()
    assert (ui.status, len(viewer.layers)) == ("Cancelled.", 1)
    released.set()
    ui.run()
    assert ui.made("result")


def test_compiling_is_mentioned(viewer, ui, monkeypatch):
    monkeypatch.setattr(base, "is_compiling", lambda: True)
    viewer.add_image(flat((32, 32)))
    ui.button("Denoise").click()
    assert "compiling" in ui.status
    ui.wait()


@pytest.mark.parametrize(
    ("error", "message"), [(RuntimeError("<b>boom</b>"), "<b>boom</b>"), (MemoryError(), "memory")]
)
def test_a_failure_is_readable_and_the_controls_come_back(viewer, ui, monkeypatch, error, message):
    def fail(*_):
        raise error

    viewer.add_image(flat((32, 32)))
    with monkeypatch.context() as patch:
        patch.setattr(KSVD, "apply", fail)
        ui.run()
    assert message in ui.status
    assert len(viewer.layers) == 1
    ui.run()
    assert ui.made("result")


def test_the_result_arrives_though_its_source_was_removed(viewer, ui, qtbot, endless):
    viewer.add_image(flat((32, 32)), scale=(2, 3))
    running, released = endless("apply")
    ui.button("Denoise").click()
    qtbot.waitUntil(running.is_set, timeout=60_000)
    viewer.layers.clear()
    qtbot.wait(200)
    released.set()
    ui.wait()
    assert tuple(ui.made("result")[0].scale) == (2, 3)


def test_closing_the_dock_stops_the_work(viewer, ui, qtbot, endless):
    viewer.add_image(flat((32, 32)))
    running, _ = endless("apply")
    ui.button("Denoise").click()
    qtbot.waitUntil(running.is_set, timeout=60_000)
    viewer.window.remove_dock_widget(ui.dock)
    qtbot.waitUntil(all_stopped, timeout=10_000)
    assert len(viewer.layers) == 1


def test_two_panels_at_once_beside_a_labels_layer(viewer, ui, qtbot, rng):
    viewer.add_image(flat((300, 300)))
    other = ksvd(viewer)
    viewer.window.add_dock_widget(other)
    other.denoise_button.native.click()
    ui.button("Denoise").click()
    viewer.add_labels(rng.integers(0, 1000, (300, 300)))
    qtbot.waitUntil(lambda: len(ui.made("result")) == 2, timeout=60_000)
    ui.wait()
    first, second = ui.made("result")
    np.testing.assert_array_equal(first.data, second.data)


@pytest.mark.parametrize("leave", ["viewer.close()", "QApplication.quit()"])
def test_the_process_exits_when_the_viewer_closes_mid_run(leave):
    program = f"""
import napari, numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication
from napari_sparse_denoise.algorithms.ksvd import KSVD

def forever(self, tile, state, noise, tick):
    while True:
        tick(0)

KSVD.apply = forever
viewer = napari.Viewer()
viewer.add_image(np.random.default_rng(0).normal(size=(64, 64)))
_, panel = viewer.window.add_plugin_dock_widget("napari-sparse-denoise", "K-SVD")
panel.denoise_button.native.click()

def leave():
    if "Denoising" in panel.status.value:
        timer.stop()
        {leave}

timer = QTimer()
timer.timeout.connect(leave)
timer.start(50)
napari.run()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr


def test_a_layer_that_is_edited_during_the_run_gives_no_mixed_result(viewer, ui, monkeypatch):
    layer, real = viewer.add_image(flat((3, 48, 48))), Sink.put

    def put(*arguments):
        layer.data[0, 0, 0] += 1
        real(*arguments)

    monkeypatch.setattr(Sink, "put", put)
    ui.run()
    assert "changed while" in ui.status
    assert not ui.made("result")


def test_deleted_sources_and_results_are_freed(viewer, dock, qtbot):
    ui, arrays = dock("ksvd"), []
    kept = viewer.add_image(flat((9, 9)))
    for seed in range(4):
        viewer.add_image(flat((48, 48), seed=seed))
        ui.run()
        arrays += [weakref.ref(layer.data) for layer in viewer.layers[1:3]]
        while len(viewer.layers) > 1:
            viewer.layers.pop()
    viewer.layers.selection.active = kept
    qtbot.wait(100)
    gc.collect()
    assert [array() is None for array in arrays] == [True] * 8
