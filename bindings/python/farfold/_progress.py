"""A bar for long calls."""

from collections.abc import Callable
from typing import Any

from farfold import _core
from farfold._errors import need

_FORMAT = "{l_bar}{bar}| {elapsed}"


def bar_type(progress: bool) -> Any:
    """What `reporting` takes: tqdm's class, or None."""
    return need("tqdm", "progress=True").tqdm if progress else None


def reporting(work: Callable[..., Any], tqdm: Any) -> Callable[..., Any]:
    """`work`, with a bar while it runs. That may be later, and on another thread of JAX."""
    if tqdm is None:
        return work

    def with_bar(*arguments: Any) -> Any:
        # The extension reports ten times a second, so the bar draws every report.
        with tqdm(
            desc="farfold", total=100, leave=False, bar_format=_FORMAT, mininterval=0, miniters=0
        ) as bar:

            def show(phase: str, share: float) -> None:
                bar.set_description(f"farfold: {phase}" if phase else "farfold", refresh=False)
                bar.update(round(100 * share) - bar.n)

            outer = _core.report_to(show)
            try:
                return work(*arguments)
            finally:
                _core.report_to(outer)

    return with_bar
