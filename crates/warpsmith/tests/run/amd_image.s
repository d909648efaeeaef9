// Preloaded arguments, relocations, `.bss`, a call through a table, and the line table. There is no metadata.

// run: --block 2 zeros:u32:2 u64:100
// out: arg0: u32[2] = [142, 143]
// run: --block 3 zeros:u32:2 u64:100
// error: writes 4 bytes at offset 8 of arg0
// error: image.hip:12
// error: global_store_dword v1, v0, s[2:3]

.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.file 1 "image.hip"

.macro address_of symbol
  s_getpc_b64 s[8:9]
  s_add_u32 s8, s8, \symbol@rel32@lo+4
  s_addc_u32 s9, s9, \symbol@rel32@hi+12
.endm

.p2align 8
image:
  // Only hardware that does not preload starts here.
  s_trap 2
  .p2align 8
  .loc 1 7 3
  address_of pointers
  s_load_dwordx4 s[12:15], s[8:9], 0
  address_of zero
  s_load_dword s10, s[8:9], 0
  s_waitcnt lgkmcnt(0)
  s_load_dword s11, s[12:13], 0
  v_lshlrev_b32 v1, 2, v0
  v_add_u32 v0, s10, v0
  s_swappc_b64 s[16:17], s[14:15]
  .loc 1 12 5
  global_store_dword v1, v0, s[2:3]
  s_endpgm

.type add,@function
add:
  s_waitcnt 0
  v_add_u32 v0, s11, v0
  v_add_u32 v0, s4, v0
  s_setpc_b64 s[16:17]

.data
.p2align 3
pointers:
  .quad numbers + 4, add

.bss
.p2align 2
.type zero,@object
zero:
  .zero 4
.size zero, 4

.rodata
numbers:
  .long 41, 42
.p2align 6
.amdhsa_kernel image
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_user_sgpr_kernarg_preload_length 4
  .amdhsa_kernarg_size 16
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 18
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
