// A little of everything that a code object can hold.
.file "program.cl"
.text
.globl scale
.p2align 8
.type scale,@function
scale:
	s_getpc_b64 s[4:5]
	s_add_u32 s4, s4, table@rel32@lo+4
	s_addc_u32 s5, s5, table@rel32@hi+12
	s_getpc_b64 s[6:7]
	s_add_u32 s6, s6, helper@rel32@lo+4
	s_addc_u32 s7, s7, helper@rel32@hi+12
	s_getpc_b64 s[8:9]
	s_add_u32 s8, s8, outside@gotpcrel32@lo+4
	s_addc_u32 s9, s9, outside@gotpcrel32@hi+12
	s_getpc_b64 s[10:11]
	s_add_u32 s10, s10, another@gotpcrel32@lo+4
	s_addc_u32 s11, s11, another@gotpcrel32@hi+12
.Lloop:
	global_load_dword v1, v0, s[4:5] offset:-8
	s_waitcnt vmcnt(0)
	v_mul_f32 v1, 0.125, v1
	s_swappc_b64 s[30:31], s[6:7]
	s_cbranch_scc1 .Lloop
	s_endpgm
.size scale, . - scale

.section .text.helper,"axG",@progbits,helper,comdat
.p2align 2
.type helper,@function
helper:
	v_mfma_f32_4x4x4f16 a[0:3], v[0:1], v[2:3], a[0:3]
	s_setpc_b64 s[30:31]
.size helper, . - helper

.rodata
.p2align 6
.amdhsa_kernel scale
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_group_segment_fixed_size 1024
	.amdhsa_next_free_vgpr max(8, registers)
	.amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
	.amdhsa_accum_offset 4
.end_amdhsa_kernel
.type table,@object
table:
	.float 1.0, -2.5e3
	.asciz "a greeting\n"
.size table, . - table
.set registers, 12

.data
.globl pointers
.hidden pointers
.p2align 3
.type pointers,@object
pointers:
	.quad table+4, helper, outside
.size pointers, 24

.bss
.weak spare
spare:
	.zero 100
.ident "by hand"

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: scale
    .symbol: scale.kd
    .sgpr_count: 36
    .vgpr_count: 12
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 1024
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .max_flat_workgroup_size: 0x100
    .args:
      - { .name: out, .size: 8, .offset: 0, .value_kind: global_buffer, .type_name: 'float*' }
      - { .name: !str 12, .size: 4, .offset: 8, .value_kind: by_value }
.end_amdgpu_metadata
