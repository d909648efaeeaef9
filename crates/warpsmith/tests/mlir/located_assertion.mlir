// An assertion in a kernel is named by its location, for each thread that fails it.
// fails: solver.py:41: step: block: [0,0,0], thread: [1,0,0] Assertion `only the first` failed.
// fails: thread: [2,0,0]
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %is_first = arith.cmpi eq, %tx, %c0 : index
    cf.assert %is_first, "only the first" loc("step"("solver.py":41:4))
    gpu.terminator
  }
  return
}
