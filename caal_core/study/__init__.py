"""Simulations, statistics and figures, for any method and any data."""

from caal_core.study.reporting import redraw, report

__all__ = ["redraw", "report"]
