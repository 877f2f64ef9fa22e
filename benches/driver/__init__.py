"""Runs the measured programs, judges their figures, and writes docs/performance.md."""
