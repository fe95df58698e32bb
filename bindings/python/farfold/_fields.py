"""What sources carry and targets receive, for `Fmm`, `Stages` and the sums alike."""

from farfold._call import Form, Given, result
from farfold._errors import invalid
from farfold._libraries import Array, Library, Shape

OUTPUTS: tuple[tuple[str, Shape], ...] = (("potential", ()), ("gradient", (3,)), ("hessian", (6,)))
"""Each output's name and last axes, in the extension's order."""


class Inputs:
    """Charges, dipoles or both. Results follow the `first` of them."""

    __slots__ = ("arrays", "first")

    def __init__(
        self, charges: Array | None, dipoles: Array | None, traceable: bool = True
    ) -> None:
        self.arrays = [
            None if charges is None else Given("charges", charges, traceable),
            None if dipoles is None else Given("dipoles", dipoles, traceable),
        ]
        first = self.arrays[0] or self.arrays[1]
        if first is None:
            raise invalid("charges and dipoles are both None")
        self.first = first

    def fit(self, axes: Shape, form: Form) -> Shape:
        """Returns the axis of right-hand sides."""
        charges, dipoles = self.arrays
        leading = self.first.leading_axes(axes if charges else (*axes, 3))
        if charges:
            charges.fit(leading + axes, form)
        if dipoles:
            dipoles.fit((*leading, *axes, 3), form)
        return leading


def given_outputs(
    library: Library, gradient: bool, hessian: bool, out: Array, shape: Shape, form: Form
) -> list[Given | None]:
    """The potential and the derivatives asked for. `out` is None, or like what the caller gets."""
    wanted = [0] + [1] * bool(gradient) + [2] * bool(hessian)
    outs = out if type(out) is tuple else (out,)
    if out is not None and (len(outs) != len(wanted) or any(each is None for each in outs)):
        names = ", ".join(OUTPUTS[index][0] for index in wanted)
        raise invalid(f"out must be a tuple of one array for each result: ({names})")
    outputs: list[Given | None] = [None, None, None]
    for position, index in enumerate(wanted):
        name, axes = OUTPUTS[index]
        if out is not None:
            name = "out" if len(wanted) == 1 else f"the {name} in out"
        given = None if out is None else outs[position]
        outputs[index] = result(name, given, library, shape + axes, form)
    return outputs


def given_results(results: Array, shape: Shape, form: Form) -> list[Given | None]:
    """What an earlier call returned, as inputs."""
    arrays = results if type(results) is tuple else (results,)
    if not 1 <= len(arrays) <= len(OUTPUTS):
        raise invalid(f"results holds {len(arrays)} arrays, but must be what apply returned")
    outputs: list[Given | None] = [None, None, None]
    for index, array in enumerate(arrays):
        given = Given("results", array)
        if index == 1 and len(arrays) == 2 and given.shape[-1:] == (6,):
            index = 2  # a Hessian without a gradient
        name, axes = OUTPUTS[index]
        given.name = f"the {name} in results"
        outputs[index] = given.fit(shape + axes, form)
    return outputs
