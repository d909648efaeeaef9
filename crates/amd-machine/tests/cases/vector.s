// Vector arithmetic, in each of its encodings.

/// integers: all
s_mov_b32 s12, 0x04050003
s_mov_b32 s13, 0xaabbccdd
settle
v_mad_i32_i24 v2, v0, -3, 1
v_med3_i32 v3, v2, -6, 0
v_bfe_i32 v4, v0, 0, 2
v_mul_hi_u32 v5, v0, -1
v_mov_b32 v6, s13
v_perm_b32 v7, v0, v6, s12
v_alignbit_b32 v8, v0, v6, 8
v_mbcnt_lo_u32_b32 v9, 10, 0
// v2 = 1 -2 -5 -8
// v3 = 0 -2 -5 -6
// v4 = 0 1 -2 -1 0
// v5 = 0 0 1 2
// v7[1] = 0x0100ddaa
// v8[1] = 0x01aabbcc
// v9 = 0 0 1 1 2 2

/// shifts of 64 bits: all
v_mov_b32 v2, 0x80000003
v_mov_b32 v3, 1
v_lshlrev_b32 v4, 4, v0
v_lshlrev_b64 v[6:7], v4, v[2:3]
v_lshlrev_b64 v[8:9], 2, v[2:3]
// v8 = 12
// v9 = 6
// v6 = 0x80000003 0x30000 0 0 0x80000003
// v7 = 1 0x18000 0x80000003 0x30000 1

/// a sum of 64 bits with a shift: gfx942 gfx950
v_mov_b32 v2, 0xc0000000
v_mov_b32 v3, 0
v_lshl_add_u64 v[4:5], v[2:3], v0, v[2:3]
v_lshl_add_u64 v[6:7], v[2:3], 0, v[2:3]
v_lshl_add_u64 v[8:9], v[2:3], 2, -1
// v7 = 1
// v9 = 2
// v4 = 0x80000000 0x40000000 0xc0000000
// v5 = 1 2 3

/// carries, in a wave of 64: gfx9
v_add_co_u32 v2, vcc, -2, v0
v_addc_co_u32 v3, vcc, 0, v1, vcc
v_sub_co_u32 v4, vcc, 1, v0
v_subb_co_u32 v5, s[12:13], 8, v1, vcc
v_mad_u64_u32 v[6:7], s[14:15], v0, -1, 1
// v2 = -2 -1 0 1
// v3 = 0 4 9 13
// v5 = 8 4 -1 -5
// s12 = 0xfffffffc
// s13 = -1
// v6 = 1 0 -1
// v7 = 0 1 1

/// carries, in a wave of 32: gfx1030 gfx1100 gfx1201
s_mov_b32 s13, 5
v_add_co_u32 v2, vcc_lo, -2, v0
v_add_co_ci_u32 v3, s12, -9, v1, vcc_lo
v_add_nc_u32 v4, -2, v0 clamp
// v3 = -9 -5 0 4
// s12 = 0xfffffffc
// s13 = 5
// v4 = -2 -1 -1

/// only active lanes change, and a comparison clears the others: gfx9 gfx1100-wave64
v_mov_b32 v2, 9
lanes 6, 1
v_mov_b32 v2, v0
v_cmp_ne_u32 s[12:13], 2, v0
// v2 = 9 1 2 9
// v2[31] = 9 32 9
// s12 = 2
// s13 = 1

/// a scalar source follows its register: all
s_mov_b32 s12, 1
v_mov_b32 v2, 0
1: settle
v_add3_u32 v2, s12, v2, s12
s_lshl_b32 s12, s12, 4
s_cbranch_scc1 1b
// v2[31] = 0x22222222

/// floats with modifiers: all
v_cvt_f32_u32 v2, v0
v_fma_f32 v3, -v2, 0.5, 1.0
v_add_f32 v4, |v3|, -|v3|
v_add_f32 v5, v3, v3 clamp
v_cvt_f64_f32 v[6:7], v3
v_mul_f64 v[6:7], -v[6:7], 4.0
v_cvt_i32_f64 v8, v[6:7]
v_rcp_f32 v9, v2
v_max_f32 v10, 0x7fc00000, v2
// v3 = 1.0 0.5 0.0 -0.5
// v4 = 0.0 0.0 0.0 0.0
// v5 = 1.0 1.0 0.0 0.0
// v8 = -4 -2 0 2
// v9 = inf 1.0 0.5
// v10 = 0.0 1.0

/// packed halves: all
v_mov_b32 v2, 0x40003c00
v_mov_b32 v3, 0x44004200
v_pk_fma_f16 v4, v2, v3, v2
v_pk_add_f16 v5, v2, v3 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[0,1]
v_pk_sub_u16 v6, v2, v3 clamp
v_pk_add_u16 v2, v2, v2 op_sel:[1,1] op_sel_hi:[0,0]
v_fma_mix_f32 v7, v3, v3, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]
// v4 = 0x49004400
// v5 = 0xc0004500
// v6 = 0
// v2 = 0x78008000
// v7 = 13.0

/// packed words: gfx9
v_mov_b32 v2, 1.0
v_mov_b32 v3, 4.0
v_pk_add_f32 v[4:5], v[2:3], v[2:3] op_sel_hi:[1,0] neg_hi:[0,1]
v_pk_mul_f32 v[2:3], v[2:3], v[4:5] op_sel:[1,0] op_sel_hi:[0,1]
// v4 = 2.0
// v5 = 3.0
// v2 = 8.0
// v3 = 3.0

