// One lane works on what all lanes hold, and deals it out again.
// run: --sanitize
// prints: ( 0, 1024, 1, 1025, 31, 1055 )
// prints: 5
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %pairs = gpu.alloc host_shared () : memref<32x2xi32>
  %chosen = gpu.alloc host_shared () : memref<32xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%lane, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %own = arith.index_cast %lane : index to i32
    %one = vector.broadcast %own : i32 to vector<1xi32>
    %pair = gpu.warp_execute_on_lane_0(%lane)[32] args(%one : vector<1xi32>) -> (vector<2xi32>) {
    ^bb0(%all: vector<32xi32>):
      %far = arith.constant dense<1024> : vector<32xi32>
      %more = arith.addi %all, %far : vector<32xi32>
      %both = vector.interleave %all, %more : vector<32xi32> -> vector<64xi32>
      gpu.yield %both : vector<64xi32>
    }
    vector.store %pair, %pairs[%lane, %c0] : memref<32x2xi32>, vector<2xi32>
    %five = arith.constant 5 : i32
    %fifth = gpu.subgroup_broadcast %own, specific_lane %five : i32
    memref.store %fifth, %chosen[%lane] : memref<32xi32>
    gpu.terminator
  }
  %rows = vector.load %pairs[%c0, %c0] : memref<32x2xi32>, vector<32x2xi32>
  %flat = vector.shape_cast %rows : vector<32x2xi32> to vector<64xi32>
  %ends = vector.shuffle %flat, %flat [0, 1, 2, 3, 62, 63] : vector<64xi32>, vector<64xi32>
  vector.print %ends : vector<6xi32>
  %second = memref.load %chosen[%c1] : memref<32xi32>
  vector.print %second : i32
  return
}
