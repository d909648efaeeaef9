// Where the hardware does not set up scratch memory, a descriptor and `flat_scratch` reach the same bytes.

// run: --arch gfx90a --block 4 zeros:u32:4
// out: arg0: u32[4] = [0, 1, 2, 3]
// run: --arch gfx1030 --block 4 zeros:u32:4
// out: arg0: u32[4] = [0, 1, 2, 3]

generation = .amdgcn.gfx_generation_number

.p2align 8
spill:
  s_add_u32 s0, s0, s9
  s_addc_u32 s1, s1, 0
  s_add_u32 s6, s6, s9
  s_addc_u32 s7, s7, 0
  .if generation == 9
    s_mov_b64 flat_scratch, s[6:7]
  .else
    s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6
    s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7
  .endif
  buffer_store_dword v0, off, s[0:3], 0 offset:4
  s_load_dwordx2 s[4:5], s[4:5], 0
  v_mov_b32 v1, 4
  scratch_load_dword v2, v1, off
  v_lshlrev_b32 v0, 2, v0
  s_waitcnt 0
  global_store_dword v0, v2, s[4:5]
  s_endpgm

.rodata
.p2align 6
.amdhsa_kernel spill
  .amdhsa_user_sgpr_private_segment_buffer 1
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_user_sgpr_flat_scratch_init 1
  .amdhsa_system_sgpr_private_segment_wavefront_offset 1
  .amdhsa_private_segment_fixed_size 8
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 10
  .if generation == 9
    .amdhsa_accum_offset 4
  .endif
.end_amdhsa_kernel
