"""What programs use of Scalene's module of this name."""

from scalene_bpf import enable_profiling, profile, start, stop

__all__ = ["Scalene", "enable_profiling", "profile", "start", "stop"]


class Scalene:
    start = staticmethod(start)
    stop = staticmethod(stop)
    profile = staticmethod(profile)
