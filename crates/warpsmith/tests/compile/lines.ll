; A function that we inline, into which its producer has inlined another.
; run: iota:u32:1
; out: arg0: u32[1] = [3]
; compile: --arch sm_75
; has: .version 7.2
; has: .loc 2 20 3
; has: .loc 2 11 5, function_name $L__info_string
; has: , inlined_at 2 20 3
; has: .loc 1 2 7, function_name $L__info_string
; has: , inlined_at 2 11 5
; has: add.s32
; has: .loc 2 12 5, function_name $L__info_string
; has: st.global
; has: .loc 2 21 1
; has: .section .debug_str
; has: .b8 95,90,105,110,0
; compile: --arch sm_75 --ptx 7.1
; has: .loc 1 2 7
; lacks: inlined_at
define internal void @middle(ptr %data) !dbg !4 {
  %old = load i32, ptr %data, !dbg !8
  %new = add i32 %old, 3, !dbg !8
  store i32 %new, ptr %data, !dbg !9
  ret void, !dbg !9
}
define ptx_kernel void @k(ptr %data) !dbg !5 {
  call void @middle(ptr %data), !dbg !10
  ret void, !dbg !11
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!12}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "k.cu", directory: "/src")
!2 = !DIFile(filename: "inner.h", directory: "/src")
!3 = distinct !DISubprogram(name: "inner", linkageName: "_Zin", file: !2, type: !13, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "middle", file: !1, type: !13, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "k", file: !1, type: !13, spFlags: DISPFlagDefinition, unit: !0)
!6 = distinct !DILexicalBlock(scope: !3, file: !2)
!7 = distinct !DILocation(line: 11, column: 5, scope: !4)
!8 = !DILocation(line: 2, column: 7, scope: !6, inlinedAt: !7)
!9 = !DILocation(line: 12, column: 5, scope: !4)
!10 = !DILocation(line: 20, column: 3, scope: !5)
!11 = !DILocation(line: 21, column: 1, scope: !5)
!12 = !{i32 2, !"Debug Info Version", i32 3}
!13 = !DISubroutineType(types: !{})
