"""Stands in for Scalene's package under a launch, whether or not that is installed."""

from scalene_bpf import profile

from . import scalene_profiler

__all__ = ["profile", "scalene_profiler"]
