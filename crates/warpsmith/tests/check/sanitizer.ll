; What is the kernel's doing is never put down to the compiler, and names are those that people wrote.
;
; The optimiser drops these stores, so the spare bits of their bytes keep what they held.
; check: --kernel _Z6poisonPh random:u8:64
; out: `poison(unsigned char*)`: the PTX agrees
define ptx_kernel void @_Z6poisonPh(ptr %p) {
  store i1 poison, ptr %p
  %second = getelementptr i8, ptr %p, i32 8
  store i17 undef, ptr %second
  %third = getelementptr i8, ptr %p, i32 16
  store <3 x i1> poison, ptr %third
  ret void
}

declare ptr @malloc(i64)
declare void @free(ptr)

; check: --kernel reused
; error: the kernel is at fault
define ptx_kernel void @reused() {
  %stale = call ptr @malloc(i64 4)
  call void @free(ptr %stale)
  %fresh = call ptr @malloc(i64 4)
  store i32 1, ptr %stale
  ret void
}

@_ZZ4pastvE4tile = internal addrspace(3) global [4 x i32] undef

; check: --kernel past
; error: offset 16 of `past()::tile`
define ptx_kernel void @past() {
  %at = getelementptr i32, ptr addrspace(3) @_ZZ4pastvE4tile, i32 4
  store i32 1, ptr addrspace(3) %at
  ret void
}
