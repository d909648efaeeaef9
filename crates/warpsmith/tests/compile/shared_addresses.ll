; A generic pointer may be stepped out of a shared array and back, however far. `%first` is below and above 2^32.
; run: --arch sm_90 zeros:u32:3 i64:8 i32:1
; out: arg0: u32[3] = [7, 7, 1]
; run: --arch sm_90 zeros:u32:3 i64:0x140000000 i32:1
; out: arg0: u32[3] = [7, 7, 1]
; run: --arch sm_80 zeros:u32:3 i64:-0x40000000 i32:1
; out: arg0: u32[3] = [7, 7, 1]
@tile = internal addrspace(3) global [4 x i32] undef, align 4
define internal i32 @read(ptr %from, i64 %index) noinline {
  %place = getelementptr i32, ptr %from, i64 %index
  %value = load i32, ptr %place
  ret i32 %value
}
define ptx_kernel void @k(ptr %out, i64 %first, i32 %staged) {
  %tile = addrspacecast ptr addrspace(3) @tile to ptr
  store i32 7, ptr %tile
  %back = sub i64 0, %first
  %biased = getelementptr i32, ptr %tile, i64 %back
  %is_staged = icmp ne i32 %staged, 0
  %from = select i1 %is_staged, ptr %biased, ptr %out
  %place = getelementptr i32, ptr %from, i64 %first
  %chosen = load i32, ptr %place
  %passed = call i32 @read(ptr %biased, i64 %first)
  %differs = icmp ne ptr %biased, %tile
  %flag = zext i1 %differs to i32
  %1 = insertvalue [3 x i32] undef, i32 %chosen, 0
  %2 = insertvalue [3 x i32] %1, i32 %passed, 1
  %3 = insertvalue [3 x i32] %2, i32 %flag, 2
  store [3 x i32] %3, ptr %out
  ret void
}
; ---
; The same in a loop, whose own accesses still have short addresses.
; run: --arch sm_90 zeros:u32:1 i32:4
; out: arg0: u32[1] = [1]
; compile: --arch sm_90
; has: st.shared
@tile = internal addrspace(3) global [4 x i32] undef, align 4
@kept = internal addrspace(1) global ptr null
define ptx_kernel void @k(ptr %out, i32 %count) {
entry:
  br label %loop
loop:
  %left = phi i32 [ %count, %entry ], [ %less, %loop ]
  %at = phi ptr [ getelementptr (i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 3), %entry ], [ %next, %loop ]
  store i32 %left, ptr %at
  %next = getelementptr i32, ptr %at, i64 -1
  %less = sub i32 %left, 1
  %again = icmp ne i32 %less, 0
  br i1 %again, label %loop, label %after
after:
  %far = getelementptr i32, ptr %next, i64 -100000
  store volatile ptr %far, ptr addrspace(1) @kept
  %loaded = load volatile ptr, ptr addrspace(1) @kept
  %first = getelementptr i32, ptr %loaded, i64 100001
  %value = load i32, ptr %first
  store i32 %value, ptr %out
  ret void
}
; ---
; A pointer that the IR itself steps in the shared space, with 32 bits, and then makes generic.
; run: --arch sm_90 zeros:u32:1 i32:100000
; out: arg0: u32[1] = [7]
target datalayout = "e-p3:32:32-i64:64"
@tile = internal addrspace(3) global [4 x i32] undef, align 4
@kept = internal addrspace(1) global ptr null
define ptx_kernel void @k(ptr %out, i32 %first) {
  store i32 7, ptr addrspace(3) @tile
  %back = sub i32 0, %first
  %biased = getelementptr i32, ptr addrspace(3) @tile, i32 %back
  %generic = addrspacecast ptr addrspace(3) %biased to ptr
  store volatile ptr %generic, ptr addrspace(1) @kept
  %from = load volatile ptr, ptr addrspace(1) @kept
  %place = getelementptr i32, ptr %from, i32 %first
  %value = load i32, ptr %place
  store i32 %value, ptr %out
  ret void
}
