gpu.module @m [#rocdl.target<O = 3, chip = "gfx950", abi = "500", flags = {daz, fast}>] {
  llvm.func @all(%i: i32, %f: f32, %b: i1, %p: !llvm.ptr<1>, %s: i16, %l: i64, %v: vector<4xf32>, %h: vector<4xf16>,
                 %w: vector<16xf16>, %q: vector<4xi32>, %c: vector<8xi32>, %lds: !llvm.ptr<3>) attributes {rocdl.kernel} {
    %zero = llvm.mlir.constant(0 : i32) : i32
    %four = llvm.mlir.constant(4 : i32) : i32
    %0 = rocdl.workitem.id.y range <i32, 0, 64> : i32
    %1 = rocdl.workgroup.dim.x : i64
    %2 = rocdl.grid.dim.z : i32
    %3 = rocdl.wavefrontsize : i32
    rocdl.barrier
    rocdl.s.barrier
    rocdl.s.barrier.signal id = -1
    rocdl.s.barrier.wait id = -1
    rocdl.s.waitcnt 0
    rocdl.s.wait.dscnt 1
    rocdl.s.nop 2
    rocdl.s.sleep 3
    rocdl.s.setprio 1
    rocdl.sched.barrier 0
    rocdl.sched.group.barrier 8, 1, 0
    rocdl.iglp.opt 1
    %4 = rocdl.mbcnt.lo %i, %0 : (i32, i32) -> i32
    %5 = rocdl.ds_bpermute %4, %i : (i32, i32) -> i32
    %6 = rocdl.readlane %f, %i : (f32, i32) -> f32
    %7 = rocdl.readfirstlane %f : f32
    %8 = rocdl.ballot %b : i64
    %9 = rocdl.update.dpp %i, %5 with 273, 15, 7, true : i32
    %10 = rocdl.permlanex16 %f, %6, %i, %i, true, false : f32, i32
    %11 = rocdl.permlane16.swap %i, %9, false, true : (i32, i32) -> <(i32, i32)>
    %12 = rocdl.mfma.f32.16x16x16f16 %h, %h, %v, %zero, %zero, %zero : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
    %13 = rocdl.wmma.f16.16x16x16.f16 %w, %w, %w {opsel = true} : (vector<16xf16>, vector<16xf16>, vector<16xf16>) -> vector<16xf16>
    %14 = rocdl.wmma.i32.16x16x16.iu8 %q, %q, %c {signB = true} : (vector<4xi32>, vector<4xi32>, vector<8xi32>) -> vector<8xi32>
    %15 = rocdl.rcp %f f32 -> f32
    %16 = rocdl.fmed3 %f, %15, %7 : f32
    %17 = rocdl.cvt.pkrtz %f, %16 : vector<2xf16>
    %18 = rocdl.cvt.f32.fp8 %i[2] : f32
    %19 = rocdl.cvt.pk.f32.bf8 %i[true] : vector<2xf32>
    %20 = rocdl.cvt.pk.fp8.f32 %f, %18 -> %i[false] : i32
    %21 = rocdl.cvt.sr.bf8.f32 %f, %20 -> %i[3] : i32
    %rsrc = rocdl.make.buffer.rsrc %p, %s, %l, %i : <1> to <8>
    %22 = rocdl.raw.ptr.buffer.load %rsrc, %i, %zero, %zero : vector<2xf32>
    rocdl.raw.ptr.buffer.store %f, %rsrc, %i, %zero, %zero : f32
    rocdl.raw.ptr.buffer.atomic.fadd %f, %rsrc, %i, %zero, %zero : f32
    %23 = rocdl.raw.ptr.buffer.atomic.cmpswap %i, %21, %rsrc, %i, %zero, %zero : i32
    rocdl.raw.ptr.buffer.load.lds %rsrc, %lds, %four, %i, %zero, %zero, %zero
    rocdl.load.to.lds %p, %lds, 4, 8, 0 : <1>
    rocdl.global.load.lds %p, %lds, 4, 0, 0
    %24 = rocdl.ds.read.tr16.b64 %lds : <3> -> vector<4xf16>
    llvm.return
  }
}
