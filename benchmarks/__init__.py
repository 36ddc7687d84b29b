"""Timing of audr beside plain PyTorch and lightly. See `python -m benchmarks --help`."""
