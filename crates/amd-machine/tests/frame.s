// A case finds its thread's number in v0, four times that in v1, and its block's number in s2. Three buffers have 1024
// words each: s[4:5] counts from zero, s[6:7] has zeros, and s[8:9] is uninitialised. It leaves s[10:11] and v79 alone.

generation = .amdgcn.gfx_generation_number

// Waits for everything, and lets any wait states pass.
.macro settle
  .if generation >= 12
    s_wait_idle
    s_wait_alu 0
  .elseif generation >= 10
    s_waitcnt 0
    s_waitcnt_vscnt null, 0
    s_waitcnt_depctr 0
  .else
    s_waitcnt 0
    s_nop 15
    s_nop 15
  .endif
.endm

.macro barrier
  .if generation >= 12
    s_barrier_signal -1
    s_barrier_wait -1
  .else
    s_barrier
  .endif
.endm

// Makes active just the lanes of a mask.
.macro lanes low, high=0
  s_mov_b32 exec_lo, \low
  .if wave64
    s_mov_b32 exec_hi, \high
  .endif
  settle
.endm

// Goes to a label, in every wave but that of the first thread.
.macro others_to label
  v_readfirstlane_b32 s3, v0
  settle
  s_cmp_lg_u32 s3, 0
  s_cbranch_scc1 \label
.endm

.macro keep register
  v_mov_b32 v78, \register
  global_store_dword v79, v78, s[10:11]
  v_add3_u32 v79, v79, s3, 0
.endm

.p2align 8
case:
  s_load_dwordx8 s[4:11], s[0:1], 0
  .if generation >= 12
    s_mov_b32 s2, ttmp9
  .endif
  settle
  v_lshlrev_b32 v1, 2, v0
  v_lshl_add_u32 v79, s2, 10, v1
  settle
BODY
  settle
  s_movk_i32 s3, 4096
  lanes -1, -1
KEPT
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel case
DIRECTIVES
.end_amdhsa_kernel
