"""A receive with the wrong tag; or, given an argument, a crash in native code."""
import ctypes
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
world.allreduce(1)
if sys.argv[1:] and world.rank == 1:
    ctypes.string_at(8)  # crash
if world.rank == 0:
    world.ssend("halo", dest=1, tag=41)  # sender
else:
    world.recv(source=0, tag=42)  # receiver
