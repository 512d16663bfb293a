"""Measuring scripts. Run ``python -m tests.benchmarks DATA``; see docs/benchmarks.md."""
