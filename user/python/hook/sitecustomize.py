"""Runs first in each interpreter under a launch that needs @profile as a builtin.

Any Python may read this, even version 2, so it keeps to syntax that all of them have.
"""

import os
import sys

if sys.hexversion >= 0x03080000:
    import builtins

    import scalene_bpf

    vars(builtins).setdefault("profile", scalene_bpf.profile)

# This file hides any other sitecustomize, which must still run, and take its place.
_here = os.path.dirname(__file__)
_self = sys.modules.pop(__name__)
_at = sys.path.index(_here)
del sys.path[_at]
try:
    __import__(__name__)
except ImportError as _error:
    if getattr(_error, "name", __name__) != __name__:
        raise
finally:
    sys.path.insert(_at, _here)
    sys.modules.setdefault(__name__, _self)
