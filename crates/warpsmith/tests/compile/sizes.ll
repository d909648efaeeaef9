; compile:
; error: k.ll:4:1
; error: `k` has 49153 bytes of static shared memory, which is over the limit of 49152 for sm_75
@tile = internal addrspace(3) global [49153 x i8] undef
define ptx_kernel void @k() {
  store volatile i8 1, ptr addrspace(3) @tile
  ret void
}
; ---
; compile:
; error: at least 65537 bytes of constant memory
@table = addrspace(4) externally_initialized global [65537 x i8] zeroinitializer
