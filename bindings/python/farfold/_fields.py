"""What sources carry and targets receive, for `Fmm`, `Stages` and the sums alike."""

from collections.abc import Sequence

from farfold._call import Form, Given, result
from farfold._errors import invalid
from farfold._libraries import Array, Library, Shape

OUTPUTS: tuple[tuple[str, Shape], ...] = (
    ("potential", ()),
    ("gradient", (3,)),
    ("hessian", (6,)),
    ("virial", (3, 3)),
)
"""Each output's name and last axes, in the extension's order."""
_VIRIAL = 3
"""The one output that has no axes for the targets."""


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
    library: Library,
    asked: Sequence[bool],
    out: Array,
    leading: Shape,
    axes: Shape,
    form: Form,
    systems: Shape = (),
) -> list[Given | None]:
    """The `OUTPUTS` that are `asked` for. `out` is None, or like what the caller gets."""
    wanted = [index for index, is_asked in enumerate(asked) if is_asked]
    outs = out if type(out) is tuple else (out,)
    if out is not None and (len(outs) != len(wanted) or any(each is None for each in outs)):
        names = ", ".join(OUTPUTS[index][0] for index in wanted)
        raise invalid(f"out must be a tuple of one array for each result: ({names})")
    outputs: list[Given | None] = [None] * len(asked)
    for position, index in enumerate(wanted):
        name, last = OUTPUTS[index]
        if out is not None:
            name = "out" if len(wanted) == 1 else f"the {name} in out"
        given = None if out is None else outs[position]
        shape = leading + (systems if index == _VIRIAL else axes) + last
        outputs[index] = result(name, given, library, shape, form)
    return outputs


def given_results(results: Array, leading: Shape, axes: Shape, form: Form) -> list[Given | None]:
    """What an earlier call returned for each target, as inputs."""
    arrays = [
        Given("results", each) for each in (results if type(results) is tuple else (results,))
    ]
    # Three targets' gradients have a virial's shape.
    if len(arrays) > 1 + (axes == (3,)) and arrays[-1].shape == (*leading, 3, 3):
        arrays.pop()
    if not 1 <= len(arrays) <= _VIRIAL:
        raise invalid(f"results holds {len(arrays)} arrays, but must be what apply returned")
    outputs: list[Given | None] = [None, None, None]
    for index, given in enumerate(arrays):
        if index == 1 and len(arrays) == 2 and given.shape[-1:] == (6,):
            index = 2  # a Hessian without a gradient
        name, last = OUTPUTS[index]
        given.name = f"the {name} in results"
        outputs[index] = given.fit(leading + axes + last, form)
    return outputs
