"""VapourSynth's AVX2 BM3D, as a program: it needs a newer Python than the rest may have.

Reads an NPY image on a scale of 255 from standard input, and writes an NPZ of the result and
the best time to standard output. The argument is σ.
"""

import io
import sys
import time

import numpy as np
import vapoursynth as vs


def denoise(image, sigma):
    height, width = image.shape
    blank = vs.core.std.BlankClip(format=vs.GRAYS, width=width, height=height, length=1)

    def fill(n, f):
        frame = f.copy()
        np.asarray(frame[0])[:] = image / 255
        return frame

    clip = vs.core.std.ModifyFrame(blank, blank, fill)
    options = {"sigma": 1.3 * sigma, "block_step": 3, "bm_range": 19}
    first = vs.core.bm3dcpu.BM3D(clip, **options)
    return 255 * np.asarray(vs.core.bm3dcpu.BM3D(clip, ref=first, **options).get_frame(0)[0])


if __name__ == "__main__":
    image, times = np.load(io.BytesIO(sys.stdin.buffer.read())), []
    for _ in range(3):
        started = time.perf_counter()
        result = denoise(image, float(sys.argv[1]))
        times.append(time.perf_counter() - started)
    output = io.BytesIO()
    np.savez(output, result=result, seconds=min(times))
    sys.stdout.buffer.write(output.getvalue())
