// fails: not registered
func.func @main() {
  %c1 = arith.constant 1 : index
  %cell = memref.alloc() : memref<index>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    memref.store %tx, %cell[] : memref<index>
    gpu.terminator
  }
  return
}
