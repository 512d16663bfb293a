"""Trains the weights of the `network` method. See ``python -m training --help``."""
