"""Whole folders of images: one model for them all, and one table of their checks."""
