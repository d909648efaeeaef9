// Vectors of several dimensions, over the matrix 1 2 3 / 4 5 6.
// prints: ( ( 1, 2, 3 ), ( 4, 5, 6 ) )
// prints: ( ( 2, 5 ), ( 3, 6 ), ( -1, -1 ) )
// prints: ( ( 4, 5, 6 ), ( 4, 5, 6 ) )
// prints: ( ( 1, 4 ), ( 2, -1 ), ( -1, -1 ) )
// prints: ( ( 15, 33 ), ( 33, 78 ) )
// prints: ( 4, 10, 18 )
// prints: ( ( 16, 20, 24 ), ( 20, 25, 30 ), ( 24, 30, 36 ) )
// prints: ( ( 4, 5, 6 ), ( 1, 2, 3 ), ( 4, 5, 6 ) )
// prints: ( ( 2, 3, 3 ), ( 5, 6, 6 ) )
// prints: ( 6, -1, 2 )
// prints: ( ( 1, 1, 1 ), ( 4, 5, 6 ) )
// prints: ( ( 1, 1, 2 ), ( 4, 4, 5 ) )
memref.global "private" @matrix : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -1 : i32
  %m = memref.get_global @matrix : memref<2x3xi32>
  %all = vector.transfer_read %m[%c0, %c0], %pad {in_bounds = [true, true]} : memref<2x3xi32>, vector<2x3xi32>
  vector.print %all : vector<2x3xi32>
  %past = vector.transfer_read %m[%c0, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<2x3xi32>, vector<3x2xi32>
  vector.print %past : vector<3x2xi32>
  %twice = vector.transfer_read %m[%c1, %c0], %pad {permutation_map = affine_map<(i, j) -> (0, j)>, in_bounds = [true, false]} : memref<2x3xi32>, vector<2x3xi32>
  vector.print %twice : vector<2x3xi32>
  %mask = arith.constant dense<[[true, true, false], [true, false, false]]> : vector<2x3xi1>
  %some = vector.transfer_read %m[%c0, %c0], %pad, %mask {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<2x3xi32>, vector<3x2xi32>
  vector.print %some : vector<3x2xi32>

  %turned = vector.transpose %all, [1, 0] : vector<2x3xi32> to vector<3x2xi32>
  %ones = arith.constant dense<1> : vector<2x2xi32>
  %square = vector.contract #product %all, %turned, %ones : vector<2x3xi32>, vector<3x2xi32> into vector<2x2xi32>
  vector.print %square : vector<2x2xi32>
  %unit = arith.constant dense<1> : vector<3xi32>
  %columns = vector.multi_reduction <mul>, %all, %unit [0] : vector<2x3xi32> to vector<3xi32>
  vector.print %columns : vector<3xi32>
  %row = vector.extract %all[1] : vector<3xi32> from vector<2x3xi32>
  %outer = vector.outerproduct %row, %row : vector<3xi32>, vector<3xi32>
  vector.print %outer : vector<3x3xi32>
  %mixed = vector.shuffle %all, %twice [1, 0, 2] : vector<2x3xi32>, vector<2x3xi32>
  vector.print %mixed : vector<3x3xi32>
  %right = vector.extract_strided_slice %all {offsets = [0, 1], sizes = [2, 2], strides = [1, 1]} : vector<2x3xi32> to vector<2x2xi32>
  %moved = vector.insert_strided_slice %right, %all {offsets = [0, 0], strides = [1, 1]} : vector<2x2xi32> into vector<2x3xi32>
  vector.print %moved : vector<2x3xi32>

  %offsets = arith.constant dense<[5, 100, 1]> : vector<3xi32>
  %ends = arith.constant dense<[true, false, true]> : vector<3xi1>
  %pads = vector.broadcast %pad : i32 to vector<3xi32>
  %picked = vector.gather %m[%c0, %c0] [%offsets], %ends, %pads : memref<2x3xi32>, vector<3xi32>, vector<3xi1>, vector<3xi32> into vector<3xi32>
  vector.print %picked : vector<3xi32>
  %replaced = vector.insert %unit, %all[0] : vector<3xi32> into vector<2x3xi32>
  vector.print %replaced : vector<2x3xi32>
  vector.transfer_write %all, %m[%c0, %c1] : vector<2x3xi32>, memref<2x3xi32>
  %written = vector.load %m[%c0, %c0] : memref<2x3xi32>, vector<2x3xi32>
  vector.print %written : vector<2x3xi32>
  return
}
