// Moves between lanes, and products of matrices.

/// DPP: all
v_mov_b32 v2, -1
v_mov_b32 v3, -1
v_mov_b32 v5, -1
settle
v_mov_b32_dpp v2, v0 row_shr:1 row_mask:0xf bank_mask:0xf
v_mov_b32_dpp v3, v0 row_shl:2 row_mask:0xf bank_mask:0xf bound_ctrl:1
v_xor_b32_dpp v4, v0, v1 quad_perm:[3,2,1,0] row_mask:0xf bank_mask:0xf
v_mov_b32_dpp v5, v0 row_mirror row_mask:0x2 bank_mask:0x1
// v2[15] = 14 -1 16
// v3[13] = 15 0 0 18
// v4 = 3 6 9 12
// v5[15] = -1 31 30 29 28 -1

/// DPP across rows: gfx9
v_mov_b32 v2, -1
settle
v_mov_b32_dpp v2, v0 row_bcast:15 row_mask:0xa bank_mask:0xf
v_mov_b32_dpp v3, v0 wave_ror:1 row_mask:0xf bank_mask:0xf
// v2[47] = -1 47
// v3 = 63 0

/// DPP8 and permlane: rdna
s_mov_b32 s12, 0x01234567
s_mov_b32 s13, 0
settle
v_mov_b32_dpp v2, v0 dpp8:[7,0,1,1,1,1,1,1]
v_permlanex16_b32 v3, v0, s12, s13
// v2[8] = 15 8 9
// v3[6] = 17 16 16
// v3[16] = 7 6

/// swapping rows: gfx950
v_mov_b32 v2, v0
v_mov_b32 v3, v1
settle
v_permlane32_swap_b32 v2, v3
// v2[31] = 31 0 4
// v3[31] = 63 128

/// one lane: all
v_mov_b32 v2, 0
v_readlane_b32 s12, v1, 5
settle
v_writelane_b32 v2, s12, 2
lanes 8
v_readfirstlane_b32 s13, v0
// v2 = 0 0 20 0
// s13 = 3

/// through LDS: all
v_xor_b32 v2, 4, v1
ds_bpermute_b32 v3, v2, v0 offset:8
ds_permute_b32 v4, v1, v0 offset:4
ds_swizzle_b32 v5, v0 offset:swizzle(SWAP, 2)
v_mov_b32 v6, 9
lanes 5
ds_bpermute_b32 v6, v1, v1 offset:8
// v3 = 3 2 5 4
// v4[1] = 0 1
// v5 = 2 3 0 1
// v6 = 8 9 0 9

/// a permutation stays within 32 lanes: gfx1030-wave64 gfx1100-wave64
ds_bpermute_b32 v2, v1, v0 offset:4
// v2[31] = 0 33

/// MFMA of words: gfx9
; A[i][k] and B[k][i] are both 16k + i.
v_cvt_f32_u32 v2, v0
settle
v_mfma_f32_16x16x4f32 a[0:3], v2, v2, 1.0
settle
v_accvgpr_read_b32 v3, a0
v_accvgpr_read_b32 v4, a1
// v3 = 3585.0 3681.0
// v4 = 3681.0 3781.0
// v3[16] = 3969.0

/// MFMA of halves: gfx9
; A[i][k] is the number of its lane, i + 32 (k / 4), and B is all ones.
v_cvt_f16_u16 v2, v0
settle
v_pack_b32_f16 v2, v2, v2
v_mov_b32 v3, v2
v_mov_b32 v4, 0x3c003c00
v_mov_b32 v5, v4
settle
v_mfma_f32_32x32x8f16 v[16:31], v[2:3], v[4:5], 0
// v17[31] = 136.0 168.0
// v20 = 192.0

/// WMMA, whose factors every 16 lanes have in full: gfx1100
; A[i][k] is i, and B[k][j] is j.
v_and_b32 v2, 15, v0
v_mul_lo_u32 v4, 0x01010101, v2
.irp n, 5, 6, 7
v_mov_b32 v\n, v4
.endr
.irp n, 8, 9, 10, 11, 12, 13, 14, 15
v_mov_b32 v\n, 1
.endr
v_wmma_i32_16x16x16_iu8 v[8:15], v[4:7], v[4:7], v[8:15]
// v9 = 1 33 65
// v9[16] = 1 49 97

/// WMMA, whose factors the lanes share: gfx1201
v_and_b32 v2, 15, v0
v_mul_lo_u32 v4, 0x01010101, v2
v_mov_b32 v5, v4
v_wmma_i32_16x16x16_iu8 v[8:15], v[4:5], v[4:5], 0
// v9 = 0 16 32
// v9[16] = 0 144 288

/// the same in a wave of 64: gfx1201-wave64
v_and_b32 v2, 15, v0
v_mul_lo_u32 v4, 0x01010101, v2
v_wmma_i32_16x16x16_iu8 v[8:11], v4, v4, 0
// v9[1] = 16
// v9[17] = 144
// v9[33] = 80

/// a transposing load: gfx1201
v_lshlrev_b32 v2, 4, v0
global_load_tr_b128 v[4:7], v2, s[4:5]
// v4 = 0x40000 0 0x50001
// v7 = 0x1c0018

/// the upper lanes get its second half: gfx1201-wave64
v_lshlrev_b32 v2, 4, v0
global_load_tr_b128 v[4:5], v2, s[4:5]
// v4 = 0x40000 0 0x50001
// v5[32] = 0x1c0018
