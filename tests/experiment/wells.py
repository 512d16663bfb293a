import numpy as np
import tifffile
from scipy import ndimage

from tests import specimens


def exposed(photons, rng, gain=4):
    return (100 + gain * rng.poisson(photons) + rng.normal(0, 5, photons.shape)).astype(np.uint16)


def write_experiment(folder, backgrounds=(8, 30), count=3, size=128):
    rng = np.random.default_rng(0)
    for group, background in zip(("control", "treated"), backgrounds, strict=True):
        for kind in "raw", "labels":
            (folder / kind / group).mkdir(parents=True)
        for number in range(count):
            scene = specimens.nuclei(size, rng)
            image, labels = exposed(background + 40 * scene, rng), scene > scene.mean() + 0.1
            tifffile.imwrite(folder / f"raw/{group}/well{number}.tif", image)
            name = f"labels/{group}/well{number}_masks.tif"
            tifffile.imwrite(folder / name, ndimage.label(labels)[0].astype(np.uint16))
    return folder / "raw"
