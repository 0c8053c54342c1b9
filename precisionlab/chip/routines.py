"""From an entry of a profile to the code that runs it, and from whole arrays to blocks of codes."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from precisionlab.chip import bitwise, division, estimates, precise, reductions, scans
from precisionlab.chip.casts import is_single_pass
from precisionlab.chip.models import Models
from precisionlab.chip.profile import Entry, Profile
from precisionlab.chip.unit import Unit
from precisionlab.formats.arrays import BLOCK, TILE, Shape, flat, tiles
from precisionlab.formats.bits import to_bits
from precisionlab.formats.format import FP16, Array
from precisionlab.program.ops import ALGO_OPS

Routine: TypeAlias = Callable[..., Array]

# An algorithm that is not here is the method of Unit with its name.
_ELEMENTWISE: dict[str, Routine] = {
    "compensated division": division.compensated,
    "wide division": division.wide_plain,
    "wide compensated division": division.wide_compensated,
    "wide reciprocal": division.wide_reciprocal,
    "scaled sqrt": precise.scaled_sqrt,
    "refined sqrt": precise.refined_sqrt,
    "plain rsqrt": precise.plain_rsqrt,
    "composed rsqrt": precise.composed_rsqrt,
    "refined rsqrt": precise.refined_rsqrt,
    "squared exp": precise.squared_exp,
    "scaled ln": precise.scaled_ln,
    "reciprocal estimate": estimates.reciprocal_estimate,
    "rsqrt estimate": estimates.rsqrt_estimate,
    "abs": bitwise.absolute,
    "abs with one NaN": bitwise.absolute_with_one_nan,
    "neg": bitwise.neg,
    "copysign": bitwise.copysign,
    "compare": bitwise.compare,
    "ordered compare": bitwise.compare_ordered,
    "select": bitwise.select,
    "neighbour": bitwise.neighbour,
}
_REDUCTIONS: dict[str, Routine] = {
    "tree": reductions.tree_sums,
    "maxima": reductions.maxima,
    "minima": reductions.minima,
    "sequential scan": scans.sequential,
    "sklansky scan": scans.sklansky,
    "registers then tree": reductions.registers_then_tree,
    "trees in sequence": reductions.trees_in_sequence,
    "repeated trees": reductions.repeated_trees,
    "sequential": reductions.sequential,
    "pairwise": reductions.pairwise,
}

_CODES = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}

# The other instructions saturate in the rounding of each step, or are moves of bits.
_SATURATED_AT_THE_END = (*ALGO_OPS, "abs", "neg")


def can_saturate(entry: Entry) -> bool:
    """Of arithmetic results, as a rule only fp16 ones do."""
    return entry.result is FP16 or entry.saturates


def unit_for(profile: Profile, entry: Entry, models: Models, saturate: bool) -> Unit:
    in_each_step = saturate and can_saturate(entry) and entry.op not in _SATURATED_AT_THE_END
    return Unit(entry.format, models, profile.primitives_flush, in_each_step)


def elementwise_routine(entry: Entry, unit: Unit, options: Mapping[str, Any]) -> Routine:
    """The loop gets those of the options that it has a parameter for."""
    loop = _ELEMENTWISE.get(entry.algorithm) or getattr(Unit, entry.algorithm.replace(" ", "_"))
    wanted = inspect.signature(loop).parameters.keys() & options.keys()
    return functools.partial(loop, unit, **{name: options[name] for name in wanted})


def saturating(entry: Entry, routine: Routine) -> Routine:
    if entry.result is not FP16 or entry.op not in _SATURATED_AT_THE_END:
        return routine
    unit = Unit(FP16, saturate=True)
    return lambda *codes: unit.rounded(unit.values(routine(*codes)))


def _block(codes: Array, shape: Shape) -> Array:
    return np.full(math.prod(shape), codes) if not codes.ndim else flat(codes, shape)


def run_elementwise(entry: Entry, routine: Routine, arrays: Sequence[Array], shape: Shape) -> Array:
    # Blocks keep temporaries in the cache. Most casts have none, and blocks would only add a copy.
    format = entry.result
    single_pass = entry.op == "cast" and is_single_pass(entry.format, format)
    size = 256 * TILE if single_pass else BLOCK
    codes = [array.view(_CODES[array.itemsize]) for array in arrays]
    if math.prod(shape) <= size:
        return routine(*[_block(operand, shape) for operand in codes]).view(format.dtype).reshape(shape)
    out = np.empty(shape, format.bits_dtype)
    codes = [np.broadcast_to(operand, shape) if operand.shape != shape else operand for operand in codes]
    for box in tiles(shape, size):
        tile = out[box]
        tile[...] = routine(*[flat(operand[box]) for operand in codes]).reshape(tile.shape)
    return out.view(format.dtype)


def run_reduction(entry: Entry, unit: Unit, array: Array, group: int, shape: Shape) -> Array:
    """Whole rows at a time. The sum of no elements is +0."""
    length = array.shape[-1]

    def reduced(part: Array) -> Array:
        rows = unit.values(flat(to_bits(part))).reshape(-1, length)
        return unit.rounded(flat(_REDUCTIONS[entry.algorithm](unit, rows, group))).view(entry.result.dtype)

    if 0 < array.size <= TILE:
        return reduced(array).reshape(shape)
    out = np.zeros(shape, entry.result.dtype)
    if array.size:
        results = out.reshape(*array.shape[:-1], -1)
        for box in tiles(array.shape[:-1], max(TILE // length, 1)):
            results[box] = reduced(array[box]).reshape(results[box].shape)
    return out
