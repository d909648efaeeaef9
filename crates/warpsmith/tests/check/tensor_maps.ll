; Copies a box from the second row of one tensor to the start of another.
target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [64 x i32] undef, align 1024
@arrived = internal addrspace(3) global i64 undef, align 8

; check: --trials 2 map:2x8,swizzle32:random:f32:3x8 map:2x8,swizzle32:zeros:f32:2x8
; out: agrees exactly
; check: map:2x8:iota:u32:3x8 map:2x8:zeros:u32:2x8
; change: {0, 1} => {0, 0}
; error: the compiler is at fault: `arg1[0]` is 0, but the IR gives 8
; check: map:2x8,swizzle16:iota:u32:3x8 map:2x8:zeros:u32:2x8
; error: a swizzle has 32, 64 or 128 bytes, not 16
; check: map:2x8:iota:u32:3x9 map:2x8:zeros:u32:2x8
; error: is not valid: a stride is no multiple of 16
; check: map:8:iota:u32:3x8 map:2x8:zeros:u32:2x8
; error: the tensor has 2 axes, but its box has 1
define ptx_kernel void @shift(ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %from, ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %to) "target-cpu"="sm_90" {
  call void asm sideeffect "mbarrier.init.shared.b64 [$0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [$0], 64;", "l"(ptr addrspace(3) @arrived)
  call void asm sideeffect "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {0, 1}], [$2];", "l,l,l"(ptr addrspace(3) @tile, ptr %from, ptr addrspace(3) @arrived)
  call void asm sideeffect "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [$0], 0; @!p bra again; }", "l"(ptr addrspace(3) @arrived)
  call void @llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d(ptr addrspace(3) @tile, ptr %to, i32 0, i32 0, i64 0, i1 false)
  ret void
}
