"""The fastest choice of regions that fits, as a mixed-integer program for HiGHS.

A region's arena is modelled by the most bytes that are alive in it at once. Where the allocator
then needs more than that, the program learns the true size and is solved again.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import numpy as np

from tinsmith.memory.allocate import live_bytes, shared_bytes
from tinsmith.memory.regions import Choice, Puzzle
from tinsmith.progress import Progress, silent

EXACT_PIECES = 24
"""Up to so many with a choice, the search goes on until the best is proved."""
GAP = 0.001
"""Beyond that, it stops within this share of the least possible time."""
_EXACT_BUFFERS = 8
_MOST_NODES = 2000  # a limit in seconds would make the result depend on the machine
_MOST_ROUNDS = 200


def solve(puzzle: Puzzle, progress: Progress = silent, *, nearest: bool = True) -> Choice:
    """If nothing fits, the choice overfills the rooms: with `nearest`, as little as can be."""
    usual = tuple(piece.rooms[0] for piece in puzzle.pieces)
    if all(len(piece.rooms) == 1 for piece in puzzle.pieces):
        return usual

    def merit(choice: Choice) -> tuple[int, int]:
        return sum(puzzle.excess(choice)), puzzle.cycles(choice)

    program, tried = _Program(puzzle), [usual]
    is_exact = (
        sum(p.block is not None and len(p.rooms) > 1 for p in puzzle.pieces) <= _EXACT_BUFFERS
    )
    for round_ in range(_MOST_ROUNDS if is_exact else 8):
        progress("Placing")
        if (choice := program.best()) is None:
            break
        tried.append(choice)
        overfull = [room for room, excess in enumerate(puzzle.excess(choice)) if excess]
        if not overfull:
            return min(tried, key=merit)
        for room in overfull:
            program.learn(room, choice, generalize=not is_exact and round_ > 0)
    if nearest and (choice := program.best(overfill=True)) is not None:
        tried.append(choice)
    return min(tried, key=merit)


class _Program:
    """Columns: whether a piece is in a room, whether two buffers overlap there, each room's
    arena, and each room's excess. Every row is `sum <= limit`."""

    def __init__(self, puzzle: Puzzle) -> None:
        self._puzzle, columns = puzzle, count()
        pieces, rooms = puzzle.pieces, range(len(puzzle.rooms))
        self._in = {(i, room): next(columns) for i, p in enumerate(pieces) for room in p.rooms}
        self._arenas, self._gaps, self._excesses = (
            [next(columns) for _ in rooms] for _ in range(3)
        )
        self._margins = [0 for _ in rooms]
        self._rows: list[tuple[Mapping[int, float], float]] = []
        filled = [{self._arenas[room]: 1, self._excesses[room]: -1} for room in rooms]
        alive: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for (index, room), column in self._in.items():
            size, block = pieces[index].size, pieces[index].block
            if block is None:
                filled[room][column] = size
                if (image := puzzle.rooms[room].image_in) is not None:
                    filled[image][column] = size
                continue
            for step in range(block.start, block.end):
                alive[room, step][column] = size
            if block.overlap and (block.overlap.block, room) in self._in:
                source, both = block.overlap.block, next(columns)
                shared = shared_bytes(pieces[source].size, size, block.overlap.lead)
                alive[room, block.start][both] = -shared
                self._rows += [
                    ({both: 1, each: -1}, 0) for each in (column, self._in[source, room])
                ]
        for (room, _), sizes in alive.items():
            self._rows.append(({**sizes, self._gaps[room]: 1, self._arenas[room]: -1}, 0))
        self._rows += [(filled[room], puzzle.rooms[room].free_bytes) for room in rooms]
        self._width = next(columns)

    def learn(self, room: int, choice: Choice, generalize: bool) -> None:
        """With these very buffers, the arena has the allocator's size. To `generalize` is to
        expect gaps as large with any others, which ends the search sooner."""
        puzzle = self._puzzle
        if not (buffers := puzzle.buffers_in(room, choice)):
            return
        size = puzzle.packing(buffers).size
        row = {
            column: size if index in buffers else -size
            for (index, where), column in self._in.items()
            if where == room and puzzle.pieces[index].block
        }
        self._rows.append((row | {self._arenas[room]: -1}, size * (len(buffers) - 1)))
        if generalize:
            gaps = size - max(live_bytes(puzzle.blocks(buffers)))
            self._margins[room] = max(self._margins[room], gaps)

    def _costs(self) -> list[float]:
        """Cycles are whole, so preferences that add up to less than one only settle ties."""
        puzzle, costs = self._puzzle, [0.0] * self._width
        for (index, room), column in self._in.items():
            moved = room != puzzle.pieces[index].rooms[0]
            costs[column] = puzzle.wait_cycles(index, room) + moved * 0.5 / len(puzzle.pieces)
        return costs

    def best(self, overfill: bool = False) -> Choice | None:
        """The fastest that fits, or with `overfill` the one with the least excess."""
        import highspy  # only those who place pay for loading it

        puzzle, width = self._puzzle, self._width
        costs = np.array(self._costs())
        low, high = np.zeros(width), np.full(width, np.inf)
        high[: len(self._in)] = 1
        if overfill:
            costs[:] = 0
            costs[self._excesses] = 1
        else:
            high[self._excesses], low[self._gaps] = 0, self._margins
        is_small = sum(len(piece.rooms) > 1 for piece in puzzle.pieces) <= EXACT_PIECES
        options: dict[str, bool | int | float] = {
            "output_flag": False,
            "mip_rel_gap": 0.0 if is_small else GAP,
            "mip_abs_gap": 1e-3,
            "mip_feasibility_tolerance": 1e-8,  # a millionth of a large table is a byte
            "mip_max_nodes": _MOST_NODES * (100 if is_small else 1),
        }
        solver = highspy.Highs()
        for name, value in options.items():
            solver.setOptionValue(name, value)
        solver.addVars(width, low, high)
        solver.changeColsCost(width, np.arange(width, dtype=np.int32), costs)
        solver.changeObjectiveOffset(0 if overfill else puzzle.base_cycles)
        for column in self._in.values():
            solver.changeColIntegrality(column, highspy.HighsVarType.kInteger)
        once = [{self._in[i, room]: 1 for room in p.rooms} for i, p in enumerate(puzzle.pieces)]
        bounded = [(row, -np.inf, limit) for row, limit in self._rows]
        for row, least, most in [*bounded, *((row, 1, 1) for row in once)]:
            columns, factors = np.array(list(row), np.int32), np.array(list(row.values()), float)
            solver.addRow(least, most, len(row), columns, factors)
        solver.run()
        if solver.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return None
        values = solver.getSolution().col_value
        return tuple(
            max(piece.rooms, key=lambda room: values[self._in[index, room]])
            for index, piece in enumerate(puzzle.pieces)
        )
