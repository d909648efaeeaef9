; The interpreter does not test that memory is accessed only as the type that it holds, but the compiler can do without that.
; check: iota:u32:2 i32:0
; error: the kernel is probably at fault
; error: (strict aliasing) are ignored
define i32 @pun(ptr %bits, ptr %real) noinline {
  store i32 5, ptr %bits, !tbaa !4
  store float 1.0, ptr %real, !tbaa !5
  %again = load i32, ptr %bits, !tbaa !4
  ret i32 %again
}

define ptx_kernel void @k(ptr %out, i32 %distance) {
  %other = getelementptr i32, ptr %out, i32 %distance
  %found = call i32 @pun(ptr %out, ptr %other)
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %found, ptr %second
  ret void
}
!0 = !{!"Simple C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
