// Loads, stores and atomics.

/// global memory, in each pattern and width: all
v_lshlrev_b32 v2, 4, v0
v_mul_u32_u24 v3, v0, v0
v_and_b32 v3, 0x3fc, v3
v_mov_b32 v16, 8
global_load_dword v4, v1, s[4:5] offset:8
global_load_dwordx3 v[6:8], v2, s[4:5]
global_load_dword v9, v3, s[4:5]
global_load_dwordx2 v[10:11], v16, s[4:5]
global_load_sbyte v12, v1, s[4:5] offset:504
global_load_dword v13, v1, s[4:5] offset:1
global_load_dword v1, v1, s[4:5] offset:4
s_load_dwordx2 s[12:13], s[4:5], 40
// v4[30] = 32 33
// v8 = 2 6 10
// v9 = 0 0 1 2 4 6
// v11[31] = 3
// v12 = 126 127 -128
// v13 = 0x1000000 0x2000000
// v1[15] = 16 17
// s13 = 11

/// stores, by some lanes and of some bytes: all
v_mov_b32 v2, 0x11223344
global_store_dword v1, v0, s[6:7] offset:512
lanes 10
global_store_short_d16_hi v1, v2, s[6:7] offset:514
global_store_dword v1, v2, s[6:7]
lanes -1, -1
global_load_dword v3, v1, s[6:7] offset:512
global_load_dword v4, v1, s[6:7]
// v3 = 0 0x11220001 2 0x11220003
// v4 = 0 0x11223344 0

/// a load of half a register: rdna
v_mov_b32 v2, -1
global_load_short_d16_hi v2, v1, s[4:5]
// v2 = 0xffff 0x1ffff

/// LDS: all
ds_write2_b32 v1, v1, v1 offset0:1 offset1:65
ds_write_b32 v1, v0
ds_write2st64_b32 v1, v1, v0 offset0:1 offset1:2
v_mov_b32 v2, 16
ds_read2_b32 v[4:5], v1 offset0:1 offset1:65
ds_read_b128 v[8:11], v2
ds_read_u16 v6, v1 offset:512
// v4 = 1 2
// v5 = 4 8
// v11[20] = 7
// v6[30] = 30 31

/// a flat address chooses its memory, lane by lane: all
s_mov_b64 s[12:13], src_shared_base
ds_write_b32 v1, v1 offset:4
settle
v_mov_b32 v2, v1
v_mov_b32 v3, s13
lanes 2
v_mov_b32 v2, s4
v_mov_b32 v3, s5
lanes -1, -1
flat_load_dword v4, v[2:3] offset:4
// v4 = 0 1 8

/// each work-item has its own scratch memory: gfx942 gfx950 gfx1100 gfx1201 gfx1201-wave64
// descriptor enable_private_segment 1
// descriptor private_segment_fixed_size 16
s_mov_b32 s12, 0
s_mov_b64 s[14:15], src_private_base
settle
scratch_store_dwordx2 off, v[0:1], s12 offset:4
v_and_b32 v2, 4, v1
scratch_load_dword v3, v2, off offset:4
scratch_load_ubyte v4, off, s12 offset:8
v_mov_b32 v6, 8
v_mov_b32 v7, s15
flat_load_dword v5, v[6:7]
// v3 = 0 4 2 12
// v4 = 0 4 8
// v5 = 0 4 8

/// a buffer's range masks lanes: all
s_mov_b32 s12, s4
s_and_b32 s13, s5, 0xffff
s_mov_b32 s14, 12
s_mov_b32 s15, 0x31027fac
s_mov_b32 s16, 400
settle
buffer_store_dword v1, v1, s[12:15], s16 offen
buffer_load_dword v2, v1, s[12:15], s16 offen offset:4
global_load_dword v3, v1, s[4:5] offset:400
// v2 = 4 8 0 0
// v3 = 0 4 8 103

/// a buffer of records: all
s_mov_b32 s12, s4
s_and_b32 s13, s5, 0xffff
s_or_b32 s13, s13, 12 << 16
s_mov_b32 s14, 2
s_mov_b32 s15, 0x11027fac
s_mov_b32 s16, 0
settle
buffer_load_dwordx2 v[2:3], v0, s[12:15], s16 idxen offset:4
// v3 = 2 5 0

/// a format converts: all
.if generation == 9
  unorm8 = 10
  sint16 = 5 | 5 << 4
  field = 10 << 15
.elseif generation == 10
  unorm8 = 56
  sint16 = 28
  field = unorm8 << 12
.else
  unorm8 = 42
  sint16 = 28
  field = unorm8 << 12
.endif
s_mov_b32 s12, s6
s_and_b32 s13, s7, 0xffff
s_mov_b32 s14, 1024
s_mov_b32 s15, 0x31000000 | field | 7 | 1 << 3 | 4 << 6
s_mov_b32 s16, 0
v_mov_b32 v4, 1.0
v_mov_b32 v5, 2.0
v_mov_b32 v6, -1.0
v_mov_b32 v7, 0.2
settle
tbuffer_store_format_xyzw v[4:7], v1, s[12:15], s16 format:unorm8 offen
global_load_dword v2, v1, s[6:7]
buffer_load_format_xyzw v[8:11], v1, s[12:15], s16 offen
tbuffer_load_format_xyzw v[12:15], v1, s[12:15], s16 format:sint16 offen
tbuffer_load_format_d16_xy v16, v1, s[12:15], s16 format:unorm8 offen
// v2 = 0x3300ffff
// v8 = 0.2
// v9 = 1.0
// v10 = 1.0
// v11 = 0
// v12 = -1
// v13 = 0x3300
// v14 = 0
// v15 = 1
// v16 = 0x3c003c00

/// a load straight to LDS: gfx942 gfx950
s_mov_b32 m0, 256
settle
global_load_lds_dword v1, s[4:5] offset:8
settle
ds_read_b32 v2, v1 offset:264
// v2 = 2 3

/// atomics go lane by lane: gfx90a gfx1030 gfx1100 gfx1100-wave64
v_mov_b32 v2, 0
v_mov_b32 v4, 7
v_mov_b32 v5, 1
global_atomic_add v3, v2, v0, s[6:7] glc
global_atomic_cmpswap v6, v1, v[4:5], s[4:5] glc
global_atomic_inc v7, v2, v5, s[6:7] offset:4 glc
global_load_dword v8, v1, s[4:5]
// v3 = 0 0 1 3 6
// v6 = 0 1 2
// v7 = 0 1 0 1
// v8 = 0 7 2

/// atomics in LDS: all
v_mov_b32 v2, 0
v_mov_b32 v3, 0.5
v_mul_i32_i24 v4, -1, v0
ds_write2_b32 v2, v2, v2 offset1:1
ds_add_rtn_f32 v5, v2, v3
ds_min_rtn_i32 v6, v2, v4 offset:4
// v5 = 0.0 0.5 1.0
// v6 = 0 0 -1 -2

/// an atomic sum flushes denormals: gfx90a
global_atomic_add_f32 v1, v0, s[4:5]
global_load_dword v2, v1, s[4:5]
// v2 = 0 0 0

/// or keeps them: gfx942 gfx950 gfx1100 gfx1201
global_atomic_add_f32 v1, v0, s[4:5]
global_load_dword v2, v1, s[4:5]
// v2 = 0 2 4
