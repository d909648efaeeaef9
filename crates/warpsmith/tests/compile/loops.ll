; A loop that only sums its counter has a closed form, which is right where the sum wraps.
; compile:
; lacks: bra
; run: zeros:u32:1 i32:100000
; out: arg0: u32[1] = [2114948112]
; run: zeros:u32:1 i32:2
; out: arg0: u32[1] = [3]
define ptx_kernel void @k(ptr %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %term = mul i32 %i, 3
  %more = add i32 %sum, %term
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  store i32 %more, ptr %out
  ret void
}
; ---
; After a loop that stays, its counter and the address that it last used are constants.
; compile:
; has: bra
; has: +20], 5;
; run: zeros:i32:6
; out: arg0: i32[6] = [0, 1, 2, 3, 4, 5]
define ptx_kernel void @k(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %place = getelementptr i32, ptr %out, i32 %i
  store i32 %i, ptr %place
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, 5
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  %beyond = getelementptr i32, ptr %place, i32 1
  store i32 %next, ptr %beyond
  ret void
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
; ---
; A second way out does not keep a counted loop from being unrolled.
; compile:
; lacks: .local
; run: zeros:i32:8 i32:3
; out: arg0: i32[8] = [0, 1, 4, 0, 0, 0, 0, 0]
define ptx_kernel void @k(ptr %out, i32 %n) {
entry:
  %squares = alloca [8 x i32]
  store [8 x i32] [i32 0, i32 1, i32 4, i32 9, i32 16, i32 25, i32 36, i32 49], ptr %squares
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %is_inside = icmp slt i32 %i, 8
  br i1 %is_inside, label %test, label %done
test:
  %is_over = icmp sge i32 %i, %n
  br i1 %is_over, label %done, label %body
body:
  %from = getelementptr i32, ptr %squares, i32 %i
  %square = load i32, ptr %from
  %to = getelementptr i32, ptr %out, i32 %i
  store i32 %square, ptr %to
  %next = add nsw i32 %i, 1
  br label %head
done:
  ret void
}
; ---
; A value that is needed only after a loop is computed there.
; compile:
; has: ld.volatile
; has: bra
; has: mul.lo.s32
define ptx_kernel void @k(ptr %flag, i32 %x, i32 %y) {
entry:
  %product = mul i32 %x, %y
  br label %loop
loop:
  %state = load volatile i32, ptr %flag
  %waits = icmp eq i32 %state, 0
  br i1 %waits, label %loop, label %done
done:
  store i32 %product, ptr %flag
  ret void
}
; ---
; Sums that go through a nest of loops stay in their registers.
; run: zeros:i32:8 i32:3
; out: arg0: i32[8] = [512, 1024, 1536, 2048, 2560, 3072, 3584, 4096]
define ptx_kernel void @k(ptr %out, i32 %n) {
entry:
  %is_empty = icmp eq i32 %n, 0
  br i1 %is_empty, label %done, label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next_i, %latch ]
  %a0 = phi i32 [ 1, %entry ], [ %c0, %latch ]
  %a1 = phi i32 [ 2, %entry ], [ %c1, %latch ]
  %a2 = phi i32 [ 3, %entry ], [ %c2, %latch ]
  %a3 = phi i32 [ 4, %entry ], [ %c3, %latch ]
  %a4 = phi i32 [ 5, %entry ], [ %c4, %latch ]
  %a5 = phi i32 [ 6, %entry ], [ %c5, %latch ]
  %a6 = phi i32 [ 7, %entry ], [ %c6, %latch ]
  %a7 = phi i32 [ 8, %entry ], [ %c7, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %next_j, %inner ]
  %b0 = phi i32 [ %a0, %outer ], [ %c0, %inner ]
  %b1 = phi i32 [ %a1, %outer ], [ %c1, %inner ]
  %b2 = phi i32 [ %a2, %outer ], [ %c2, %inner ]
  %b3 = phi i32 [ %a3, %outer ], [ %c3, %inner ]
  %b4 = phi i32 [ %a4, %outer ], [ %c4, %inner ]
  %b5 = phi i32 [ %a5, %outer ], [ %c5, %inner ]
  %b6 = phi i32 [ %a6, %outer ], [ %c6, %inner ]
  %b7 = phi i32 [ %a7, %outer ], [ %c7, %inner ]
  %c0 = shl i32 %b0, 1
  %c1 = shl i32 %b1, 1
  %c2 = shl i32 %b2, 1
  %c3 = shl i32 %b3, 1
  %c4 = shl i32 %b4, 1
  %c5 = shl i32 %b5, 1
  %c6 = shl i32 %b6, 1
  %c7 = shl i32 %b7, 1
  %next_j = add i32 %j, 1
  %more_j = icmp ult i32 %next_j, %n
  br i1 %more_j, label %inner, label %latch
latch:
  %next_i = add i32 %i, 1
  %more_i = icmp ult i32 %next_i, %n
  br i1 %more_i, label %outer, label %done
done:
  %d0 = phi i32 [ 0, %entry ], [ %c0, %latch ]
  %d1 = phi i32 [ 0, %entry ], [ %c1, %latch ]
  %d2 = phi i32 [ 0, %entry ], [ %c2, %latch ]
  %d3 = phi i32 [ 0, %entry ], [ %c3, %latch ]
  %d4 = phi i32 [ 0, %entry ], [ %c4, %latch ]
  %d5 = phi i32 [ 0, %entry ], [ %c5, %latch ]
  %d6 = phi i32 [ 0, %entry ], [ %c6, %latch ]
  %d7 = phi i32 [ 0, %entry ], [ %c7, %latch ]
  %p0 = getelementptr i32, ptr %out, i32 0
  store i32 %d0, ptr %p0
  %p1 = getelementptr i32, ptr %out, i32 1
  store i32 %d1, ptr %p1
  %p2 = getelementptr i32, ptr %out, i32 2
  store i32 %d2, ptr %p2
  %p3 = getelementptr i32, ptr %out, i32 3
  store i32 %d3, ptr %p3
  %p4 = getelementptr i32, ptr %out, i32 4
  store i32 %d4, ptr %p4
  %p5 = getelementptr i32, ptr %out, i32 5
  store i32 %d5, ptr %p5
  %p6 = getelementptr i32, ptr %out, i32 6
  store i32 %d6, ptr %p6
  %p7 = getelementptr i32, ptr %out, i32 7
  store i32 %d7, ptr %p7
  ret void
}
; ---
; Addresses add the term that they share first, and only once.
; compile: --emit llvm
; has: getelementptr i8, ptr addrspace(1)
; lacks: add i64
; run: zeros:i8:8 i64:1 i64:0 i64:2 i64:4 i64:6
; out: arg0: i8[8] = [0, 1, 0, 2, 0, 3, 0, 4]
define ptx_kernel void @k(ptr %out, i64 %column, i64 %row0, i64 %row1, i64 %row2, i64 %row3) {
  %i0 = add i64 %row0, %column
  %p0 = getelementptr i8, ptr %out, i64 %i0
  store i8 1, ptr %p0
  %i1 = add i64 %row1, %column
  %p1 = getelementptr i8, ptr %out, i64 %i1
  store i8 2, ptr %p1
  %i2 = add i64 %row2, %column
  %p2 = getelementptr i8, ptr %out, i64 %i2
  store i8 3, ptr %p2
  %i3 = add i64 %row3, %column
  %p3 = getelementptr i8, ptr %out, i64 %i3
  store i8 4, ptr %p3
  ret void
}
; ---
; The length of a slice is known from its two ends, and a signed byte of a word is converted in place.
; compile:
; has: bfe.u32
; has: cvt.rn.f32.s16
; lacks: sub.s64
; run: zeros:f32:2 u32:65280
; out: arg0: f32[2] = [0.0, -1.0]
define ptx_kernel void @k(ptr %out, i32 %word) {
  %end = getelementptr i8, ptr %out, i64 4
  %1 = ptrtoint ptr %end to i64
  %2 = ptrtoint ptr %out to i64
  %length = sub i64 %1, %2
  %place = getelementptr i8, ptr %out, i64 %length
  %shifted = lshr i32 %word, 8
  %byte = trunc i32 %shifted to i8
  %wide = sext i8 %byte to i32
  %number = sitofp i32 %wide to float
  store float %number, ptr %place
  ret void
}
; ---
; Two edges into one block pass different values, one of which is the sum that is kept.
; run: zeros:i32:8 i32:3 i32:7
; out: arg0: i32[8] = [1, 2, 3, 4, 5, 6, 7, 8]
define ptx_kernel void @k(ptr %out, i32 %n, i32 %keeps) {
entry:
  %seventh = udiv i32 %keeps, 7
  %is_kept = icmp ne i32 %seventh, 0
  %is_empty = icmp eq i32 %n, 0
  br i1 %is_empty, label %done, label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %old0 = phi i32 [ 1, %entry ], [ %new0, %join ]
  %old1 = phi i32 [ 2, %entry ], [ %new1, %join ]
  %old2 = phi i32 [ 3, %entry ], [ %new2, %join ]
  %old3 = phi i32 [ 4, %entry ], [ %new3, %join ]
  %old4 = phi i32 [ 5, %entry ], [ %new4, %join ]
  %old5 = phi i32 [ 6, %entry ], [ %new5, %join ]
  %old6 = phi i32 [ 7, %entry ], [ %new6, %join ]
  %old7 = phi i32 [ 8, %entry ], [ %new7, %join ]
  br i1 %is_kept, label %join, label %replace
replace:
  %square = mul i32 %n, %n
  %cube = mul i32 %square, %n
  %fourth = mul i32 %cube, %n
  %fifth = mul i32 %fourth, %n
  %sixth = mul i32 %fifth, %n
  br label %join
join:
  %new0 = phi i32 [ %old0, %loop ], [ %sixth, %replace ]
  %new1 = phi i32 [ %old1, %loop ], [ %sixth, %replace ]
  %new2 = phi i32 [ %old2, %loop ], [ %sixth, %replace ]
  %new3 = phi i32 [ %old3, %loop ], [ %sixth, %replace ]
  %new4 = phi i32 [ %old4, %loop ], [ %sixth, %replace ]
  %new5 = phi i32 [ %old5, %loop ], [ %sixth, %replace ]
  %new6 = phi i32 [ %old6, %loop ], [ %sixth, %replace ]
  %new7 = phi i32 [ %old7, %loop ], [ %sixth, %replace ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %last0 = phi i32 [ 0, %entry ], [ %new0, %join ]
  %last1 = phi i32 [ 0, %entry ], [ %new1, %join ]
  %last2 = phi i32 [ 0, %entry ], [ %new2, %join ]
  %last3 = phi i32 [ 0, %entry ], [ %new3, %join ]
  %last4 = phi i32 [ 0, %entry ], [ %new4, %join ]
  %last5 = phi i32 [ 0, %entry ], [ %new5, %join ]
  %last6 = phi i32 [ 0, %entry ], [ %new6, %join ]
  %last7 = phi i32 [ 0, %entry ], [ %new7, %join ]
  %p0 = getelementptr i32, ptr %out, i32 0
  store i32 %last0, ptr %p0
  %p1 = getelementptr i32, ptr %out, i32 1
  store i32 %last1, ptr %p1
  %p2 = getelementptr i32, ptr %out, i32 2
  store i32 %last2, ptr %p2
  %p3 = getelementptr i32, ptr %out, i32 3
  store i32 %last3, ptr %p3
  %p4 = getelementptr i32, ptr %out, i32 4
  store i32 %last4, ptr %p4
  %p5 = getelementptr i32, ptr %out, i32 5
  store i32 %last5, ptr %p5
  %p6 = getelementptr i32, ptr %out, i32 6
  store i32 %last6, ptr %p6
  %p7 = getelementptr i32, ptr %out, i32 7
  store i32 %last7, ptr %p7
  ret void
}
