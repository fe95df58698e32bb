"""The M2L step of Chebyshev fast multipole methods, and a whole FMM, on GPUs and CPUs."""

from farfold import _core
from farfold._built_in_kernels import (
    biot_savart,
    gaussian,
    helmholtz,
    laplace,
    matern,
    multiquadric,
    plummer,
    polyharmonic,
    stokeslet,
    stresslet,
    yukawa,
)
from farfold._core import cuda_count
from farfold._errors import Error, ErrorCode
from farfold._fmm import ErrorEstimate, Fmm
from farfold._kernels import Kernel
from farfold._m2l import M2L, LevelReport
from farfold._operators import Operators, chebyshev_nodes
from farfold._stages import Stages
from farfold._sums import (
    cache_bytes,
    cache_limit,
    clear_cache,
    direct_sum,
    evaluate,
    set_cache_limit,
)
from farfold._traced_kernels import kernel, radial_kernel
from farfold._tree import Interactions, Octree, cells_from_centres

__version__: str = _core.version

__all__ = [
    "M2L",
    "Error",
    "ErrorCode",
    "ErrorEstimate",
    "Fmm",
    "Interactions",
    "Kernel",
    "LevelReport",
    "Octree",
    "Operators",
    "Stages",
    "biot_savart",
    "cache_bytes",
    "cache_limit",
    "cells_from_centres",
    "chebyshev_nodes",
    "clear_cache",
    "cuda_count",
    "direct_sum",
    "evaluate",
    "gaussian",
    "helmholtz",
    "kernel",
    "laplace",
    "matern",
    "multiquadric",
    "plummer",
    "polyharmonic",
    "radial_kernel",
    "set_cache_limit",
    "stokeslet",
    "stresslet",
    "yukawa",
]
