"""Whether PyTorch or JAX follows a value, to differentiate or to compile what is made of it.

`torch.compile` reads this file, so it is plain Python.
"""

import sys
from typing import Any


def is_compiling() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_compiling()


def follower(value: Any, needs_grad_mode: bool = True) -> str | None:
    """The library that follows `value`, or an entry of it if it is a list.

    Without `needs_grad_mode`, it also counts what may be followed later."""
    if value is None or type(value) is float:
        return None
    if isinstance(value, (list, tuple)):
        for entry in value[:_MOST_ENTRIES]:
            if (library := follower(entry, needs_grad_mode)) is not None:
                return library
        return None
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch is not None and isinstance(value, torch.Tensor):
        is_followed = (
            (value.requires_grad and (not needs_grad_mode or torch.is_grad_enabled()))
            or (not needs_grad_mode and isinstance(value, torch.nn.Parameter))
            or torch.compiler.is_compiling()
            or is_transformed(torch, value)
        )
        return "torch" if is_followed else None
    return "jax" if jax is not None and isinstance(value, jax.core.Tracer) else None


def is_transformed(torch: Any, tensor: Any) -> bool:
    """By `torch.func`, by forward differentiation, or by a subclass that may hold no values."""
    return (
        type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        or torch.func.debug_unwrap(tensor, recurse=False) is not tensor
        or has_tangent(torch, tensor)
    )


def has_tangent(torch: Any, tensor: Any) -> bool:
    try:
        return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    except RuntimeError:  # a level of `vmap` has none, and nor has the body of an operator
        return False


_MOST_ENTRIES = 16
"""NumPy refuses a longer list if only its later entries are followed."""
