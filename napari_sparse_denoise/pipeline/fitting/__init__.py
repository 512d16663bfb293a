"""Measuring a channel's noise, and fitting a method to it."""
