"""Running routines over cache-sized tiles, without Python.

A routine is ordinary code on arrays, made of compiled loops and a few of NumPy's functions. Given a `Tile` in
place of each array, it computes nothing, and leaves its calls in a `Script`. A `Driver` then makes those
calls for one tile after another. So each routine is written once, and a new combination of them compiles
nothing.
"""

from precisionlab.core.tiles.driver import Driver, aligned
from precisionlab.core.tiles.script import NotTiled, Script
from precisionlab.core.tiles.tile import Tile, call, looped, rearranged

__all__ = ["Driver", "NotTiled", "Script", "Tile", "aligned", "call", "looped", "rearranged"]
