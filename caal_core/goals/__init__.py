"""Calibration and goals, for any method."""
