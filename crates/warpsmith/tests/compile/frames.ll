; The arrays of inlined calls share their memory, in a loop too, though their addresses get away.
; compile:
; has: __local_depot0[64]
; run: zeros:i32:1 i32:3
; out: arg0: i32[1] = [18]
define internal void @fill(ptr %array, i32 %x) noinline {
  %last = getelementptr i32, ptr %array, i32 15
  store i32 %x, ptr %last
  ret void
}
define internal i32 @through_array(i32 %x) alwaysinline {
  %array = alloca [16 x i32]
  call void @fill(ptr %array, i32 %x)
  %last = getelementptr i32, ptr %array, i32 15
  %loaded = load i32, ptr %last
  ret i32 %loaded
}
define ptx_kernel void @k(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %a = call i32 @through_array(i32 %i)
  %b = call i32 @through_array(i32 5)
  %both = add i32 %a, %b
  %more = add i32 %sum, %both
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  store i32 %more, ptr %out
  ret void
}
; ---
; Of three scopes, two overlap.
; compile:
; has: __local_depot0[128]
; run: zeros:i32:1 i32:3
; out: arg0: i32[1] = [303]
define internal void @fill(ptr %array, i32 %x) noinline {
  %last = getelementptr i32, ptr %array, i32 15
  store i32 %x, ptr %last
  ret void
}
define ptx_kernel void @k(ptr %out, i32 %n) {
  %outer = alloca [16 x i32]
  %first = alloca [16 x i32]
  %second = alloca [16 x i32]
  call void @llvm.lifetime.start.p0(ptr %outer)
  call void @fill(ptr %outer, i32 %n)
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @fill(ptr %first, i32 100)
  %1 = getelementptr i32, ptr %first, i32 15
  %a = load i32, ptr %1
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @fill(ptr %second, i32 200)
  %2 = getelementptr i32, ptr %second, i32 15
  %b = load i32, ptr %2
  call void @llvm.lifetime.end.p0(ptr %second)
  %3 = getelementptr i32, ptr %outer, i32 15
  %c = load i32, ptr %3
  call void @llvm.lifetime.end.p0(ptr %outer)
  %ab = add i32 %a, %b
  %all = add i32 %ab, %c
  store i32 %all, ptr %out
  ret void
}
; ---
; An iterator that keeps its index beside its array still becomes registers.
; compile:
; lacks: .local
; run: zeros:i32:1 i32:7
; out: arg0: i32[1] = [7]
define ptx_kernel void @k(ptr %out, i32 %x) {
  %iterator = alloca { i32, [15 x i32] }
  %array = getelementptr i32, ptr %iterator, i32 1
  %wanted = getelementptr i32, ptr %array, i32 9
  store i32 %x, ptr %wanted
  store i32 9, ptr %iterator
  %index = load i32, ptr %iterator
  %place = getelementptr i32, ptr %array, i32 %index
  %loaded = load i32, ptr %place
  store i32 %loaded, ptr %out
  ret void
}
; ---
; A tiny array is indexed with selects.
; compile:
; lacks: .local
; run: zeros:i32:1 i32:1
; out: arg0: i32[1] = [21]
define ptx_kernel void @k(ptr %out, i32 %i) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i32 1
  store i32 10, ptr %pair
  store i32 20, ptr %second
  %place = getelementptr i32, ptr %pair, i32 %i
  %old = load i32, ptr %place
  %new = add i32 %old, 1
  store i32 %new, ptr %place
  %result = load i32, ptr %second
  store i32 %result, ptr %out
  ret void
}
