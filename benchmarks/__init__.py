"""Timings, kept outside the test suite. Run each with `python -m benchmarks.NAME`."""
