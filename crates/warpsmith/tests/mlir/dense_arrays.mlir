// A dense value fills an array of any rank, of scalars of any width, or of vectors that have padding.
// prints: 3
// prints: -1
// prints: -3
// prints: ( 4, 5, 6 )
// prints: ( 4, 5, 6 )
// prints: ( 7, 7, 7 )
llvm.mlir.global constant @rows(dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>) : !llvm.array<2 x vector<3xi32>>
llvm.mlir.global constant @same(dense<7> : vector<2x3xi32>) : !llvm.array<2 x vector<3xi32>>

func.func @print_second(%rows: !llvm.array<2 x vector<3xi32>>) {
  %row = llvm.extractvalue %rows[1] : !llvm.array<2 x vector<3xi32>>
  vector.print %row : vector<3xi32>
  return
}

func.func @main() {
  %matrix = llvm.mlir.constant(dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>) : !llvm.array<2 x array<2 x f32>>
  %corner = llvm.extractvalue %matrix[1, 0] : !llvm.array<2 x array<2 x f32>>
  vector.print %corner : f32

  %wide = llvm.mlir.constant(dense<[-1, 3]> : tensor<2xi128>) : !llvm.array<2 x i128>
  %first = llvm.extractvalue %wide[0] : !llvm.array<2 x i128>
  %c64 = arith.constant 64 : i128
  %shifted = arith.shrui %first, %c64 : i128
  %high = arith.trunci %shifted : i128 to i64
  vector.print %high : i64

  %odd = llvm.mlir.constant(dense<[5, -3]> : tensor<2xi24>) : !llvm.array<2 x i24>
  %second = llvm.extractvalue %odd[1] : !llvm.array<2 x i24>
  vector.print %second : i24

  %rows = llvm.mlir.constant(dense<[[1, 2, 3], [4, 5, 6]]> : vector<2x3xi32>) : !llvm.array<2 x vector<3xi32>>
  call @print_second(%rows) : (!llvm.array<2 x vector<3xi32>>) -> ()
  %at_rows = llvm.mlir.addressof @rows : !llvm.ptr
  %stored = llvm.load %at_rows : !llvm.ptr -> !llvm.array<2 x vector<3xi32>>
  call @print_second(%stored) : (!llvm.array<2 x vector<3xi32>>) -> ()
  %at_same = llvm.mlir.addressof @same : !llvm.ptr
  %same = llvm.load %at_same : !llvm.ptr -> !llvm.array<2 x vector<3xi32>>
  call @print_second(%same) : (!llvm.array<2 x vector<3xi32>>) -> ()
  return
}
