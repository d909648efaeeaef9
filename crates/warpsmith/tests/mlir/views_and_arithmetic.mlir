// Views of the matrix 0 1 2 / 3 4 5, and the ops that are several instructions.
// prints: [1,  4]
// prints: [[0,   1],
// prints: [2,   3],
// prints: [4,   5]]
// prints: 15
// prints: ( 4, -3, -3, 4 )
// prints: ( 3, -4, -4, 3 )
// prints: ( 49, 0, 49, 0 )
// prints: ( 4, 5, -7, -7 )
// prints: ( 4, 5, 0, 0 )
// prints: ( 7, 7, 5, 0 )
// prints: 0.5205
// fails: assertion failed: the end
memref.global "private" constant @matrix : memref<2x3xi32> = dense<[[0, 1, 2], [3, 4, 5]]>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %matrix = memref.get_global @matrix : memref<2x3xi32>
  %column = memref.subview %matrix[0, 1] [2, 1] [1, 1] : memref<2x3xi32> to memref<2xi32, strided<[3], offset: 1>>
  %copy = memref.alloca() : memref<2xi32>
  memref.copy %column, %copy : memref<2xi32, strided<[3], offset: 1>> to memref<2xi32>
  %a = memref.cast %copy : memref<2xi32> to memref<*xi32>
  call @printMemrefI32(%a) : (memref<*xi32>) -> ()
  %flat = memref.collapse_shape %matrix [[0, 1]] : memref<2x3xi32> into memref<6xi32>
  %tall = memref.expand_shape %flat [[0, 1]] output_shape [3, 2] : memref<6xi32> into memref<3x2xi32>
  %b = memref.cast %tall : memref<3x2xi32> to memref<*xi32>
  call @printMemrefI32(%b) : (memref<*xi32>) -> ()
  %zero = arith.constant 0 : i32
  %sum = scf.parallel (%i) = (%c0) to (%c6) step (%c1) init (%zero) -> i32 {
    %x = memref.load %flat[%i] : memref<6xi32>
    scf.reduce(%x : i32) {
    ^bb0(%l: i32, %r: i32):
      %both = arith.addi %l, %r : i32
      scf.reduce.return %both : i32
    }
  }
  vector.print %sum : i32
  %sevens = arith.constant dense<[7, 7, -7, -7]> : vector<4xi32>
  %twos = arith.constant dense<[2, -2, 2, -2]> : vector<4xi32>
  %up = arith.ceildivsi %sevens, %twos : vector<4xi32>
  vector.print %up : vector<4xi32>
  %down = arith.floordivsi %sevens, %twos : vector<4xi32>
  vector.print %down : vector<4xi32>
  %power = math.ipowi %sevens, %twos : vector<4xi32>
  vector.print %power : vector<4xi32>
  %mask = vector.create_mask %c2 : vector<4xi1>
  %tail = vector.maskedload %flat[%c4], %mask, %sevens : memref<6xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %tail : vector<4xi32>
  %padded = vector.transfer_read %matrix[%c1, %c1], %zero : memref<2x3xi32>, vector<4xi32>
  vector.print %padded : vector<4xi32>
  %middle = vector.extract_strided_slice %padded {offsets = [1], sizes = [2], strides = [1]} : vector<4xi32> to vector<2xi32>
  %joined = vector.insert_strided_slice %middle, %sevens {offsets = [2], strides = [1]} : vector<2xi32> into vector<4xi32>
  vector.print %joined : vector<4xi32>
  %half = arith.constant 0.5 : f32
  %erf = math.erf %half : f32
  vector.print %erf : f32
  %false = arith.constant false
  cf.assert %false, "the end"
  return
}
func.func private @printMemrefI32(memref<*xi32>)
