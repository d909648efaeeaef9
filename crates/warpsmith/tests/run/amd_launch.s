// What the runtime gives a kernel: arguments, hidden ones, the dispatch packet, and the ids of the last work-item.

// run: --arch gfx942 --grid 3,2 --block 4,2 --shared 40 zeros:u32:8 u32:7
// out: arg0: u32[8] = [7, 3, 2, 12, 56, 2, 1, 1027]
// run: --arch gfx1201 --grid 3,2 --block 4,2 zeros:u32:8 u32:7
// out: arg0: u32[8] = [7, 3, 2, 12, 16, 2, 1, 1027]
// run: --arch gfx1100 --wave64 --grid 3,2 --block 4,2 zeros:u32:8 u32:7
// out: arg0: u32[8] = [7, 3, 2, 12, 16, 2, 1, 1027]
// run: --arch gfx942 --block 65 zeros:u32:8 u32:7
// error: at most 64 threads in a block (.max_flat_workgroup_size)
// run: --arch gfx942 --shared 65536 zeros:u32:8 u32:7
// error: 65552 bytes of LDS are over the limit of 65536 on gfx942
// run: --arch gfx942 zeros:u32:8
// error: (u64 pointer, untyped32)

generation = .amdgcn.gfx_generation_number

.macro settle
  .if generation >= 12
    s_wait_idle
    s_wait_alu 0
  .else
    s_waitcnt 0
  .endif
.endm

.macro put offset, value
  v_mov_b32 v2, \value
  global_store_dword v1, v2, s[8:9] offset:\offset
.endm

.p2align 8
launch:
  .if generation >= 12
    s_mov_b32 s4, ttmp9
    s_mov_b32 s5, ttmp7
  .endif
  s_load_dwordx4 s[8:11], s[2:3], 0
  s_load_dwordx2 s[12:13], s[2:3], 16
  s_load_dword s14, s[0:1], 12
  s_load_dword s15, s[0:1], 28
  settle
  s_mul_i32 s6, s4, s5
  s_cmp_eq_u32 s6, 2
  s_cbranch_scc0 1f
  s_and_b32 s13, s13, 0xffff
  s_mov_b32 exec_lo, 0x80
  settle
  v_mov_b32 v1, 0
  put 0, s10
  put 4, s12
  put 8, s13
  put 12, s14
  put 16, s15
  put 20, s4
  put 24, s5
  put 28, v0
1:
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel launch
  .amdhsa_user_sgpr_dispatch_ptr 1
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_system_sgpr_workgroup_id_y 1
  .amdhsa_system_vgpr_workitem_id 1
  .amdhsa_group_segment_fixed_size 16
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 16
  .if generation == 9
    .amdhsa_accum_offset 4
  .endif
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: launch
    .symbol: launch.kd
    .sgpr_count: 16
    .vgpr_count: 4
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 16
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .max_flat_workgroup_size: 64
    .args:
      - { .size: 8, .offset: 0, .value_kind: global_buffer }
      - { .size: 4, .offset: 8, .value_kind: by_value }
      - { .size: 4, .offset: 16, .value_kind: hidden_block_count_x }
      - { .size: 2, .offset: 20, .value_kind: hidden_group_size_y }
.end_amdgpu_metadata
