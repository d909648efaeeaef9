; The greatest alignments that ptxas takes.
; compile:
; has: .ptr .align 2147483648
; has: .local .align 8388608
define ptx_kernel void @k(ptr align 4294967296 %out) {
  %slot = alloca i32, align 8388608
  store ptr %slot, ptr %out
  ret void
}
; ---
; compile:
; error: the alignment of stack memory is over the limit of 8 MiB
define ptx_kernel void @k(ptr %out) {
  %slot = alloca i32, align 16777216
  store ptr %slot, ptr %out
  ret void
}
; ---
; compile: --arch sm_80
; error: the alignment of stack memory is over the limit of 8 MiB
define ptx_kernel void @k(ptr %out, i32 %n) {
  %slots = alloca i32, i32 %n, align 4294967296
  store ptr %slots, ptr %out
  ret void
}
; ---
; compile:
; error: a variable's alignment is over the limit of 2 GiB
@g = addrspace(1) global i32 1, align 4294967296
