"""Stands in for the Python modules of exafmm-t, as bempp-cl uses them (docs/switching.md)."""

import sys

from farfold._fmm3d_call import default_place
from farfold.exafmm import _tree, helmholtz, laplace, modified_helmholtz

__all__ = ["helmholtz", "install", "laplace", "modified_helmholtz"]


def install(device: object = None) -> None:
    """Makes `import exafmm` give these modules, in this process, also if exafmm-t is installed.

    Trees that are set up from now on run on `device`: by default the one that FARFOLD_DEVICE names,
    or else a GPU if there is one.
    """
    default_place(device)
    _tree.Tree.device = device
    sys.modules["exafmm"] = sys.modules[__name__]
    for module in (helmholtz, laplace, modified_helmholtz):
        sys.modules[module.__name__.removeprefix("farfold.")] = module
