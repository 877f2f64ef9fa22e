"""Runs the measured programs, judges their figures, and writes them into the docs."""
