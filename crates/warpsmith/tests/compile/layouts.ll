; Wide integers are aligned as the data layout says. One that is not named is aligned like the widest that is.
; compile: --emit llvm
; has: i64:64-v16
; has: ret i64 8
target datalayout = "e-i64:64-i128:64-v16:16-v32:32-n16:32:64"
define i64 @f() { ret i64 ptrtoint (ptr getelementptr ({ i64, i128 }, ptr null, i32 0, i32 1) to i64) }
; ---
; run: iota:u64:12 zeros:u64:1
; out: arg1: u64[1] = [8]
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
define ptx_kernel void @k(ptr %in, ptr %out) {
  %second = getelementptr { i8, i256 }, ptr %in, i64 1
  %whole = load { i8, i256 }, ptr %second
  %wide = extractvalue { i8, i256 } %whole, 1
  %low = trunc i256 %wide to i64
  store i64 %low, ptr %out
  ret void
}
; ---
; Unless a layout names `i64`, it is aligned to four bytes. An atomic operation still takes its size.
; run: iota:u32:4 zeros:u64:1
; out: arg1: u64[1] = [8589934593]
target datalayout = "e-p:64:64-m:e-S128-n32"
define ptx_kernel void @k(ptr %in, ptr %out) {
  %field = getelementptr { i32, i64 }, ptr %in, i64 0, i32 1
  %value = load i64, ptr %field
  %old = atomicrmw add ptr %out, i64 %value monotonic
  ret void
}
; ---
; That of NVVM IR, which spells out the defaults.
; compile:
; has: .entry k(
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64-a:8:8"
define ptx_kernel void @k() { ret void }
; ---
; compile:
; error: `f64:32` in the data layout is not supported
target datalayout = "e-i64:64-f64:32"
; ---
; compile:
; error: `v128:64` in the data layout
target datalayout = "e-i64:64-v128:64"
; ---
; compile:
; error: `a:64` in the data layout
target datalayout = "e-i64:64-a:64"
; ---
; compile:
; error: `i16:32` in the data layout
target datalayout = "e-i16:32-i64:64"
; ---
; Here `i128` would be aligned like `i256`.
; compile:
; error: `i256:256` in the data layout
target datalayout = "e-i64:64-i256:256"
; ---
; compile:
; error: `p:64:64:64:32` in the data layout
target datalayout = "e-p:64:64:64:32-i64:64"
