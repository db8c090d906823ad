"""Simulations, statistics and figures."""
