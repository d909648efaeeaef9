"""Triton's kernels on torch's CPU tensors. Run it with `pytest --warpsmith-sanitize`, for any `--warpsmith-arch`."""

# Triton's kernels have no types that a checker could use.
# mypy: ignore-errors

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

CONFIGS = [
    # No GPU has the shared memory for the first.
    triton.Config({"M": 128, "N": 128, "K": 256}, num_stages=4, num_warps=8),
    triton.Config({"M": 64, "N": 64, "K": 32}, num_stages=3),
    triton.Config({"M": 32, "N": 32, "K": 32}, num_stages=2, num_warps=2),
]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@triton.autotune(CONFIGS[1:], key=["m", "n", "k"])
@triton.jit
def product(a, b, c, m, n, k, a_row, a_column, b_row, b_column, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    sums = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        inner = start + tl.arange(0, K)
        left = tl.load(a + rows * a_row + inner[None, :] * a_column, (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * b_row + columns * b_column, (inner[:, None] < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_an_autotuned_product_with_a_transposed_operand(dtype):
    a = torch.randint(-4, 5, (80, 96)).to(dtype)
    b = torch.randint(-4, 5, (112, 96)).to(dtype).T
    c = torch.empty(80, 112)
    product[lambda it: (triton.cdiv(80, it["M"]), triton.cdiv(112, it["N"]))](
        a, b, c, 80, 112, 96, *a.stride(), *b.stride()
    )
    assert torch.equal(c, a.float() @ b.float())
    assert product.best_config is CONFIGS[1]


def test_autotuning_passes_over_what_does_not_fit():
    tuned = triton.autotune(CONFIGS[::2], key=[])(product.fn)
    a, c = torch.ones(32, 32, dtype=torch.half), torch.empty(32, 32)
    tuned[1, 1](a, a, c, 32, 32, 32, *a.stride(), *a.stride())
    assert tuned.best_config is CONFIGS[2] and (c == 32).all()


@triton.jit
def softmax(x, y, stride, n, N: tl.constexpr):
    at = tl.arange(0, N)
    row = tl.load(x + tl.program_id(0) * stride + at, at < n, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + tl.program_id(0) * n + at, powers / tl.sum(powers), at < n)


def test_softmax_of_a_slice():
    x, y = torch.randn(9, 900)[2:, 7:788], torch.empty(7, 781)
    softmax[(7,)](x, y, x.stride(0), 781, 1024)
    torch.testing.assert_close(y, x.softmax(1))


@triton.jit
def normalise(x, y, weight, N: tl.constexpr):
    at = tl.arange(0, N)
    row = tl.load(x + tl.program_id(0) * N + at).to(tl.float32)
    centred = row - tl.sum(row) / N
    scaled = centred / tl.sqrt(tl.sum(centred * centred) / N + 1e-5)
    tl.store(y + tl.program_id(0) * N + at, scaled * tl.load(weight + at))


def test_layer_norm_in_place_in_bf16():
    x, weight = torch.randn(5, 512).bfloat16(), torch.nn.Parameter(torch.rand(512).bfloat16())
    wanted = torch.nn.functional.layer_norm(x.float(), [512], weight.float()).bfloat16()
    normalise[(5,)](x, x, weight, 512)
    torch.testing.assert_close(x, wanted)


@triton.jit
def attend(q, k, v, out, n, scale, M: tl.constexpr, D: tl.constexpr):
    first = tl.program_id(0) * M
    rows = first + tl.arange(0, M)
    queries = q.load([first, 0])
    highest = tl.full((M,), -float("inf"), tl.float32)
    total = tl.zeros((M,), tl.float32)
    sums = tl.zeros((M, D), tl.float32)
    values = tl.make_tensor_descriptor(v, [n, D], [D, 1], [M, D])
    for start in range(0, first + M, M):
        scores = tl.dot(queries, k.load([start, 0]).T) * scale
        scores = tl.where(rows[:, None] >= start + tl.arange(0, M)[None, :], scores, -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights = tl.exp(scores - higher[:, None])
        shrink = tl.exp(highest - higher)
        total = total * shrink + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), values.load([start, 0]), sums * shrink[:, None])
        highest = higher
    out.store([first, 0], (sums / total[:, None]).to(tl.float16))


def test_causal_attention_through_tensor_descriptors():
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))
    q, k, v, out = torch.randn(4, 192, 64).half()
    described = [TensorDescriptor.from_tensor(tensor, [64, 64]) for tensor in (q, k, out)]
    attend[(3,)](*described[:2], v, described[2], 192, 0.125, 64, 64)
    wanted = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    torch.testing.assert_close(out.float(), wanted, atol=3e-3, rtol=3e-3)


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4)], key=[], reset_to_zero=["counts", "total"])
@triton.jit
def count(x, counts, total, lock, N: tl.constexpr):
    values = tl.load(x + tl.program_id(0) * N + tl.arange(0, N))
    tl.atomic_add(counts + values, 1)
    own = tl.sum(values)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    at = tl.arange(0, N)
    tl.store(total + at, tl.load(total + at) + own)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_atomics_and_a_lock():
    x = torch.randint(0, 10, (1024,), dtype=torch.int32)
    counts, total, lock = (torch.zeros(size, dtype=torch.int32) for size in (10, 128, 1))
    count[(8,)](x, counts, total, lock, 128)
    assert counts.tolist() == x.bincount().tolist() and (total == x.sum()).all()


@triton.jit
def gather(table, extra, pair, N: tl.constexpr):
    at = tl.arange(0, N)
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    sums = tl.load(row + at) + tl.load(extra.to(tl.int64).to(tl.pointer_type(tl.float32)) + at) + tl.load(pair[0] + at)
    tl.store(pair[1] + tl.program_id(0) * N + at, sums)


def test_addresses_as_numbers_and_tensors_in_tuples():
    rows, extra, bits, out = [torch.rand(32) for _ in range(3)], torch.rand(32), torch.rand(32), torch.empty(3, 32)
    table = torch.tensor([row.data_ptr() for row in rows])
    gather[(3,)](table, extra.data_ptr(), (triton.reinterpret(bits.view(torch.int32), tl.float32), out), 32)
    assert torch.equal(out, torch.stack(rows) + extra + bits)


@triton.jit
def dropout(x, y, seed, N: tl.constexpr):
    at = tl.arange(0, N)
    kept = tl.where(tl.rand(seed, at) > 0.5, tl.extra.libdevice.asin(tl.load(x + at)), 0.0)
    tl.store(y + at, tl.cumsum(tl.sort(kept)))


def test_random_numbers_libdevice_sorting_and_scanning():
    x, y = torch.ones(256), torch.empty(256)
    dropout[(1,)](x, y, 123, 256)
    kept = int((y > 0).sum())
    assert 96 < kept < 160
    torch.testing.assert_close(y[-kept:], torch.arange(1, kept + 1) * torch.pi / 2)


def test_do_bench_gives_a_time():
    x, y = torch.randn(2, 8)
    assert triton.testing.do_bench(lambda: softmax[(1,)](x, y, 8, 8, 8), warmup=1, rep=1) > 0
