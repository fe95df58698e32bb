"""The arguments of `Fmm.set_exclusions`."""

from typing import Any, NamedTuple, Self

import numpy as np

from farfold._arguments import INT32, INT64, real
from farfold._call import Form, Given, real_type
from farfold._libraries import Array


class Exclusions(NamedTuple):
    """Pairs, with their `scales` or else one `scale` for all."""

    pairs: Given
    scales: Given | None
    scale: float

    @classmethod
    def read(cls, pairs: Array, scale: float | Array) -> Self:
        listed = Given("pairs", pairs)
        if listed.shape == (0,):  # an empty list
            listed = Given("pairs", np.empty((0, 2), INT32))
        listed.fit(("m", 2), Form(INT32 if np.can_cast(listed.dtype, INT32) else INT64))
        scales = Given("scale", scale)
        if scales.shape == ():
            return cls(listed, None, real("scale", scale))
        return cls(listed, scales.fit(listed.shape[:1], Form(real_type(scales))), 0.0)

    def on_host(self, pairs: Any, scales: Any) -> Self:
        """A copy, from the two finished arrays as `run` passes them to its work."""

        def copy(given: Given, memory: Any) -> Given:
            values = np.frombuffer(memory.to_host(given.place), given.form.dtype)
            return Given(given.name, values.reshape(given.shape)).fit(given.shape, given.form)

        return type(self)(
            copy(self.pairs, pairs), self.scales and copy(self.scales, scales), self.scale
        )
