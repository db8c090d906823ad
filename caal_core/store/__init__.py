"""The log on disk, and row identity."""
