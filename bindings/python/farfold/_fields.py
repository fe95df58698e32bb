"""What sources carry and targets receive, for `Fmm`, `Stages` and `direct_sum` alike."""

from farfold._arguments import DType
from farfold._call import Call, Given
from farfold._errors import invalid
from farfold._libraries import Array, Library, Shape

OUTPUTS: tuple[tuple[str, Shape], ...] = (("potential", ()), ("gradient", (3,)), ("hessian", (6,)))
"""Each output's name and last axes, in the extension's order."""


class Inputs:
    """Charges, dipoles or both. Results follow the `first` of them."""

    __slots__ = ("charges", "dipoles", "first")

    def __init__(self, charges: Array | None, dipoles: Array | None) -> None:
        self.charges = None if charges is None else Given("charges", charges)
        self.dipoles = None if dipoles is None else Given("dipoles", dipoles)
        first = self.charges or self.dipoles
        if first is None:
            raise invalid("charges and dipoles are both None")
        self.first = first

    def read(
        self, call: Call, side: Shape, dtype: DType, place: int
    ) -> tuple[Shape, list[object | None]]:
        """The axis of right-hand sides, and the inputs as the extension takes them."""
        charges, dipoles = self.charges, self.dipoles
        leading = self.first.leading_axes(side if charges else (*side, 3))
        lent: list[object | None] = [None, None]
        if charges:
            lent[0] = call.read_at(charges, dtype, place)
        if dipoles:
            lent[1] = call.read_at(dipoles.shaped(*leading, *side, 3), dtype, place)
        return leading, lent


def read_results(
    call: Call, results: Array, shape: Shape, dtype: DType, place: int
) -> list[object | None]:
    """Lends what an earlier call returned."""
    arrays = results if type(results) is tuple else (results,)
    if not 1 <= len(arrays) <= len(OUTPUTS):
        raise invalid(f"results holds {len(arrays)} arrays, but must be what apply returned")
    lent: list[object | None] = [None] * len(OUTPUTS)
    for index, array in enumerate(arrays):
        given = Given("results", array)
        if index == 1 and len(arrays) == 2 and given.shape[-1:] == (6,):
            index = 2  # a Hessian without a gradient
        name, axes = OUTPUTS[index]
        given.name = f"the {name} in results"
        lent[index] = call.read_at(given.shaped(*shape, *axes), dtype, place)
    return lent


def prepare_outputs(
    call: Call,
    library: Library,
    wanted: tuple[bool, ...],
    out: Array,
    shape: Shape,
    dtype: DType,
    place: int,
) -> tuple[Array, list[object | None]]:
    """What the caller gets, an array or a tuple of several, and what the extension writes to."""
    results: list[Array] = []
    lent: list[object | None] = [None] * len(OUTPUTS)
    if out is None:
        for index, (_, axes) in enumerate(OUTPUTS):
            if wanted[index]:
                result, lent[index] = call.new(library, shape + axes, dtype, place)
                results.append(result)
        return results[0] if len(results) == 1 else tuple(results), lent

    count = sum(wanted)
    if type(out) is tuple and len(out) == count:
        targets = out
    elif count == 1 and type(out) is not tuple:
        targets = (out,)
    else:
        names = ", ".join(name for (name, _), on in zip(OUTPUTS, wanted, strict=True) if on)
        raise invalid(f"out must be a tuple of one array for each result: ({names})")
    for index, (name, axes) in enumerate(OUTPUTS):
        if wanted[index]:
            results.append(targets[len(results)])
            label = "out" if count == 1 else "the " + name + " in out"
            lent[index] = call.write(label, results[-1], shape + axes, dtype, place)
    return results[0] if count == 1 else tuple(results), lent
