// Affine maps round down, and each iteration of a mapped `scf.forall` runs once, whatever the size of the launch.
// run: --sanitize
// prints: ( -3, 2, -2 )
// prints: [[2,   0,   4,   0,   6],
// prints: [12,   0,   14,   0,   16],
// prints: [22,   0,   24,   0,   26]]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant -7 : index
  %down = affine.apply affine_map<(x) -> (x floordiv 3)>(%n)
  %left = affine.apply affine_map<()[x] -> (x mod 3)>()[%n]
  %least = affine.min affine_map<(x) -> (-x * 2 - 1, x ceildiv 3)>(%n)
  %indices = vector.from_elements %down, %left, %least : vector<3xindex>
  %signed = arith.index_cast %indices : vector<3xindex> to vector<3xi32>
  vector.print %signed : vector<3xi32>

  %grid = memref.alloc() : memref<3x5xi32>
  %any = memref.cast %grid : memref<3x5xi32> to memref<*xi32>
  gpu.host_register %any : memref<*xi32>
  %zero = arith.constant 0 : i32
  affine.for %i = 1 to 16 {
    affine.store %zero, %grid[(%i - 1) floordiv 5, (%i - symbol(%c1)) mod 5] : memref<3x5xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c2, %sz = %c1) {
    scf.forall (%row) in (3) {
      scf.forall (%column) = (0) to (5) step (%c2) {
        %old = memref.load %grid[%row, %column] : memref<3x5xi32>
        %place = affine.apply affine_map<(i, j) -> (i * 10 + j + 2)>(%row, %column)
        %term = arith.index_cast %place : index to i32
        %new = arith.addi %old, %term : i32
        memref.store %new, %grid[%row, %column] : memref<3x5xi32>
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    gpu.terminator
  }
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
