"""`farfold.exafmm`, alone and under bempp-cl."""

import importlib
import sys

import numpy as np
import pytest
from farfold import exafmm
from support import error, need_gpu, refused, uniform


@pytest.fixture(params=["cpu", "cuda"])
def installed(request):
    if request.param == "cuda":
        need_gpu()
    exafmm.install(request.param)
    yield
    exafmm.install()
    for name in [name for name in sys.modules if name.split(".")[0] == "exafmm"]:
        del sys.modules[name]


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("name", "kind", "given", "exponent"),
    [
        ("laplace", "LaplaceFmm", (), 0),
        ("helmholtz", "HelmholtzFmm", (3 + 0.5j,), 3j - 0.5),
        ("modified_helmholtz", "ModifiedHelmholtzFmm", (2,), -2),
    ],
)
def test_the_modules_give_potentials_and_gradients(name, kind, given, exponent):
    module = importlib.import_module("exafmm." + name)
    sources, targets, charges = uniform(1, 3000, 3), uniform(2, 900, 3), uniform(3, 3000)
    fmm = getattr(module, kind)(5, 400, *given, filename="unused.tmp")
    tree = module.setup(
        module.init_sources(sources, np.zeros(3000)), module.init_targets(targets), fmm
    )
    assert not module.evaluate(tree, fmm).any()
    module.update_charges(tree, charges)
    module.clear_values(tree)
    with refused("invalid_argument", "call evaluate"):
        fmm.verify(tree.leafs)
    values = module.evaluate(tree, fmm)

    gaps = targets[:, None] - sources
    r = np.linalg.norm(gaps, axis=2)
    terms = np.exp(exponent * r) / (4 * np.pi * r) * charges
    gradient = np.einsum("ts,tsa->ta", terms * (exponent * r - 1) / r**2, gaps)
    errors = [error(values[:, 0], terms.sum(1)), error(values[:, 1:], gradient)]
    assert max(errors) < 1e-5
    assert fmm.verify(tree.leafs) == pytest.approx(errors, rel=0.01)
    values -= 1
    assert error(module.evaluate(tree, fmm) - 1, values) < 1e-14
    with refused("invalid_argument", r"charges has shape \(7,\)"):
        module.update_charges(tree, np.ones(7))


@pytest.mark.usefixtures("installed")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("equation", "operator", "kinds", "given"),
    [
        ("laplace", "single_layer", ("DP", 0), ()),
        ("helmholtz", "double_layer", ("P", 1), (2.5,)),
        ("modified_helmholtz", "single_layer", ("DP", 0), (1.5,)),
        ("maxwell", "electric_field", ("RWG", 0), (2.5,)),
    ],
)
def test_bempp_agrees_with_its_dense_assembly(
    tmp_path, monkeypatch, equation, operator, kinds, given
):
    monkeypatch.chdir(tmp_path)  # bempp makes a folder here
    bempp = pytest.importorskip("bempp_cl.api")
    bempp.clear_fmm_cache()
    grid = bempp.shapes.regular_sphere(3)
    space = bempp.function_space(grid, *kinds)
    dual = bempp.function_space(grid, "SNC", 0) if equation == "maxwell" else space
    make = getattr(getattr(bempp.operators.boundary, equation), operator)
    vector = uniform(5, space.global_dof_count)
    dense, fast = (
        make(space, space, dual, *given, assembler=assembler).weak_form() @ vector
        for assembler in ("dense", "fmm")
    )
    assert error(fast, dense) < 1e-4
