"""The image's way: arrange its axes, fit on a sample, then denoise tile by tile."""
