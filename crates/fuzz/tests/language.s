// The assembler's language, as a seed.
.set COUNT, 2
.macro load reg, offset=4, rest:vararg
	s_load_dword s[\reg], s[0:1], \offset * \@ \rest
.ifb \rest
.exitm
.endif
.endm
.rept COUNT
	load 3, 8
.endr
.irp n, 1, 2 + 3
	v_mov_b32 v[\n], max(1, \n) << 2
.endr
.irpc c, 67
.byte 1\c, 'a'
.endr
.if COUNT > 1 && !0
.elseif 2
.else
.endif
.altmacro
.p2align 3
1:	s_branch 1f
	s_waitcnt vmcnt(0) & lgkmcnt(1)
	s_branch 1b
1:	v_mov_b32 v0, later - 1b
later:
.pushsection .data.x,"aw",@progbits
.balign 16, 7
.fill 3, 2, 7
.uleb128 300
.sleb128 -129
.float 1.5
.asciz "\x41\101\t"
.zero 5
.org 64
.popsection
.comm common, 8, 4
.amdgpu_lds lds, 64, 4
