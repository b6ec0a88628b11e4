"""Packing blocks with known lifetimes into one arena."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

_SEARCH_EFFORT = 40_000  # block placements; keeps planning quick enough to follow every edit


@dataclass(frozen=True)
class Block:
    """`size` bytes, needed from step `start` up to but not including `end`."""

    size: int
    start: int
    end: int


def live_bytes(blocks: Sequence[Block]) -> list[int]:
    """The bytes in use at each step. No arena can be smaller than the greatest of them."""
    change = [0] * (max(block.end for block in blocks) + 1)
    for block in blocks:
        change[block.start] += block.size
        change[block.end] -= block.size
    return list(accumulate(change[:-1]))


def allocate(blocks: Sequence[Block]) -> list[int]:
    """An offset for each block. Repeatable: orders are tried, seeded, until the bound is met."""
    rivals, bound = _rivals(blocks), max(live_bytes(blocks))

    def attempt(order: list[int]) -> tuple[int, list[int], list[int]]:
        offsets = _first_fit(blocks, rivals, order)
        return (
            max(at + block.size for at, block in zip(offsets, blocks, strict=True)),
            order,
            offsets,
        )

    indexes = range(len(blocks))
    best = min(
        attempt(sorted(indexes, key=lambda i: -blocks[i].size)),
        attempt(sorted(indexes, key=lambda i: blocks[i].start)),
    )
    chance = random.Random(0)
    for _ in range(min(1000, _SEARCH_EFFORT // len(blocks))):
        size, order, offsets = best
        if size == bound:
            break
        # Only a block at the top, or one that is in its way, can lower the top by moving.
        top = chance.choice([i for i in indexes if offsets[i] + blocks[i].size == size])
        moved = chance.choice([top, *rivals[top], *rivals[chance.choice(rivals[top] or [top])]])
        order = [index for index in order if index != moved]
        order.insert(chance.randint(0, len(order)), moved)
        if (candidate := attempt(order))[0] <= size:
            best = candidate
    return best[2]


def _rivals(blocks: Sequence[Block]) -> list[list[int]]:
    """For each block, those that are alive at the same time."""
    rivals: list[list[int]] = [[] for _ in blocks]
    alive: list[int] = []
    for index in sorted(range(len(blocks)), key=lambda i: blocks[i].start):
        alive = [other for other in alive if blocks[other].end > blocks[index].start]
        for other in alive:
            rivals[other].append(index)
            rivals[index].append(other)
        alive.append(index)
    return rivals


def _first_fit(blocks: Sequence[Block], rivals: list[list[int]], order: list[int]) -> list[int]:
    offsets = [-1] * len(blocks)
    for index in order:
        offset = 0
        for at, size in sorted(
            (offsets[i], blocks[i].size) for i in rivals[index] if offsets[i] >= 0
        ):
            if at >= offset + blocks[index].size:
                break
            offset = max(offset, at + size)
        offsets[index] = offset
    return offsets
