// Odd threads add 100 to their element and double it; even ones only double it.
// run: --block 4 iota:i32:4 i32:100
// prints: arg0: i32[4] = [0, 202, 4, 206]
gpu.module @kernels {
  llvm.func @accumulate(%data: !llvm.ptr, %amount: i32) attributes {gpu.kernel, nvvm.kernel} {
    %thread = nvvm.inline_ptx "mov.u32 {$w0}, %tid.x;" -> i32
    %odd = llvm.trunc %thread : i32 to i1
    %mine = llvm.getelementptr %data[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, i32
    %x = llvm.load %mine : !llvm.ptr -> i32
    nvvm.inline_ptx "add.s32 {$rw0}, {$rw0}, {$r0};" ro(%amount : i32) rw(%x : i32), predicate = %odd
    %twice = nvvm.inline_ptx "add.s32 $0, $1, $1;" (%x) : i32 -> i32
    llvm.store %twice, %mine : i32, !llvm.ptr
    llvm.return
  }
}