/// dot products: gfx90a rdna
v_mov_b32 v2, 0x40003c00
v_mov_b32 v3, 0x44004200
v_dot2_f32_f16 v4, v2, v3, 0.5
v_dot2_f32_f16 v5, v2, v3, 0.5 op_sel:[1,0,0] op_sel_hi:[1,1,1] neg_hi:[1,0,0]
v_mov_b32 v6, 0xff030201
v_dot4_u32_u8 v7, v6, v6, 1
// v4 = 11.5
// v5 = -1.5
// v7 = 65040

/// four masked sums of differences: all
v_mov_b32 v2, 0x04030201
v_mov_b32 v3, 0x08070605
v_mov_b32 v4, 0x00000101
.irp n, 8, 9, 10, 11
v_mov_b32 v\n, \n
.endr
v_mqsad_u32_u8 v[12:15], v[2:3], v4, v[8:11]
// v12 = 9
// v13 = 12
// v14 = 15
// v15 = 18

/// both halves of a pair read before either writes: gfx1100 gfx1201
v_mov_b32 v2, 2.0
v_mov_b32 v3, 4.0
v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v2
v_dual_mul_f32 v4, v2, v3 :: v_dual_add_nc_u32 v5, 7, v0
// v2 = 4.0
// v3 = 2.0
// v4 = 8.0
// v5 = 7 8

/// halves of registers: gfx1100 gfx1201 gfx1201-wave64
v_mov_b32 v2, 0x40003c00
v_add_f16 v2.h, v2.l, v2.h
v_mov_b32 v3, -1
v_mov_b16 v3.l, v2.h
// v2 = 0x42003c00
// v3 = 0xffff4200

/// SDWA: gfx9 gfx1030
v_mov_b32 v2, 0x11f23344
v_mov_b32 v3, -1
v_mov_b32_sdwa v4, sext(v2) src0_sel:BYTE_2
v_or_b32_sdwa v3, v2, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1
v_mov_b32_sdwa v5, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2
// v4 = -14
// v3 = 0xfffff2ff 0xfffff3ff
// v5 = 0xfffff200

/// floats of 8 bits: gfx950 gfx1201
v_mov_b32 v2, 0
v_cvt_pk_fp8_f32 v2, 1.0, -2.0
settle
v_cvt_pk_f32_fp8 v[4:5], v2
// v2 = 0xc038
// v5 = -2.0

/// those of gfx942 have another bias: gfx942
v_mov_b32 v2, 0
v_cvt_pk_fp8_f32 v2, 1.0, -2.0
// v2 = 0xc840

/// a conversion with a scale: gfx950
v_mov_b32 v2, 0x72
v_cvt_scalef32_pk_f32_fp4 v[4:5], v2, 4.0
// v4 = 4.0
// v5 = 24.0

/// registers by index: rdna
v_mov_b32 v12, v1
s_mov_b32 m0, 2
v_movrels_b32 v2, v10
// v2 = 0 4

/// the mode of indexing: gfx9
v_mov_b32 v12, v1
s_set_gpr_idx_on 2, gpr_idx(SRC0)
settle
v_mov_b32 v2, v10
s_set_gpr_idx_off
// v2 = 0 4

/// the descriptor says how to round and flush: all
// descriptor float_round_mode_32 1
// descriptor float_denorm_mode_32 0
v_mov_b32 v2, 0x30000000
v_add_f32 v3, 1.0, v2
v_mul_f32 v4, 1.0, v1
// v3 = 0x3f800001
// v4 = 0 0

/// the mode changes: all
v_mov_b32 v2, 0x30000000
v_mul_f32 v4, 1.0, v1
s_setreg_imm32_b32 hwreg(1, 0, 2), 3
settle
v_sub_f32 v3, 1.0, v2
s_getreg_b32 s12, hwreg(1, 0, 8)
// v4 = 0 4
// v3 = 0x3f7fffff
// s12 = 0xf3

/// two additions make a wide one: gfx1030 gfx1100 gfx1201
v_mov_b32 v3, 7
v_add_co_u32 v2, vcc_lo, -2, v0
v_add_co_ci_u32 v3, null, 1, v3, vcc_lo
// v2 = -2 -1 0 1
// v3 = 8 8 9 9

/// and a carry that is read again is still there: gfx1030 gfx1100 gfx1201
v_add_co_u32 v2, vcc_lo, -2, v0
v_add_co_ci_u32 v3, null, 1, 7, vcc_lo
s_branch later
v_cmp_eq_u32 vcc_lo, 0, v0
later:
v_cndmask_b32 v4, 5, 6, vcc_lo
// v3 = 8 8 9 9
// v4 = 5 5 6 6

/// as is one that a conditional move leaves alone: gfx1030 gfx1100 gfx1201
v_add_co_u32 v2, s12, -2, v0
settle
s_cmp_eq_u32 0, 1
s_cmov_b32 s12, 0
// s12 = 0xfffffffc

/// the second addition may read the first's result: gfx1030 gfx1100 gfx1201
v_add_co_u32 v2, vcc_lo, -2, v0
v_add_co_ci_u32 v3, null, 0, v2, vcc_lo
// v3 = -2 -1 1 2

/// or be reached without the first: gfx1030 gfx1100 gfx1201
s_mov_b32 vcc_lo, 2
v_mov_b32 v2, 3
s_cmp_eq_u32 0, 0
s_cbranch_scc1 second
v_add_co_u32 v2, vcc_lo, -2, v0
second:
v_add_co_ci_u32 v3, null, 1, 7, vcc_lo
// v2 = 3 3
// v3 = 8 9 8

/// a comparison may replace the scalar that it reads: gfx9
s_mov_b32 s12, 40
v_cmp_gt_u32 s[12:13], s12, v0
// s13 = 0xff

/// an inline constant is only the low one of two halves: gfx950
v_mov_b32 v2, 0
v_cvt_scalef32_pk_fp8_f16 v2, -2.0, 1.0
// v2 = 0xc0
