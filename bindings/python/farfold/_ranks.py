"""The collectives that the extension calls (include/farfold/detail/ranks.hpp), through mpi4py."""

import ctypes
from typing import TypeAlias

from mpi4py import MPI

from farfold import _core
from farfold._errors import invalid

Memory: TypeAlias = tuple[int, int]
"""An address and a size in bytes."""
Messages: TypeAlias = tuple[int, list[int], list[int]]
"""An address, and each message's count and start in units."""


def _buffer(memory: Memory) -> MPI.buffer:
    return MPI.buffer.fromaddress(*memory)


def _offers_cuda() -> bool:
    """The query is an extension of Open MPI and MPICH, which mpi4py does not wrap."""
    query = getattr(ctypes.CDLL(MPI.__file__), "MPIX_Query_cuda_support", None)
    return query is not None and bool(query())


class Neighbourhood:
    """Sends and receives one by one, which an MPI for CUDA does with device memory too."""

    def __init__(self, ranks: "Ranks", sources: list[int], destinations: list[int]) -> None:
        self._ranks, self._sources, self._destinations = ranks, sources, destinations
        self._requests: list[MPI.Request] = []

    def start(self, sent: Messages, received: Messages) -> None:
        own, unit = self._ranks.own, _core.unit_bytes
        self._requests = [
            post(
                (_buffer((address + start * unit, count * unit)), count, self._ranks.unit), peer, 0
            )
            for post, (address, counts, starts), peers in (
                (own.Irecv, received, self._sources),
                (own.Isend, sent, self._destinations),
            )
            for count, start, peer in zip(counts, starts, peers, strict=True)
            if count
        ]

    def progress(self) -> None:
        MPI.Request.Testall(self._requests)

    def wait(self) -> None:
        MPI.Request.Waitall(self._requests)


class Ranks:
    """Owns a communicator."""

    def __init__(self, communicator: MPI.Intracomm) -> None:
        self.unit = MPI.BYTE.Create_contiguous(_core.unit_bytes).Commit()
        self.own = communicator
        self.rank = self.own.Get_rank()
        self.size = self.own.Get_size()
        self.takes_device_memory = _offers_cuda()

    def __del__(self) -> None:
        # Unlike `Free`, these do nothing once MPI has ended.
        self.own.free()
        self.unit.free()

    def _spec(self, messages: Messages) -> tuple[MPI.buffer, list[int], list[int], MPI.Datatype]:
        address, counts, starts = messages
        return _buffer((address, sum(counts) * _core.unit_bytes)), counts, starts, self.unit

    def minimum(self, values: Memory) -> None:
        if MPI.Is_finalized():  # every collective call on a plan starts here
            raise invalid("MPI has been finalized")
        self.own.Allreduce(MPI.IN_PLACE, (_buffer(values), MPI.DOUBLE), MPI.MIN)

    def sum(self, values: Memory) -> None:
        self.own.Allreduce(MPI.IN_PLACE, (_buffer(values), MPI.DOUBLE), MPI.SUM)

    def broadcast(self, data: Memory, root: int) -> None:
        self.own.Bcast((_buffer(data), MPI.BYTE), root)

    def trade_counts(self, sent: Memory, received: Memory) -> None:
        self.own.Alltoall((_buffer(sent), MPI.INT), (_buffer(received), MPI.INT))

    def trade(self, sent: Messages, received: Messages) -> None:
        self.own.Alltoallv(self._spec(sent), self._spec(received))

    def neighbourhood(self, sources: list[int], destinations: list[int]) -> Neighbourhood:
        return Neighbourhood(self, sources, destinations)


def duplicate(communicator: MPI.Intracomm) -> Ranks:
    """Collective. What it refuses, it refuses on this rank alone."""
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise invalid("MPI has not been initialized, or has been finalized")
    if not isinstance(communicator, MPI.Intracomm) or communicator == MPI.COMM_NULL:
        raise invalid(
            f"communicator is {communicator!r}, but must be an MPI.Intracomm, and not null"
        )
    return Ranks(communicator.Dup())
