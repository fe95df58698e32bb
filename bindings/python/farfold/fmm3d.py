"""Stands in for `fmm3dpy`, the Python interface of FMM3D 2.1 (docs/switching.md).

Points have shape (3, n). A strength or a result has an axis of `nd` densities first, then its
components, then the points. All kernels have their factor of 1 / 4 pi. The fast sums run on
`device`, by default the one that FARFOLD_DEVICE names, or else a GPU if there is one. The direct
sums run on the CPU, and leave out the pairs within `thresh`.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from farfold._arguments import complex_number
from farfold._errors import invalid
from farfold._fmm3d_call import Call, Shape, Values, flag, scalar

__all__ = [
    "Output",
    "comperr",
    "em3ddir",
    "emfmm3d",
    "h3ddir",
    "hfmm3d",
    "l3ddir",
    "lfmm3d",
    "st3ddir",
    "stfmm3d",
]

Given = ArrayLike | None

_POTENTIALS: dict[str, Shape] = {"pot": (), "grad": (3,), "hess": (6,)}
_FLOW: dict[str, Shape] = {"pot": (3,), "pre": (), "grad": (3, 3)}


class Output:
    """The results of a call. Those that it did not ask for are None."""

    pot: Values | None = None
    grad: Values | None = None
    hess: Values | None = None
    pre: Values | None = None
    pottarg: Values | None = None
    gradtarg: Values | None = None
    hesstarg: Values | None = None
    pretarg: Values | None = None
    E: Values | None = None
    curlE: Values | None = None
    divE: Values | None = None
    Etarg: Values | None = None
    curlEtarg: Values | None = None
    divEtarg: Values | None = None
    ier: int = 0
    """Always 0: a call that fails raises `farfold.Error`."""


def _output(results: Mapping[str, Values]) -> Output:
    out = Output()
    vars(out).update(results)
    return out


def _at_both(
    call: Call,
    equation: str,
    strengths: list[Values | None],
    fields: Mapping[str, Shape],
    levels: Mapping[str, int],
    *zk: complex,
) -> dict[str, Values]:
    """`levels` names how many of the fields are wanted at the sources, and at the targets."""
    counts = [flag(name, level, len(fields)) for name, level in levels.items()]
    results: dict[str, Values] = {}
    for ending, count in zip(("", "targ"), counts, strict=True):
        wanted = {
            name + ending: axes if i < count else None
            for i, (name, axes) in enumerate(fields.items())
        }
        results |= call.run(equation, ending == "targ", strengths, wanted, *zk)
    return results


def _potentials(
    call: Call, charges: Given, dipvec: Given, pg: int, pgt: int, *zk: complex
) -> Output:
    equation, dtype = ("helmholtz", complex) if zk else ("laplace", float)
    strengths = [
        call.strengths("charges", charges, (), dtype),
        call.strengths("dipvec", dipvec, (3,), dtype),
    ]
    results = _at_both(call, equation, strengths, _POTENTIALS, {"pg": pg, "pgt": pgt}, *zk)
    return _output({name: array[0] if call.nd == 1 else array for name, array in results.items()})


def lfmm3d(
    *,
    eps: float,
    sources: ArrayLike,
    charges: Given = None,
    dipvec: Given = None,
    targets: Given = None,
    pg: int = 0,
    pgt: int = 0,
    nd: int = 1,
    device: object = None,
) -> Output:
    """Sums 1 / 4 pi r over charges and dipoles.

    A `pg` of 1 gives `pot` at the sources, 2 adds `grad`, and 3 adds `hess`. `pgt` does the same at
    the targets.
    """
    return _potentials(Call(sources, targets, nd).fast(eps, device), charges, dipvec, pg, pgt)


def hfmm3d(
    *,
    eps: float,
    zk: complex,
    sources: ArrayLike,
    charges: Given = None,
    dipvec: Given = None,
    targets: Given = None,
    pg: int = 0,
    pgt: int = 0,
    nd: int = 1,
    device: object = None,
) -> Output:
    """As `lfmm3d`, for exp(i zk r) / 4 pi r."""
    call = Call(sources, targets, nd).fast(eps, device)
    return _potentials(call, charges, dipvec, pg, pgt, complex_number("zk", scalar(zk)))


def l3ddir(
    *,
    sources: ArrayLike,
    targets: ArrayLike,
    charges: Given = None,
    dipvec: Given = None,
    pgt: int = 0,
    nd: int = 1,
    thresh: float = 1e-16,
) -> Output:
    """The sums of `lfmm3d` at the targets, over all pairs."""
    out = _potentials(Call(sources, targets, nd).direct(thresh), charges, dipvec, 0, pgt)
    if out.gradtarg is not None and pgt == 3 and nd == 1:
        out.gradtarg = out.gradtarg[None]  # as fmm3dpy has it
    return out


def h3ddir(
    *,
    zk: complex,
    sources: ArrayLike,
    targets: ArrayLike,
    charges: Given = None,
    dipvec: Given = None,
    pgt: int = 0,
    nd: int = 1,
    thresh: float = 1e-16,
) -> Output:
    """The sums of `hfmm3d` at the targets, over all pairs."""
    call = Call(sources, targets, nd).direct(thresh)
    return _potentials(call, charges, dipvec, 0, pgt, complex_number("zk", scalar(zk)))


def _flow(call: Call, ifppreg: int, ifppregtarg: int, **given: Given) -> Output:
    for density, vector in (("strslet", "strsvec"), ("rotlet", "rotvec"), ("doublet", "doubvec")):
        if (given[density] is None) != (given[vector] is None):
            raise invalid(f"{density} and {vector} must be given together")
    strengths = [call.strengths(name, array, (3,), float) for name, array in given.items()]
    levels = {"ifppreg": ifppreg, "ifppregtarg": ifppregtarg}
    return _output(_at_both(call, "stokes", strengths, _FLOW, levels))


def stfmm3d(
    *,
    eps: float,
    sources: ArrayLike,
    stoklet: Given = None,
    strslet: Given = None,
    strsvec: Given = None,
    rotlet: Given = None,
    rotvec: Given = None,
    doublet: Given = None,
    doubvec: Given = None,
    targets: Given = None,
    ifppreg: int = 0,
    ifppregtarg: int = 0,
    nd: int = 1,
    device: object = None,
) -> Output:
    """Sums Stokeslets, stresslets, rotlets and doublets.

    An `ifppreg` of 1 gives the velocity `pot` at the sources, 2 adds the pressure `pre`, and 3 adds
    `grad`, whose entry [d, i, j] is the derivative along i of component j. `ifppregtarg` does the
    same at the targets. Results keep their first axis for one density too.
    """
    return _flow(
        Call(sources, targets, nd).fast(eps, device), ifppreg, ifppregtarg,
        stoklet=stoklet, strslet=strslet, strsvec=strsvec,
        rotlet=rotlet, rotvec=rotvec, doublet=doublet, doubvec=doubvec,
    )  # fmt: skip


def st3ddir(
    *,
    eps: float = 0.0,
    sources: ArrayLike,
    stoklet: Given = None,
    strslet: Given = None,
    strsvec: Given = None,
    rotlet: Given = None,
    rotvec: Given = None,
    doublet: Given = None,
    doubvec: Given = None,
    targets: Given = None,
    ifppreg: int = 0,
    ifppregtarg: int = 0,
    nd: int = 1,
    thresh: float = 1e-16,
) -> Output:
    """The sums of `stfmm3d`, over all pairs. They have no use for `eps`."""
    return _flow(
        Call(sources, targets, nd).direct(thresh), ifppreg, ifppregtarg,
        stoklet=stoklet, strslet=strslet, strsvec=strsvec,
        rotlet=rotlet, rotvec=rotvec, doublet=doublet, doubvec=doubvec,
    )  # fmt: skip


def _electric_field(
    call: Call, zk: complex, given: tuple[Given, Given, Given], flags: tuple[int, int, int]
) -> Output:
    axes: tuple[Shape, ...] = (3,), (3,), ()
    strengths = [
        call.strengths(name, array, own, complex)
        for name, array, own in zip(
            ("h_current", "e_current", "e_charge"), given, axes, strict=True
        )
    ]
    wanted = {
        name: own if flag("if" + name, value, 1) else None
        for name, value, own in zip(("E", "curlE", "divE"), flags, axes, strict=True)
    }
    return _output(call.run("maxwell", True, strengths, wanted, complex_number("zk", scalar(zk))))


def emfmm3d(
    *,
    eps: float,
    zk: complex,
    sources: ArrayLike,
    h_current: Given = None,
    e_current: Given = None,
    e_charge: Given = None,
    targets: Given = None,
    ifE: int = 0,
    ifcurlE: int = 0,
    ifdivE: int = 0,
    nd: int = 1,
    device: object = None,
) -> Output:
    """Gives E = curl S[h_current] + S[e_current] + grad S[e_charge] at the targets.

    S sums exp(i zk r) / 4 pi r. The flags ask for `E`, `curlE` and `divE`, which keep their first
    axis for one density too.
    """
    call = Call(sources, targets, nd).fast(eps, device)
    return _electric_field(call, zk, (h_current, e_current, e_charge), (ifE, ifcurlE, ifdivE))


def em3ddir(
    *,
    eps: float = 0.0,
    zk: complex,
    sources: ArrayLike,
    h_current: Given = None,
    e_current: Given = None,
    e_charge: Given = None,
    targets: Given = None,
    ifE: int = 0,
    ifcurlE: int = 0,
    ifdivE: int = 0,
    nd: int = 1,
    thresh: float = 1e-16,
) -> Output:
    """The sums of `emfmm3d`, over all pairs. They have no use for `eps`."""
    call = Call(sources, targets, nd).direct(thresh)
    return _electric_field(call, zk, (h_current, e_current, e_charge), (ifE, ifcurlE, ifdivE))


def comperr(
    *, ntest: int, out: Output, outex: Output, pg: int = 0, pgt: int = 0, nd: int = 1
) -> float:
    """The relative L2 error of `out` at the first `ntest` points, over all fields of the flags."""
    names = [*_POTENTIALS][: flag("pg", pg, 3)]
    names += [name + "targ" for name in _POTENTIALS][: flag("pgt", pgt, 3)]
    if not names:
        raise invalid("pg and pgt are 0, so there is nothing to compare")

    def flat(results: Output, label: str) -> Values:
        for name in names:
            if getattr(results, name) is None:
                raise invalid(f"{label}.{name} is None, but pg and pgt ask for it")
        return np.hstack(
            [getattr(results, name)[..., :ntest].reshape(int(nd), -1) for name in names]
        )

    exact = flat(outex, "outex")
    return float(np.linalg.norm(flat(out, "out") - exact) / np.linalg.norm(exact))
