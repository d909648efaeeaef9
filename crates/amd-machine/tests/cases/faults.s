// What the hardware would let pass, and a plain run does not.

/// a use before the wait: all
global_load_dword v2, v1, s[4:5]
v_mov_b32 v3, v2
// fault reads v2 before the wait
// fault v_mov_b32_e32 v3, v2
// fault v2, v1, s[4:5]

/// a write before the wait: all
ds_read_b64 v[2:3], v1
v_mov_b32 v3, 0
// fault overwrites v3 before the wait

/// a count covers the earlier loads: gfx9 gfx1030 gfx1100
global_load_dword v2, v1, s[4:5]
global_load_dword v3, v1, s[4:5]
s_waitcnt vmcnt(1)
v_mov_b32 v4, v2
// v4 = 0 1

/// and not the later ones: gfx9 gfx1030 gfx1100
global_load_dword v2, v1, s[4:5]
global_load_dword v3, v1, s[4:5]
s_waitcnt vmcnt(1) lgkmcnt(0)
v_mov_b32 v4, v3
// fault reads v3 before the wait

/// each counter is for its own kind: gfx1201
ds_read_b32 v2, v1
s_wait_loadcnt 0
s_wait_kmcnt 0
v_mov_b32 v4, v2
// fault reads v2 before the wait

/// scalar loads end in any order: gfx9 gfx1030 gfx1100
s_load_dword s12, s[4:5], 0
s_load_dword s13, s[4:5], 0
s_waitcnt lgkmcnt(1)
s_mov_b32 s14, s12
// fault reads s12
// fault only a wait with a count of 0

/// a flat load needs both counters: gfx9
v_mov_b32 v2, s4
v_mov_b32 v3, s5
flat_load_dword v4, v[2:3]
s_waitcnt vmcnt(0)
v_mov_b32 v5, v4
// fault both counters

/// a load from the last round of a loop: all
s_mov_b32 s12, 2
v_mov_b32 v2, 0
1: v_mov_b32 v3, v2
global_load_dword v2, v1, s[4:5]
s_sub_u32 s12, s12, 1
s_cbranch_scc0 1b
// fault reads v2 before the wait

/// LDS before the load to it: gfx942
s_mov_b32 m0, 0
settle
global_load_lds_dword v1, s[4:5]
ds_read_b32 v2, v1
// fault before the wait for the load into it

/// a missing wait state before DPP: gfx9
v_mov_b32 v2, v0
s_nop 0
v_mov_b32_dpp v3, v2 row_shr:1 row_mask:0xf bank_mask:0xf
// fault too soon
// fault 1 more wait state

/// the result of an MFMA: gfx9
v_mfma_f32_16x16x4f32 v[4:7], v0, v0, 0
v_mov_b32 v2, v4
// fault result of an MFMA

/// a transcendental result: gfx942 gfx1100
v_rcp_f32 v2, 2.0
v_add_f32 v3, v2, v2
// fault too soon

/// only the way that is taken counts: gfx942
s_cmp_eq_u32 s2, 0
v_mov_b32 v2, v0
s_cbranch_scc0 1f
s_nop 1
1: v_mov_b32_dpp v3, v2 row_shl:1 row_mask:0xf bank_mask:0xf
// v3 = 1 2

/// a vector register that is not declared: all
v_mov_b32 v200, 0
// fault uses v200, but the descriptor's registers end at

/// a scalar one: gfx9
s_mov_b32 s101, 0
// fault uses s101

/// one by index: rdna
s_movk_i32 m0, 200
v_movrels_b32 v2, v0
// fault uses vector register 200 through m0

/// beyond LDS: all
ds_write_b32 v1, v0 offset:1000
// fault thread (6,0,0) of block (0,0,0) writes 4 bytes at offset 1024 of LDS

/// beyond scratch memory: gfx942 gfx1100 gfx1201
// descriptor enable_private_segment 1
// descriptor private_segment_fixed_size 16
scratch_store_dword v1, v0, off
// fault thread (4,0,0) of block (0,0,0) writes 4 bytes at offset 16 of the work-item's scratch memory

/// scratch memory that was never set up: gfx90a gfx1030
scratch_store_dword v1, v0, off
// fault before flat_scratch is set

/// beyond a buffer: all
v_lshlrev_b32 v2, 8, v0
global_load_dword v2, v2, s[4:5]
// fault thread (16,0,0) of block (0,0,0) reads 4 bytes at offset 4096 of counting

/// a misaligned atomic: all
global_atomic_add v1, v0, s[6:7] offset:2
// fault misaligned

/// a trap: all
s_trap 2
// fault traps

/// what the machine lacks is refused before the launch: gfx90a gfx1030
s_cmp_eq_u32 s2, 0
s_cbranch_scc1 1f
ds_gws_barrier v0 gds
1:
// fault cannot run this `ds_gws_barrier`

/// a change of the IEEE mode: gfx9 gfx1100
s_setreg_imm32_b32 hwreg(1, 9, 1), 0
// fault changes the IEEE mode

/// a flag that nobody sets: gfx90a gfx1100
// launch 2 64
v_mov_b32 v2, 0
1: global_load_dword v3, v2, s[6:7] glc
settle
v_readfirstlane_b32 s12, v3
s_cmp_eq_u32 s12, 0
s_cbranch_scc1 1b
// fault deadlock

/// a wait for a barrier without its signal: gfx1201
s_barrier_wait -1
// fault has not signalled
