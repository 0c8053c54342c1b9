"""The operators' summation orders once more, on Python lists of float32 numbers or vectors."""

import math

import numpy as np

ZERO = np.float32(0)


def up(number, multiple):
    return math.ceil(number / multiple) * multiple


def filled(items, length):
    return list(items) + [np.zeros_like(items[0])] * (length - len(items))


def cut(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def fold(items, at=None):
    at = at or 2 ** int(math.log2(len(items)))
    return [items[i] + items[at + i] if at + i < len(items) else items[i] for i in range(at)]


def halve(items):
    return items[0] if len(items) == 1 else halve(fold(items, len(items) // 2))


def sixteens(items):
    return halve(items) if len(items) <= 16 else sixteens([halve(run) for run in cut(items, 16)])


def pairs(items):
    return items[0] if len(items) == 1 else pairs([a + b for a, b in cut(items, 2)])


def tree(numbers):
    return pairs(filled(numbers, 64))


def sequence(items):
    return sum(items, np.zeros_like(items[0]))


def library_sum(items):
    return tree([sixteens(folded[lane::64]) for folded in [fold(items)] for lane in range(64)])


def row_sum(terms):
    if len(terms) <= 6144:
        return library_sum(filled(terms, up(len(terms), 128)))
    half, blocks = 2 ** math.ceil(math.log2(len(terms) // 2)), []
    for start in range(0, half, 4096):
        listed = terms[start : start + 4096] + terms[half + start : half + start + 4096]
        folded = fold(filled(listed, up(len(listed), 128)))
        blocks.append(tree([tree(fold(run, 64)) for run in cut(folded, 128)]))
    blocks = filled(blocks, 256)
    return tree([pairs(blocks[lane::64]) for lane in range(64)])


def column_sum(rows, cores):
    count, width = len(rows), len(rows[0])
    if width > 32 * cores or count < 2 * width or count < 32 * cores:
        folded = fold(rows)
        for row in range(count - len(folded), min(up(count - len(folded), 8), len(folded))):
            folded[row] = folded[row] + ZERO
        return pairs(folded)
    combine, totals = sixteens if 33 <= width <= 64 else halve, []
    for share in np.array_split(np.array(rows), min(math.ceil(count / 64), cores)):
        if len(share) <= 64:
            totals.append(combine(fold(share)))
        else:
            folded = fold(share, 2 ** (math.ceil(math.log2(len(share))) - 1))
            totals.append(pairs([combine(run) for run in cut(folded, 64)]))
    return combine(fold(totals))


def rms_norm_grad(dy, x, rstd, gamma, cores):
    wide_dy, wide_x, r = dy.astype(np.float32), x.astype(np.float32), rstd[:, None]
    u, h = wide_dy * gamma.astype(np.float32), wide_x * r
    mean = row_sum(list((u * h).T)) * (np.float32(1) / np.float32(x.shape[1]))
    return ((u - h * mean[:, None]) * r).astype(x.dtype), column_sum(list(wide_dy * h), cores)


def sync_batch_norm(mean, invstd, counts, running_mean, running_var, cores):
    """With IEEE division and root, momentum 0.1 and eps 1e-5."""
    (ranks, channels), alpha, eps = mean.shape, np.float32(0.1), np.float32(1e-5)
    group = math.ceil(ranks / cores) if ranks > 255 and ranks > channels else ranks

    def total_of(terms):
        return sequence([sequence(run) for run in cut(terms, group)])

    runs = [tree(run) for run in cut(counts, 64)]
    total = tree([sequence([ZERO, *runs[slot::cores]]) for slot in range(cores)])
    centre = total_of(mean * counts[:, None] / total)
    sigma, offset = 1 / invstd, mean - centre
    squares = total_of((offset * offset + (sigma * sigma - eps)) * counts[:, None])
    new_mean = centre * alpha + running_mean * (1 - alpha)
    new_var = squares / (total - 1) * alpha + running_var * (1 - alpha)
    return centre, 1 / np.sqrt(squares / total + eps), new_mean, new_var


def repeat_path(shape, counts, size, cores, memory):
    outer, _, inner = shape
    block = (memory - 25088) // (2 if size == 4 else 6) // 32 * 32
    if outer > cores // 2 or len(counts) * up(inner * size, 32) <= memory:
        if inner == 1:
            return "row", block, block // (32 * min(128, math.ceil(outer / cores))) * 32 // size, 1
        return "columns", block, block // (128 * size), inner
    if outer * inner >= cores:
        return "split-n", block, block // (128 * size), math.ceil(inner / (cores // outer))
    return "split-r", block, (block - up(8 * cores, 64)) // (inner * size), inner


def repeat_interleave_grad(y_grad, counts, cores, memory):
    """Along axis 1 of three."""
    path, block, chunk, span = repeat_path(y_grad.shape, counts, y_grad.itemsize, cores, memory)
    lanes, (outer, _, inner) = 32 // y_grad.itemsize, y_grad.shape

    def short(items, tile):
        if path != "row":
            return (sixteens if 32 < up(tile, lanes) <= 64 else halve)(fold(items))
        items = filled(items, up(len(items), lanes))
        if len(items) < 32:
            return pairs([sum(items[lane + 8 :: 8], items[lane]) for lane in range(8)])
        return tree(items) if len(items) <= 64 else library_sum(items)

    def segment(items, tile):
        if len(items) <= chunk:
            return items[0] if len(items) == 1 else short(items, tile)
        chunks = cut(np.array(filled(items, up(len(items), chunk))), chunk)
        return pairs([short(own, tile) for own in fold(chunks, 2 ** (math.ceil(math.log2(len(chunks))) - 1))])

    out = np.zeros((outer, len(counts), inner), np.float32)
    for place, items in enumerate(np.split(y_grad.astype(np.float32), np.cumsum(counts)[:-1], 1)):
        if count := counts[place]:
            width = 128 if count >= chunk else min(2048, lanes * (block // (32 * count)))
            for columns in cut(range(inner), span):
                for tile in cut(columns, inner if path in ("row", "split-r") else width):
                    out[:, place, tile] = segment(list(items[:, :, tile].swapaxes(0, 1)), len(tile))
    return out.astype(y_grad.dtype)
