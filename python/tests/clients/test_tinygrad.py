"""tinygrad's CUDA back end, whose JIT replays its launches as a graph."""

# mypy: ignore-errors

import numpy as np
from tinygrad import Tensor, TinyJit


def test_a_step_is_replayed():
    step = TinyJit(lambda it: ((it + 1).contiguous() @ it).sum(1).realize())
    for turn in range(4):
        square = np.arange(256, dtype=np.float32).reshape(16, 16) % (turn + 3)
        assert (step(Tensor(square, device="CUDA").realize()).numpy() == ((square + 1) @ square).sum(1)).all()
