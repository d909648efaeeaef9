; Every directive that makes DWARF, and the least unit that leads to the line table.
.file 0 "/work" "k.c" md5 0x000102030405060708090a0b0c0d0e0f
.file 1 "/work" "near.h" md5 0x1
.file 2 "far/away.h" md5 0x2 source "int x;"
.cfi_sections .eh_frame, .debug_frame
.globl f
.protected f
.type f,@function
f:
.cfi_startproc
.cfi_llvm_def_aspace_cfa s32, 0, 6
.loc 0 3 0
	s_nop 0
.cfi_def_cfa 3, 8
.cfi_offset v1, 8
.cfi_offset 5, -8
.cfi_rel_offset 5, 16
.cfi_adjust_cfa_offset 4
.loc 2 400 7 prologue_end discriminator 300
.loc 1 2 7 is_stmt 0 isa 1 basic_block
	.fill 20, 4, 0xbf800000
.cfi_remember_state
.cfi_register s70, a2
.cfi_val_offset exec, 4
.loc 1 9 epilogue_begin
	.fill 300, 4, 0xbf800000
.cfi_restore_state
.cfi_restore 5
.cfi_restore v1
.cfi_same_value pc
.cfi_undefined exec_lo
.cfi_def_cfa_register s33
.cfi_escape 0x0f, 1, 0x30
.loc 1 10 is_stmt 1
	s_endpgm
.cfi_endproc
.size f, . - f

.section .text.other,"ax",@progbits
other:
.cfi_startproc
.loc 1 1
	s_endpgm
.cfi_endproc

.section .debug_abbrev,"",@progbits
	.byte 1, 0x11, 0, 0x10, 0x17, 0x11, 0x01, 0, 0, 0 ; a unit with a line table and an address
.section .debug_info,"",@progbits
	.long 2f - 1f
1:	.short 4
	.long .debug_abbrev
	.byte 8, 1
	.long .Llines
	.quad f
2:
.section .debug_line,"",@progbits
.Llines:
