; Values that swap round a loop, and one that is used after the loop has moved on.
; run: i32:3 zeros:i32:3
; out: arg1: i32[3] = [1, 2, 2]
define ptx_kernel void @k(i32 %n, ptr %out) {
entry:
  br label %loop
loop:
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %a, %loop ]
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %1 = insertelement <3 x i32> poison, i32 %a, i32 0
  %2 = insertelement <3 x i32> %1, i32 %b, i32 1
  %3 = insertelement <3 x i32> %2, i32 %i, i32 2
  store <3 x i32> %3, ptr %out
  ret void
}
; ---
; A dense run of cases gets a table, in spite of an outlier. The arms have effects, or they would become selects.
; run: --block 8 zeros:i8:8
; out: arg0: i8[8] = [30, 10, 20, 10, 9, 20, 10, 20]
; compile:
; has: brx.idx
; compile: --arch sm_50
; lacks: brx.idx
define ptx_kernel void @k(ptr %out) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %narrow = trunc i32 %thread to i8
  %value = add i8 %narrow, -1
  %place = getelementptr i8, ptr %out, i32 %thread
  switch i8 %value, label %done [ i8 0, label %ten  i8 1, label %twenty  i8 2, label %ten  i8 4, label %twenty
                                  i8 5, label %ten  i8 6, label %twenty  i8 -1, label %thirty ]
ten:
  store volatile i8 1, ptr %place
  br label %done
twenty:
  fence seq_cst
  br label %done
thirty:
  br label %done
done:
  %result = phi i8 [ 9, %entry ], [ 10, %ten ], [ 20, %twenty ], [ 30, %thirty ]
  store i8 %result, ptr %place
  ret void
}
; ---
; What cannot be reached never falls through into other code.
; compile: -O0
; has: trap;
; has: exit;
define void @f(i1 %c) {
  br i1 %c, label %never, label %fine
never:
  unreachable
fine:
  ret void
}
; ---
; A counter that starts below zero passes through the numbers just below zero.
; run: zeros:i8:5
; out: arg0: i8[5] = [1, 1, 1, 1, 0]
define ptx_kernel void @k(ptr %out) {
entry:
  br label %loop
loop:
  %i = phi i32 [ -8, %entry ], [ %next, %loop ]
  %index = add i32 %i, 8
  %place = getelementptr i8, ptr %out, i32 %index
  store i8 1, ptr %place
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, -4
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  ret void
}
!0 = !{!0, !{!"llvm.loop.unroll.count", i32 3}}
; ---
; A switch that only chooses constants reads them from tables. Its cases lie on both sides of zero, with a hole.
; compile:
; has: = {10, 11, 99, 13, 14, 15, 16};
; has: ld.global.nc.u16
; has: = {1, 0, 0, 1, 1, 0, 1};
; lacks: brx.idx
; run: --block 9 zeros:i16:9
; out: arg0: i16[9] = [-99, 10, -11, -99, 13, 14, -15, 16, -99]
define ptx_kernel void @k(ptr %out) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %narrow = trunc i32 %tid to i8
  %case = sub i8 %narrow, 4
  switch i8 %case, label %end [ i8 -3, label %a  i8 -2, label %b  i8 0, label %c  i8 1, label %d  i8 2, label %e  i8 3, label %f ]
a: br label %end
b: br label %end
c: br label %end
d: br label %end
e: br label %end
f: br label %end
end:
  %size = phi i16 [ 99, %entry ], [ 10, %a ], [ 11, %b ], [ 13, %c ], [ 14, %d ], [ 15, %e ], [ 16, %f ]
  %is_positive = phi i1 [ 0, %entry ], [ 1, %a ], [ 0, %b ], [ 1, %c ], [ 1, %d ], [ 0, %e ], [ 1, %f ]
  %negative = sub i16 0, %size
  %number = select i1 %is_positive, i16 %size, i16 %negative
  %place = getelementptr i16, ptr %out, i32 %tid
  store i16 %number, ptr %place
  ret void
}
