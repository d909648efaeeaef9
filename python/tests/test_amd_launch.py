"""Launching AMD code objects."""

import numpy as np
import pytest

import warpsmith

KERNEL = """
.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
.p2align 8
keep:
  s_load_b128 s[4:7], s[0:1], 0
  s_waitcnt lgkmcnt({count})
  v_dual_mov_b32 v2, s6 :: v_dual_mov_b32 v3, s7
  global_store_b64 v0, v[2:3], s[4:5]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel keep
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: keep
    .symbol: keep.kd
    .sgpr_count: 8
    .vgpr_count: 4
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .max_flat_workgroup_size: 1
    .args:
      - { .size: 8, .offset: 0, .value_kind: global_buffer }
      - { .size: 4, .offset: 8, .value_kind: by_value, .type_name: float }
      - { .size: 4, .offset: 12, .value_kind: by_value }
.end_amdgpu_metadata
"""


def kept(typed: object, untyped: object, count: str = "0") -> object:
    out = np.ones(2, np.float32)
    warpsmith.load(warpsmith.assemble(KERNEL.replace("{count}", count)))["keep"][1, 1](out, typed, untyped)
    return out.tolist()


def test_a_number_takes_the_type_that_the_metadata_gives() -> None:
    assert kept(3, np.float32(4)) == [3, 4]
    assert kept(0.5, 0) == [0.5, 0]


@pytest.mark.parametrize("value", [2, 2.0, -0.0, True])
def test_a_bare_number_is_refused_where_it_gives_none(value: float) -> None:
    with pytest.raises(warpsmith.Error, match="arg2 .* numpy.int32, numpy.float32"):
        kept(1, value)


def test_a_missing_wait_is_an_error() -> None:
    with pytest.raises(warpsmith.Error, match="reads s6 before the wait"):
        kept(1, 0, count="1")
