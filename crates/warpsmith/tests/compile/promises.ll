; An assumption makes a division a shift, and an assumed alignment lets loads merge.
; compile:
; has: ld.global.v2.b32
; has: shr.u32
; lacks: shr.s32
; run: iota:i32:4 i32:9
; out: arg0: i32[4] = [3, 1, 2, 3]
define ptx_kernel void @k(ptr %data, i32 %n) {
  %is_positive = icmp sgt i32 %n, 0
  call void @llvm.assume(i1 %is_positive)
  call void @llvm.assume(i1 true) [ "nonnull"(ptr %data), "align"(ptr %data, i64 8) ]
  %second = getelementptr i32, ptr %data, i32 1
  %a = load i32, ptr %data, align 4
  %b = load i32, ptr %second, align 4
  %quarter = sdiv i32 %n, 4
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %quarter
  store i32 %sum, ptr %data, align 4
  ret void
}
; ---
; What a branch says of a number holds only under it.
; compile:
; has: shr.u32
; has: shr.s32
; run: zeros:i32:1 i32:-9
; out: arg0: i32[1] = [-1]
define ptx_kernel void @k(ptr %out, i32 %n) {
  %is_positive = icmp sgt i32 %n, 0
  br i1 %is_positive, label %positive, label %after
positive:
  %quarter = sdiv i32 %n, 4
  store volatile i32 %quarter, ptr %out
  br label %after
after:
  %eighth = sdiv i32 %n, 8
  store volatile i32 %eighth, ptr %out
  ret void
}
; ---
; Storing a float does not change an int.
; compile:
; has: xor.b32
; lacks: 12345
define i32 @f(ptr %count, ptr %data, i32 %x) {
  %flipped = xor i32 %x, 12345
  store i32 %x, ptr %count, !tbaa !4
  store float 1.0, ptr %data, !tbaa !5
  %again = load i32, ptr %count, !tbaa !4
  %zero = sub i32 %again, %x
  %product = mul i32 %zero, %flipped
  %result = xor i32 %product, %x
  %last = xor i32 %result, 77
  ret i32 %last
}
!0 = !{!"Simple C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!1, !1, i64 0}
; ---
; It does where both lie in one buffer, though C does not allow that.
; run: zeros:i32:2 i32:0
; out: arg0: i32[2] = [1065353216, 1065353216]
define ptx_kernel void @k(ptr %data, i32 %i) {
  store i32 5, ptr %data, !tbaa !4
  %place = getelementptr float, ptr %data, i32 %i
  store float 1.0, ptr %place, !tbaa !5
  %again = load i32, ptr %data, !tbaa !4
  %second = getelementptr i32, ptr %data, i32 1
  store i32 %again, ptr %second, !tbaa !4
  ret void
}
!0 = !{!"Simple C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!1, !1, i64 0}
; ---
; A char may overlap anything.
; compile:
; has: st.b8
; has: ld.b32
define i32 @f(ptr %count, ptr %text) {
  store i32 5, ptr %count, !tbaa !4
  store i8 1, ptr %text, !tbaa !6
  %again = load i32, ptr %count, !tbaa !4
  ret i32 %again
}
!0 = !{!"Simple C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
!6 = !{!1, !1, i64 0}
