; Typed pointers, annotations and debug lines, in the spelling of LLVM 14.
target triple = "nvptx64-nvidia-cuda"

%node = type { %node*, i32 }

@tile = internal addrspace(3) global [8 x i32] undef
@chosen = addrspace(1) global i8* bitcast (void (%node*, i32*)* @walk to i8*)

define void @walk(%node* byval(%node) %first, i32* %out) !dbg !5 {
  %link = getelementptr %node, %node* %first, i64 0, i32 0, !dbg !8
  %next = load %node*, %node** %link, !dbg !8
  %bytes = bitcast %node* %next to i32*
  %value = load i32, i32* %bytes, !dbg !9
  call void @llvm.dbg.value(metadata i32 %value, metadata !11, metadata !DIExpression()), !dbg !9
  %old = atomicrmw add i32* getelementptr ([8 x i32], [8 x i32]* addrspacecast ([8 x i32] addrspace(3)* @tile to [8 x i32]*), i64 0, i64 2), i32 %value seq_cst
  %picked = add i32 %old, select (i1 icmp ult (i32* inttoptr (i64 64 to i32*), i32* bitcast (void (%node*, i32*)* @walk to i32*)), i32 1, i32 2)
  store i32 %picked, i32* %out, !dbg !8
  ret void
}

declare void @llvm.dbg.value(metadata, metadata, metadata)

!nvvm.annotations = !{!0}
!llvm.module.flags = !{!1, !2}
!llvm.ident = !{!3}
!llvm.dbg.cu = !{!4}
!0 = !{void (%node*, i32*)* @walk, !"kernel", i32 1, !"maxntidx", i32 128}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{i32 4, !"nvvm-reflect-ftz", i32 1}
!3 = !{!"clang version 14"}
!4 = distinct !DICompileUnit(language: DW_LANG_C, file: !6, emissionKind: FullDebug)
!5 = distinct !DISubprogram(name: "walk", file: !6, unit: !4, spFlags: DISPFlagDefinition)
!6 = !DIFile(filename: "walk.cu", directory: "/source")
!7 = !DIFile(filename: "list.h", directory: "/source")
!8 = !DILocation(line: 3, column: 5, scope: !5)
!9 = !DILocation(line: 40, column: 1, scope: !10)
!10 = distinct !DILexicalBlock(scope: !5, file: !7, line: 39)
!11 = !DILocalVariable(name: "value", scope: !10)
