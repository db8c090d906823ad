"""Models that the loop can fit."""
