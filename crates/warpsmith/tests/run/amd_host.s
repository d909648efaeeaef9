// Calls to the host, as ROCm's device library makes them. The argument chooses one.

// run: --grid 2 u32:0
// out: -5 and  1.50 go in two
// out: -5 and  1.50 go in two
// run: u32:1
// error: assertion failed: thread (0,0,0) of block (0,0,0) finds `n > 0` false in `f` (a.hip:9)
// run: u32:2
// error: writes 4 bytes at offset -4 of the heap of large blocks
// run: u32:3
// error: frees what malloc did not give

.amdgcn_target "amdgcn-amd-amdhsa--gfx942"

// Sends one packet, whose first word is in s[20:21] and whose others are at a label. The answer comes in s[20:21].
.macro call service, data, skip=0
  s_getpc_b64 s[16:17]
  s_add_u32 s16, s16, \data@rel32@lo+4+\skip
  s_addc_u32 s17, s17, \data@rel32@hi+12+\skip
  s_load_dwordx16 s[24:39], s[16:17], 0
  s_waitcnt 0
  v_mov_b64 v[2:3], s[20:21]
  global_store_dwordx2 v0, v[2:3], s[10:11]
  .irp n, 24, 26, 28, 30, 32, 34, 36
    v_mov_b64 v[2:3], s[\n:\n+1]
    global_store_dwordx2 v0, v[2:3], s[10:11] offset:4 * (\n - 22)
  .endr
  v_mov_b64 v[2:3], exec
  v_mov_b32 v4, \service
  v_mov_b32 v5, 1
  global_store_dwordx4 v0, v[2:5], s[8:9] offset:8
  global_atomic_add_x2 v0, v[2:3], s[12:13] offset:8
  s_load_dwordx2 s[20:21], s[10:11], 0
  s_waitcnt 0
.endm

// A message's first word counts the others from bit 5, and says whether it begins or ends.
.macro send data, skip, words, flags
  s_or_b32 s20, s20, \words << 5 | \flags
  call 2, \data, \skip
.endm

.p2align 8
calls:
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_waitcnt 0
  s_load_dwordx8 s[8:15], s[6:7], 0
  s_mov_b64 s[20:21], 0
  s_cmp_eq_u32 s4, 1
  s_cbranch_scc1 1f
  s_cmp_gt_u32 s4, 1
  s_cbranch_scc1 2f
  send message, 0, 7, 1
  send message, 56, 1, 2
  s_endpgm
1:
  send assertion, 0, 7, 1
  send assertion, 56, 4, 2
2:
  call 3, size
  s_cmp_eq_u32 s4, 3
  s_cbranch_scc1 3f
  global_store_dword v0, v0, s[20:21] offset:96
  global_store_dword v0, v0, s[20:21] offset:-4
3:
  s_add_u32 s20, s20, 4096
  call 3, size
  s_endpgm

.rodata
.macro string text
  .asciz "\text"
  .p2align 3
.endm
.p2align 3
size:
  .quad 100
message:
  .quad 0
  string "%d and %5.2f go %s%c"
  .quad -5
  .double 1.5
  string "in two"
  .quad 10
assertion:
  .quad 1
  .asciz "%s:%u: %s: Device-side assertion `%s' failed.\n"
  .p2align 3
  string "a.hip"
  .quad 9
  string "f"
  string "n > 0"
.p2align 6
.amdhsa_kernel calls
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 40
  .amdhsa_accum_offset 8
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: calls
    .symbol: calls.kd
    .sgpr_count: 40
    .vgpr_count: 8
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .max_flat_workgroup_size: 1
    .args:
      - { .size: 4, .offset: 0, .value_kind: by_value }
      - { .size: 8, .offset: 8, .value_kind: hidden_hostcall_buffer }
      - { .size: 8, .offset: 16, .value_kind: hidden_heap_v1 }
.end_amdgpu_metadata
