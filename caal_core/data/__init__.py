"""Data sets, reading tables and encoding them."""
