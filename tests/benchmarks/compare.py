"""How far Compare's blind winner is behind the true one."""

import numpy as np

from napari_sparse_denoise.quality.compare import TITLES, USUAL, Comparer
from napari_sparse_denoise.quality.filters import FILTERS
from tests.benchmarks.common import pairs, report, seconds


def run(data):
    fields = {
        f"all {len(TITLES)}": list(TITLES),
        "the usual nine": USUAL,
        "the five filters": list(FILTERS),
    }
    for name in ("FMD", "W2S", "Hagen"):
        outcomes = {
            stem: Comparer(image, list(TITLES), reference=truth).run()
            for stem, image, truth, _ in pairs(data, name.lower())
        }
        for field, names in fields.items():
            losses = {}
            for stem, outcome in outcomes.items():
                scores = [entry.score.psnr for entry in outcome.entries if entry.name in names]
                losses[stem] = max(scores) - scores[0]
            worst = max(losses, key=losses.get)
            report(
                f"{name}: behind the true winner of {field}",
                np.mean(list(losses.values())),
                " dB",
                at_most=0.3 if name == "FMD" else None,
                note=f"at most {losses[worst]:.2f}, on {worst}",
            )
    usual = Comparer(next(pairs(data, "fmd"))[1], USUAL)
    report("The usual nine on 512²", seconds(usual.run, 1), " s", digits=1)
