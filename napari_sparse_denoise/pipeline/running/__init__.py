"""Applying what was fitted, tile by tile, on threads or on a cluster."""
