memref.global "private" @g : memref<2xf32> = uninitialized {alignment = 16 : i64}
func.func private @declared(i32 {acme.x}) -> (i32 {acme.y}, f32)
func.func @f(%i: i32, %f: f32, %n: index, %c: i1, %m: memref<?x4xf32>, %v: vector<4xf32>, %k: vector<4xi1>, %b: memref<64xi8>) {
  %true = arith.constant true
  %0 = arith.addi %i, %i overflow<nsw> : i32
  %1 = arith.divsi %i, %i exact : i32
  %2 = arith.mulf %f, %f fastmath<nnan,contract> : f32
  %3:2 = arith.addui_extended %i, %i : i32, i1
  %4:2 = arith.mulsi_extended %i, %i : i32
  %5 = arith.truncf %f toward_zero : f32 to f16
  %6 = arith.extf %f fastmath<fast> : f32 to f64
  %7 = arith.trunci %i overflow<nuw> : i32 to i8
  %8 = arith.select %k, %v, %v : vector<4xi1>, vector<4xf32>
  %9 = arith.cmpf uno, %v, %v : vector<4xf32>
  %10 = math.fpowi %f, %i : f32, i32
  %11 = math.isnan %f : f32
  %12 = math.clampf %f to [%f, %f] : f32
  %13 = index.bool.constant true
  %14 = index.sizeof
  %15 = ub.poison : i32
  %16 = builtin.unrealized_conversion_cast %n : index to i64
  cf.assert %c, "it holds"
  scf.for unsigned %j = %i to %i step %i : i32 {
  }
  %17 = scf.execute_region -> i32 {
    scf.yield %i : i32
  }
  %18 = scf.parallel (%x, %y) = (%n, %n) to (%n, %n) step (%n, %n) init (%f) -> f32 {
    scf.reduce(%f : f32) {
    ^bb0(%l: f32, %r: f32):
      scf.reduce.return %l : f32
    }
  }
  scf.index_switch %n
  case 2 {
    scf.yield
  }
  default {
  }
  %19 = memref.alloca(%n) : memref<?xf32>
  %20 = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [1] : memref<?x4xf32> to memref<?xf32>
  %21:6 = memref.extract_strided_metadata %m : memref<?x4xf32> -> memref<f32>, index, index, index, index, index
  %22 = memref.collapse_shape %m [[0, 1]] : memref<?x4xf32> into memref<?xf32>
  %23 = memref.expand_shape %22 [[0, 1]] output_shape [%n, 4] : memref<?xf32> into memref<?x4xf32>
  %24 = memref.assume_alignment %m, 16 : memref<?x4xf32>
  %25 = memref.memory_space_cast %m : memref<?x4xf32> to memref<?x4xf32, 1>
  %26 = memref.rank %m : memref<?x4xf32>
  %27 = memref.view %b[%n][%n] : memref<64xi8> to memref<?xf32>
  %28 = vector.from_elements %f, %f : vector<2xf32>
  %29:4 = vector.to_elements %v : vector<4xf32>
  %30 = vector.extract %v[%n] : f32 from vector<4xf32>
  %31 = vector.bitcast %v : vector<4xf32> to vector<2xi64>
  %32 = vector.step : vector<4xindex>
  %33 = vector.create_mask %n : vector<4xi1>
  %34 = vector.constant_mask [2] : vector<4xi1>
  %35 = vector.maskedload %22[%n], %k, %v : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %22[%n], %k, %v : memref<?xf32>, vector<4xi1>, vector<4xf32>
  %36 = vector.reduction <mul>, %v, %f fastmath<reassoc> : vector<4xf32> into f32
  vector.print %f : f32 punctuation <comma>
  %37 = memref.atomic_rmw xori %7, %b[%n] : (i8, memref<64xi8>) -> i8
  %38 = memref.atomic_rmw andi %7, %b[%n] : (i8, memref<64xi8>) -> i8
  %39 = memref.atomic_rmw minnumf %f, %22[%n] : (f32, memref<?xf32>) -> f32
  %40 = func.constant @declared : (i32) -> (i32, f32)
  %41:2 = func.call_indirect %40(%i) : (i32) -> (i32, f32)
  %42 = vector.transfer_read %m[%n, %n], %f, %k : memref<?x4xf32>, vector<4xf32>
  vector.transfer_write %v, %22[%n] {in_bounds = [true]} : vector<4xf32>, memref<?xf32>
  %43 = vector.interleave %v, %v : vector<4xf32> -> vector<8xf32>
  %44 = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  %45 = vector.insert_strided_slice %44, %v {offsets = [2], strides = [1]} : vector<2xf32> into vector<4xf32>
  cf.switch %i : i32, [
    default: ^a(%i : i32),
    4: ^a(%0 : i32)
  ]
^a(%z: i32):
  return
}
