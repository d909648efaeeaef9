// Each element of a memref has bytes of its own, while a vector's lanes are packed.
// prints: ( 1, 0, 1, 1 )
// prints: 1
// prints: ( 0, 1, 1, 1 )
// prints: ( 3, -2, 5, -2 )
// prints: -2
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %bits = memref.alloca() : memref<5xi1>
  %pattern = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %true = arith.constant true
  vector.store %pattern, %bits[%c0] : memref<5xi1>, vector<4xi1>
  %whole = vector.transfer_read %bits[%c0], %true {in_bounds = [true]} : memref<5xi1>, vector<4xi1>
  vector.print %whole : vector<4xi1>
  %last = memref.load %bits[%c3] : memref<5xi1>
  vector.print %last : i1
  %first_three = vector.constant_mask [3] : vector<4xi1>
  %masked = vector.maskedload %bits[%c1], %first_three, %pattern : memref<5xi1>, vector<4xi1>, vector<4xi1> into vector<4xi1>
  vector.print %masked : vector<4xi1>

  %nibbles = memref.alloca() : memref<4xi4>
  %low = arith.constant dense<-2> : vector<4xi4>
  %high = arith.constant dense<[3, 4, 5, 6]> : vector<4xi4>
  %even = arith.constant dense<[true, false, true, false]> : vector<4xi1>
  vector.store %low, %nibbles[%c0] : memref<4xi4>, vector<4xi4>
  vector.maskedstore %nibbles[%c0], %even, %high : memref<4xi4>, vector<4xi1>, vector<4xi4>
  %mixed = vector.load %nibbles[%c0] : memref<4xi4>, vector<4xi4>
  vector.print %mixed : vector<4xi4>
  %fourth = memref.load %nibbles[%c3] : memref<4xi4>
  vector.print %fourth : i4
  return
}
