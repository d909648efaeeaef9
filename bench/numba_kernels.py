"""Numba kernels of many kinds, each checked against NumPy.

Run it under `warpsmith exec`. Given a folder, it also writes there the largest program that each check hands to
libNVVM.
"""

# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator, misc"

import cmath
import math
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numba import cuda, float32, int32
from numba.cuda.cudadrv.nvvm import CompilationUnit
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_normal_float32

# A kernel's arrays have Numba's types, which no checker knows.
Array = Any
TILE = 8
RANDOM = np.random.default_rng(1)


def saxpy() -> None:
    @cuda.jit
    def kernel(a: float, x: Array, y: Array) -> None:
        for i in range(cuda.grid(1), y.size, cuda.gridsize(1)):
            y[i] += a * x[i]

    x, y = RANDOM.random((2, 1000), np.float32)
    wanted = y + 2 * x
    kernel[4, 64](np.float32(2), x, y)
    np.testing.assert_allclose(y, wanted, rtol=1e-6)


def matmul() -> None:
    @cuda.jit
    def kernel(a: Array, b: Array, c: Array) -> None:
        tiles = cuda.shared.array((2, TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, float32(0)
        for start in range(0, a.shape[1], TILE):
            tiles[0, y, x] = a[row, start + x]
            tiles[1, y, x] = b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += tiles[0, y, k] * tiles[1, k, x]
            cuda.syncthreads()
        c[row, column] = total

    a, b, c = RANDOM.integers(-9, 9, (3, 16, 16)).astype(np.float32)
    kernel[(2, 2), (TILE, TILE)](a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def atomics() -> None:
    @cuda.jit
    def kernel(values: Array, counts: Array, largest: Array) -> None:
        value = values[cuda.grid(1)]
        cuda.atomic.add(counts, int(value * counts.size), 1)
        cuda.atomic.max(largest, 0, value)

    values, counts, largest = RANDOM.random(512), np.zeros(8, np.int32), np.zeros(1)
    kernel[4, 128](values, counts, largest)
    np.testing.assert_array_equal(counts, np.bincount((values * 8).astype(int)))
    assert largest[0] == values.max()


def warp_sum() -> None:
    @cuda.jit(device=True)
    def across_warp(value: int) -> int:
        for distance in (16, 8, 4, 2, 1):
            value += cuda.shfl_xor_sync(0xFFFFFFFF, value, distance)
        return value

    @cuda.jit(lineinfo=True)
    def kernel(data: Array) -> None:
        mine = data[cuda.laneid]
        data[cuda.laneid] = across_warp(mine) + cuda.popc(cuda.ballot_sync(0xFFFFFFFF, mine < 5))

    data = np.arange(32)
    kernel[1, 32](data)
    assert (data == 496 + 5).all()


def local_sort() -> None:
    @cuda.jit
    def kernel(rows: Array) -> None:
        row, mine = rows[cuda.grid(1)], cuda.local.array(TILE, int32)
        for i in range(TILE):
            place = i
            while place > 0 and mine[place - 1] > row[i]:
                mine[place] = mine[place - 1]
                place -= 1
            mine[place] = row[i]
        for i in range(TILE):
            row[i] = mine[i]

    rows = RANDOM.integers(0, 99, (32, TILE), np.int32)
    wanted = np.sort(rows)
    kernel[1, 32](rows)
    np.testing.assert_array_equal(rows, wanted)


def fast_maths() -> None:
    @cuda.jit(fastmath=True)
    def kernel(x: Array) -> None:
        i = cuda.grid(1)
        x[i] = math.exp(-x[i]) * math.sin(x[i]) / math.sqrt(x[i] + float32(1))

    x = RANDOM.random(64, np.float32)
    wanted = np.exp(-x) * np.sin(x) / np.sqrt(x + 1)
    kernel[1, 64](x)
    np.testing.assert_allclose(x, wanted, atol=1e-5)


def complex_maths() -> None:
    @cuda.jit
    def kernel(z: Array) -> None:
        i = cuda.grid(1)
        z[i] = cmath.exp(z[i]) / (z[i] + 1j)

    z = RANDOM.random(64) + 1j * RANDOM.random(64)
    wanted = np.exp(z) / (z + 1j)
    kernel[1, 64](z)
    np.testing.assert_allclose(z, wanted, rtol=1e-13)


def exceptions() -> None:
    @cuda.jit(debug=True, opt=False)
    def kernel(x: Array) -> None:
        x[0] = 1 / x[1]

    with np.testing.assert_raises(ZeroDivisionError):
        kernel[1, 1](np.zeros(2))


def printing() -> None:
    @cuda.jit
    def kernel(x: Array) -> None:
        print("thread", cuda.grid(1), "has", x[0])

    kernel[1, 1](np.full(1, 1.5))


def random_numbers() -> None:
    @cuda.jit
    def kernel(states: Array, out: Array) -> None:
        for i in range(out.shape[1]):
            out[cuda.grid(1), i] = xoroshiro128p_normal_float32(states, cuda.grid(1))

    out = np.zeros((32, 200), np.float32)
    kernel[1, 32](create_xoroshiro128p_states(32, seed=1), out)
    np.testing.assert_allclose([out.mean(), out.std()], [0, 1], atol=0.05)


def grid_sync() -> None:
    @cuda.jit
    def kernel(rows: Array) -> None:
        grid, column = cuda.cg.this_grid(), cuda.grid(1)
        for row in range(1, rows.shape[0]):
            rows[row, column] = rows[row - 1, -1 - column] + 1
            grid.sync()

    rows = np.tile(np.arange(256), (4, 1))
    kernel[4, 64](rows)
    np.testing.assert_array_equal(rows[3], np.arange(256)[::-1] + 3)


def reduction() -> None:
    assert cuda.reduce(lambda a, b: a + b)(np.arange(100.0)) == 4950


def keep_programs(programs: list[tuple[list[bytes], bytes]]) -> None:
    """Has Numba append the modules and the options of each program that it compiles."""
    add_module = CompilationUnit.add_module

    def add_and_keep(unit: Any, text: bytes) -> None:
        if not hasattr(unit, "kept"):
            unit.kept = []
            # With that option NVIDIA's library would stop short of PTX.
            programs.append((unit.kept, b" ".join(it for it in unit.options if it != b"-gen-lto")))
        unit.kept.append(text)
        add_module(unit, text)

    CompilationUnit.add_module = add_and_keep


def save(folder: Path, modules: list[bytes], options: bytes) -> None:
    folder.mkdir()
    (folder / "options").write_bytes(options)
    for number, text in enumerate(modules):
        (folder / f"{number:03}.ll").write_bytes(text)


def main() -> None:
    warnings.simplefilter("ignore")  # Numba finds these launches too small to be fast.
    programs: list[tuple[list[bytes], bytes]] = []
    keep_programs(programs)
    plain = saxpy, matmul, atomics, warp_sum, local_sort, fast_maths, complex_maths
    for check in (*plain, exceptions, printing, random_numbers, grid_sync, reduction):
        programs.clear()
        check()
        if len(sys.argv) > 1:
            save(Path(sys.argv[1], check.__name__), *max(programs, key=lambda program: sum(map(len, program[0]))))


if __name__ == "__main__":
    main()
