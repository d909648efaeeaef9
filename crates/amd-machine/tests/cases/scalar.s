// Scalar arithmetic, branches and calls.

/// carries pass through scc: all
s_add_u32 s12, -1, 2
s_addc_u32 s13, 5, 0
s_sub_u32 s14, 1, 2
s_subb_u32 s15, 5, 0
s_add_i32 s16, 0x7fffffff, 1
s_cselect_b32 s17, 7, 8
// s12 = 1
// s13 = 6
// s14 = -1
// s15 = 4
// s17 = 7

/// bits and fields: all
s_mov_b32 s20, 0x00f0a500
s_bfe_u32 s12, s20, 0x80008
s_bfe_i32 s13, s20, 0x80008
s_ff1_i32_b32 s14, s20
s_flbit_i32_b32 s15, s20
s_bcnt1_i32_b32 s16, s20
s_brev_b32 s17, s20
s_lshl_b64 s[18:19], -1, 36
s_pack_hh_b32_b16 s21, s20, -1
s_mul_hi_i32 s22, -2, 3
s_movk_i32 s23, 0x8000
s_addk_i32 s23, 0xffff
// s12 = 0xa5
// s13 = -91
// s14 = 8
// s15 = 8
// s16 = 8
// s17 = 0x00a50f00
// s18 = 0
// s19 = 0xfffffff0
// s21 = 0xffff00f0
// s22 = -1
// s23 = -32769

/// a loop: all
s_mov_b32 s12, 0
s_mov_b32 s13, 10
1: s_add_i32 s12, s12, s13
s_sub_i32 s13, s13, 1
s_cmp_gt_i32 s13, 0
s_cbranch_scc1 1b
// s12 = 55

/// both sides of a divergent branch: gfx9 gfx1030-wave64 gfx1201-wave64
v_cmp_gt_u32 vcc, 33, v0
s_and_saveexec_b64 s[12:13], vcc
v_mov_b32 v2, 1
s_xor_b64 exec, exec, s[12:13]
v_mov_b32 v2, 2
// v2[31] = 1 1 2 2
// s13 = -1

/// vccz and execz are sources: gfx9 gfx1030 gfx1030-wave64
s_mov_b64 vcc, 0
settle
s_mov_b32 s12, src_vccz
v_mov_b32 v2, src_execz
lanes 0
s_mov_b32 s13, src_execz
// s12 = 1
// v2 = 0
// s13 = 1

/// a call and a jump through a register: all
s_mov_b32 s12, 1
s_call_b64 s[30:31], 1f
s_getpc_b64 s[14:15]
0: s_add_u32 s14, s14, 1f - 0b
s_addc_u32 s15, s15, 0
s_swappc_b64 s[30:31], s[14:15]
s_branch 2f
1: s_mul_i32 s12, s12, 3
s_setpc_b64 s[30:31]
2:
// s12 = 9

/// registers by index: all
s_mov_b32 s22, 77
s_mov_b32 m0, 2
settle
s_movrels_b32 s12, s20
s_movreld_b32 s30, s12
// s32 = 77

/// floats: gfx1201
s_mov_b32 s13, 1.5
s_fmac_f32 s13, 2.0, 4.0
s_cvt_i32_f32 s14, s13
s_cmp_lt_f32 s13, 10.0
s_cselect_b32 s15, 1, 0
// s13 = 9.5
// s14 = 9
// s15 = 1

/// the clock goes forward: gfx9 gfx1030
s_memtime s[12:13]
settle
1: s_memtime s[14:15]
settle
s_cmp_eq_u64 s[12:13], s[14:15]
s_cbranch_scc1 1b
s_sub_u32 s12, s12, s14
s_subb_u32 s13, s13, s15
s_cselect_b32 s16, 1, 0
// s16 = 1
