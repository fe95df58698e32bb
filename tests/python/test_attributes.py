"""An option that is assigned rather than passed must not be ignored."""

import weakref

import farfold as ff
import numpy as np
import pytest

POINTS = np.random.default_rng(0).random((300, 3))


def instances() -> list[object]:
    tree = ff.Octree(POINTS, leaf_size=4)
    operators = ff.Operators(ff.laplace(), tree.root_width, order=3)
    lists = ff.Interactions.from_cells(tree.cells)
    m2l = ff.M2L(operators, lists)
    fmm = ff.Fmm(ff.laplace())
    fmm.set_points(POINTS)
    charges = POINTS[:, 0].copy()
    estimate = fmm.estimate_error(charges, fmm.apply(charges))
    stages = ff.Stages(operators, tree.origin, tree.cells)
    return [operators.kernel, operators, tree, lists, m2l, m2l.levels[0], fmm, estimate, stages]


def test_every_class_refuses_unknown_attributes() -> None:
    made = instances()
    classes = {value for name in ff.__all__ if isinstance(value := getattr(ff, name), type)}
    assert {type(value) for value in made} == classes - {ff.Error, ff.ErrorCode}
    for value in made:
        for name in ("period", "tolerance", "cells", "_misspelt"):
            with pytest.raises(AttributeError):
                setattr(value, name, (3, 3, 3))
        assert weakref.ref(value)() is value


def test_a_subclass_has_attributes_of_its_own_and_linear_keeps_them() -> None:
    class Slotted(ff.Fmm):
        __slots__ = ("scale",)

    class Labelled(Slotted):
        pass

    fmm = Labelled(ff.laplace())
    fmm.scale, fmm.label = 2.0, "near"
    fmm.set_points(POINTS)
    other = fmm.linear()
    assert (type(other), other.scale, other.label) == (Labelled, 2.0, "near")
