"""Printed numbers to bits, and whether the printing lost any."""

import math
import re
from collections.abc import Sequence

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.bits import parse_value, rounded_to, to_float64
from precisionlab.formats.format import FP32, FP64, Array, format_of_dtype
from precisionlab.formats.rounding import round_values
from precisionlab.io.plausibility import host_conversion_hint
from precisionlab.io.stored import DType, Vagueness, is_float, type_name

NUMBER = re.compile(
    r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan|0x[0-9a-f]+(?:\.[0-9a-f]*)?(?:p[-+]?\d+)?)",
    re.IGNORECASE | re.ASCII,
)
_DECIMAL = re.compile(r"[-+]?(\d*)\.?(\d*)(?:e([-+]?\d{1,9}))?", re.IGNORECASE)
# A few shorter numbers are taken as typed by hand, and meant exactly.
_FEWEST_DECIMALS, _FEWEST_OF_MANY, _MANY = 4, 2, 17
_MOST_DIGITS = 7
"""Numbers of varied length with more digits are the shortest that give back each fp32 value."""


def parse_numbers(words: Sequence[str], dtype: DType) -> Array:
    """Words that match NUMBER, each rounded once. 0x3C00 is a bit pattern."""
    if not is_float(dtype):
        return _whole_numbers(words, dtype)
    format = format_of_dtype(dtype)
    careful = np.array(["x" in word or "X" in word for word in words], np.bool_)
    wide = np.array([0.0 if hard else float(word) for word, hard in zip(words, careful, strict=True)])
    array = rounded_to(wide, format)
    if format is not FP64:
        # A decimal beside a tie can land on it in float64, and then round the wrong way.
        below, above = (round_values(np.nextafter(wide, side), format) for side in (-math.inf, math.inf))
        careful |= below < above
    for place in np.flatnonzero(careful).tolist():
        array[place] = parse_value(words[place], format)
    for place in np.flatnonzero(~np.isfinite(to_float64(array)) & (wide != 0)).tolist():
        if "n" not in words[place].lower():  # neither inf nor nan
            hint = host_conversion_hint(wide, format.name) or "; is dtype right?"
            raise LabError(f"{words[place]} is beyond the range of {format}{hint}")
    return array


def _whole_numbers(words: Sequence[str], dtype: DType) -> Array:
    least, most = (0, 256**dtype.itemsize - 1) if dtype.kind == "u" else format_of_dtype(dtype).ends
    numbers = []
    for word in words:
        whole = re.fullmatch(r"([-+]?\d{1,20})(?:\.0*)?|(0x[0-9a-f]+)", word.lower())
        number = None if whole is None else int(whole[1]) if whole[1] else int(whole[2], 16)
        if number is None or not least <= number <= most:
            raise LabError(f"{word} is not a value of {type_name(dtype)}")
        numbers.append(number)
    return np.array(numbers, dtype)


def _is_usual(lengths: list[int]) -> bool:
    """Whether most are of the greatest length, but for dropped zeros at the end."""
    most = max(lengths, default=0)
    return bool(most) and 4 * sum(length >= most - 1 for length in lengths) >= 3 * len(lengths)


def _is_shortest(word: str) -> bool:
    """Whether NumPy would write an fp32 value so. %.8g does not always."""
    with np.errstate(over="ignore"):
        return float(str(np.float32(word))) == float(word)


def _last_places(words: Sequence[str], *, all_exact: bool) -> tuple[list[int], str] | None:
    """Where a program printed the numbers: the power of ten of each one's last digit, and how in words."""
    parts = [found.groups() for found in map(_DECIMAL.fullmatch, words) if found]
    if len(parts) < len(words) or not any(decimals for _, decimals, _ in parts):
        return None
    fewest = _FEWEST_OF_MANY if len(words) >= _MANY and not all_exact else _FEWEST_DECIMALS
    decimals, digits = [len(own[1]) for own in parts], [len((own[0] + own[1]).lstrip("0")) for own in parts]
    places, most, exponents = max(decimals), max(digits), [own[2] for own in parts]
    alike = min(decimals) == places
    # After round(x, 4), Python and pandas write the smallest numbers with an exponent, as in 1e-04.
    depths = [length - int(exponent or 0) for length, exponent in zip(decimals, exponents, strict=True)]
    plain = any(
        not exponent and length == places for length, exponent in zip(decimals, exponents, strict=True)
    )
    by_decimals = (
        plain and fewest <= places == max(depths) and _is_usual(depths) and (alike or places < _MOST_DIGITS)
    )
    is_short = most <= _MOST_DIGITS or (alike and all(exponents))
    is_short = is_short or (most == _MOST_DIGITS + 1 and not all(map(_is_shortest, words)))
    by_digits = most > fewest and is_short and _is_usual([count for count in digits if count])
    if not (by_decimals or by_digits):
        return None
    # Where both readings fit, each number gets the coarser.
    finest = -places if by_decimals else -400
    triples = zip(exponents, decimals, digits, strict=True)
    lasts = [
        max(int(exponent or 0) - length + count - most, finest) if by_digits and count else finest
        for exponent, length, count in triples
    ]
    return lasts, f"{places} decimals" if by_decimals else f"{most} digits"


def vagueness(words: Sequence[str], array: Array) -> Vagueness | None:
    """None unless the numbers were printed so short that some stand for more than one value."""
    if not is_float(array.dtype):
        return None
    finite = np.flatnonzero(np.isfinite(to_float64(array)))
    shown = [words[at] for at in finite.tolist()]
    if any("x" in word.lower() for word in shown):
        return None
    format, middles = format_of_dtype(array.dtype), np.array(list(map(float, shown)))
    held = to_float64(rounded_to(middles, FP32 if format is FP64 else format))
    if not (printing := _last_places(shown, all_exact=bool((middles == held).all()))):
        return None
    # A tie can be printed either way, and the ends are themselves rounded here.
    reach = 0.5 * 10.0 ** np.clip(printing[0], -300, 300) + abs(middles) * 2.0**-50
    least, most = middles - reach, middles + reach
    if format is not FP64:
        least, most = round_values(least, format, "ceil"), round_values(most, format, "floor")
    elif (reach <= abs(middles) * 2.0**-30).all():  # finer than any output that is scored
        return None
    vague, ends = least < most, (array.flatten(), array.flatten())
    if not vague.any():
        return None
    for end, values in zip(ends, (least, most), strict=True):
        end[finite[vague]] = rounded_to(values[vague], format)
    first = finite[vague][0]
    words_for_it = (
        f"{vague.sum():,} of its {array.size:,} numbers, printed to {printing[1]}, each fit "
        f"several {format} values (the first is {words[first]}, at index {first})"
    )
    return Vagueness(words_for_it, *ends)
