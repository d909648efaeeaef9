// What only a sanitized launch finds, and the code that avoids each.

; The first block stores, releases and sets a flag. The second waits for that, acquires and loads.
.macro hand_over release, acquire
  v_mov_b32 v2, 0
  v_mov_b32 v3, 1
  s_cmp_eq_u32 s2, 0
  s_cbranch_scc0 1f
  global_store_dword v1, v1, s[8:9]
  .if \release & 1
    buffer_wbl2 sc1
  .endif
  .if \release & 2
    s_waitcnt vmcnt(0)
  .endif
  global_store_dword v2, v3, s[6:7] sc1
  s_endpgm
  1: global_load_dword v3, v2, s[6:7] sc1
  settle
  v_readfirstlane_b32 s12, v3
  s_cmp_eq_u32 s12, 0
  s_cbranch_scc1 1b
  .if \acquire
    buffer_inv sc1
  .endif
  global_load_dword v4, v1, s[8:9]
.endm

/// waves exchange through LDS: all
// launch 2 128
ds_write_b32 v1, v0
settle
barrier
v_xor_b32 v2, 256, v1
ds_read_b32 v3, v2
// v3[63] = 127 0

/// without the barrier: all
// launch 1 128
ds_write_b32 v1, v0
settle
v_xor_b32 v2, 256, v1
ds_read_b32 v3, v2
// finds race

/// without the wait before the barrier: all
// launch 1 128
ds_write_b32 v1, v0
barrier
v_xor_b32 v2, 256, v1
ds_read_b32 v3, v2
// finds race

/// without the barrier before the next round: all
// launch 1 128
ds_write_b32 v1, v0
settle
barrier
v_xor_b32 v2, 256, v1
ds_read_b32 v3, v2
settle
ds_write_b32 v1, v1
// finds race

/// the lanes of a wave are in step: all
ds_write_b32 v1, v0
v_xor_b32 v2, 4, v1
ds_read_b32 v3, v2
ds_write_b32 v1, v1
ds_read_b32 v4, v2
// v3 = 1 0
// v4 = 4 0

/// but not within one instruction: all
v_mov_b32 v2, 0
ds_write_b32 v2, v0
// finds race

/// nor between the halves of one: gfx942 gfx1100-wave64
v_and_b32 v2, 127, v1
ds_write_b32 v2, v0
// finds race

/// blocks write the same words: all
// launch 2 64
v_mov_b32 v2, s2
global_store_dword v1, v2, s[6:7]
// finds race
// finds zeros

/// atomics do not race: all
// launch 2 128
global_atomic_add v1, v0, s[6:7]
// v0 = 0 1

/// waves with their own caches exchange through global memory: gfx1030 gfx1100
// launch 1 64
global_store_dword v1, v0, s[6:7]
settle
barrier
buffer_gl0_inv
v_xor_b32 v2, 128, v1
global_load_dword v3, v2, s[6:7]
// v3 = 32

/// without the invalidation: gfx1030 gfx1100 gfx1201
// launch 1 64
global_store_dword v1, v0, s[6:7]
settle
barrier
v_xor_b32 v2, 128, v1
global_load_dword v3, v2, s[6:7]
// finds cache

/// a release and an acquire: gfx942 gfx950
// launch 2 64
hand_over 3, 1
// v4 = 0 4

/// a release that does not write back: gfx942
// launch 2 64
hand_over 2, 1
// finds race

/// a release that does not wait: gfx942
// launch 2 64
hand_over 1, 1
// finds race

/// an acquire that does not invalidate: gfx942
// launch 2 64
hand_over 3, 0
// finds cache

/// an uninitialised address: all
global_load_dword v2, v1, s[8:9]
settle
v_lshlrev_b32 v2, 2, v2
global_load_dword v3, v2, s[4:5]
// finds uninitialised
// finds empty

/// a branch on uninitialised LDS: all
ds_read_b32 v2, v1
settle
v_readfirstlane_b32 s12, v2
s_cmp_eq_u32 s12, 0
s_cbranch_scc1 1f
1:
// finds uninitialised

/// uninitialised scratch memory: gfx942 gfx1100
// descriptor enable_private_segment 1
// descriptor private_segment_fixed_size 16
s_mov_b32 s12, 0
scratch_store_dword off, v1, s12
scratch_load_dword v2, off, s12 offset:4
settle
v_and_b32 v2, 4, v2
global_load_dword v3, v2, s[4:5]
// finds uninitialised

/// an uninitialised value that is overwritten: all
global_load_dword v2, v1, s[8:9]
settle
global_load_dword v2, v1, s[6:7]
settle
global_load_dword v3, v2, s[4:5] offset:4
// v3 = 1

/// lanes go round a barrier: all
lanes 1
barrier
lanes -1, -1
barrier
// finds goes round

/// a wave may return before a barrier: all
// launch 1 128
others_to 1f
barrier
s_branch 2f
1: s_endpgm
2:
// v0 = 0 1
