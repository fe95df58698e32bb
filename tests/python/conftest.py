import os
import signal

import pytest
from support import CPU, CUDA, Backend, load_backend

# JAX would take most of the GPU's memory, which the other libraries need too.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=CPU + CUDA)
def backend(request: pytest.FixtureRequest) -> Backend:
    return load_backend(request.param)


@pytest.fixture(params=[name for name in CPU + CUDA if not name.startswith("jax")])
def mutable(request: pytest.FixtureRequest) -> Backend:
    return load_backend(request.param)


@pytest.fixture(params=["numpy-cpu", "cupy-cuda"])
def solver_backend(request: pytest.FixtureRequest) -> Backend:
    return load_backend(request.param)
