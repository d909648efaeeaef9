//! What only AMD's GPUs have: the work of a wave's active lanes, buffers, and the instructions behind intrinsics.

use super::Writer;
use super::types::{DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, Type, int};

/// What code is compiled for.
#[derive(Clone, Copy)]
pub struct AmdGpu {
    pub processor: &'static str,
    pub lanes: u32,
}

impl AmdGpu {
    fn is_cdna(self) -> bool {
        self.processor.starts_with("gfx9")
    }

    /// The last word of a descriptor whose range is counted in bytes.
    fn buffer_flags(self) -> u32 {
        if self.is_cdna() { 0x2_7000 } else { 0x3102_7000 }
    }
}

impl Writer {
    /// Whichever lanes are here take part.
    pub(super) fn across_lanes(&mut self, gpu: AmdGpu) {
        let ty = self.pick(&[I32, I32, I32, I64, I16, I16.vector(2), I32.vector(3)]);
        let suffix = ty.suffix();
        let mask = int(gpu.lanes);
        let offered = self.expression(ty, 1);
        let word = self.expression(I32, 1);
        let (ty, result) = match self.random.u8(..12) {
            0 | 1 => (mask, self.ballot(gpu)),
            2 | 3 => (ty, value!(self, "call {ty} @llvm.amdgcn.readfirstlane.{suffix}({ty} {offered})")),
            4 => {
                let lane = self.last_lane(gpu);
                (ty, value!(self, "call {ty} @llvm.amdgcn.readlane.{suffix}({ty} {offered}, i32 {lane})"))
            }
            5 => {
                let lane = self.last_lane(gpu);
                let new = value!(self, "call {ty} @llvm.amdgcn.readfirstlane.{suffix}({ty} {})", self.operand(ty, 1));
                (ty, value!(self, "call {ty} @llvm.amdgcn.writelane.{suffix}({ty} {new}, i32 {lane}, {ty} {offered})"))
            }
            6 => {
                let lanes = value!(self, "lshr {mask} {}, {}", self.ballot(gpu), self.random.u8(..3));
                (I1, value!(self, "call i1 @llvm.amdgcn.inverse.ballot.{mask}({mask} {lanes})"))
            }
            7 => {
                let name = self.pick(&["add", "and", "or", "xor", "min", "max", "umin", "umax"]);
                (I32, value!(self, "call i32 @llvm.amdgcn.wave.reduce.{name}.i32(i32 {word}, i32 0)"))
            }
            8 => {
                let address = value!(self, "shl i32 {}, 2", value!(self, "and i32 {}, 7", self.expression(I32, 0)));
                let name = self.pick(&["bpermute", "bpermute", "permute"]);
                (I32, value!(self, "call i32 @llvm.amdgcn.ds.{name}(i32 {address}, i32 {word})"))
            }
            9 if gpu.is_cdna() || self.random.bool() => {
                (I32, value!(self, "call i32 @llvm.amdgcn.ds.swizzle(i32 {word}, i32 {})", self.random.u16(..0x8100)))
            }
            9 => {
                let name = self.pick(&["permlane16", "permlanex16"]);
                let old = self.operand(I32, 1);
                let digits = format!("i32 {}, i32 %n", self.random.i32(..));
                let flags = format!("i1 false, i1 {}", self.random.bool());
                (I32, value!(self, "call i32 @llvm.amdgcn.{name}.i32(i32 {old}, i32 {word}, {digits}, {flags})"))
            }
            _ => {
                let old = self.operand(ty, 1);
                let own = if gpu.is_cdna() { [0x130, 0x138, 0x142] } else { [0x151, 0x162, 0x165] };
                let quad = self.random.u32(..0x100);
                let control = self.pick(&[&[quad, quad, 0x101, 0x111, 0x112, 0x124, 0x140, 0x141][..], &own].concat());
                let [rows, banks] = [(); 2].map(|()| self.pick(&[15, 15, 15, 5, 10]));
                let rules = format!("i32 {control}, i32 {rows}, i32 {banks}, i1 {}", self.random.bool());
                (ty, value!(self, "call {ty} @llvm.amdgcn.update.dpp.{suffix}({ty} {old}, {ty} {offered}, {rules})"))
            }
        };
        self.scope.values.push((ty, result.clone()));
        self.assign(result, ty);
    }

    fn ballot(&mut self, gpu: AmdGpu) -> String {
        let mask = int(gpu.lanes);
        value!(self, "call {mask} @llvm.amdgcn.ballot.{mask}(i1 {})", self.operand(I1, 3))
    }

    /// Of those that are active.
    fn last_lane(&mut self, gpu: AmdGpu) -> String {
        let mask = int(gpu.lanes);
        let active = value!(self, "call {mask} @llvm.amdgcn.ballot.{mask}(i1 true)");
        let above = value!(self, "call {mask} @llvm.ctlz.{mask}({mask} {active}, i1 true)");
        value!(self, "sub i32 {}, {}", gpu.lanes - 1, self.converted(above, mask, I32))
    }

    /// All lanes of every wave must be here.
    pub(super) fn multiply_matrices(&mut self, gpu: AmdGpu) {
        let (name, factor, lanes) = match (gpu.processor, gpu.lanes) {
            ("gfx90a", _) => ("mfma.i32.16x16x16i8", I32, 4),
            ("gfx942" | "gfx950", _) => ("mfma.i32.16x16x32.i8", I64, 4),
            ("gfx1100", lanes) => ("wmma.i32.16x16x16.iu8", I32.vector(4), 256 / lanes),
            ("gfx1201", 32) => ("wmma.i32.16x16x16.iu8", I32.vector(2), 8),
            _ => return self.across_lanes(gpu),
        };
        let ty = I32.vector(lanes);
        let [a, b] = [(); 2].map(|()| self.expression(factor, 1));
        let mut sum = self.operand(ty, 1);
        for _ in 0..self.random.u8(1..3) {
            let arguments = match gpu.is_cdna() {
                true => format!("{factor} {a}, {factor} {b}, {ty} {sum}, i32 0, i32 0, i32 0"),
                false => format!("i1 true, {factor} {a}, i1 false, {factor} {b}, {ty} {sum}, i1 false"),
            };
            sum = value!(self, "call {ty} @llvm.amdgcn.{name}({arguments})");
        }
        let total = value!(self, "call i32 @llvm.vector.reduce.add.{}({ty} {sum})", ty.suffix());
        self.assign(total, I32);
    }

    /// Some accesses are out of range. The descriptor of a thread's own memory differs between lanes.
    pub(super) fn through_buffer(&mut self, gpu: AmdGpu) {
        let is_own = self.regions.contains(&"%global") && self.random.bool();
        let region = if is_own { "%global" } else { "%common" };
        let size = self.pick(&[16, 32, 48]);
        let parts = format!("ptr {region}, i16 0, i64 {size}, i32 {}", gpu.buffer_flags());
        let descriptor = value!(self, "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0({parts})");
        let ty = self.pick(&[I8, I16, I32, I32, I32.vector(2), I32.vector(4)]);
        let bytes = ty.total_bits() / 8;
        let offset = value!(self, "and i32 {}, {}", self.expression(I32, 0), 32 - bytes);
        let offset = value!(self, "add i32 {offset}, {}", bytes * self.random.u32(..3));
        let place = format!("ptr addrspace(8) {descriptor}, i32 {offset}, i32 0, i32 0");
        let name = "llvm.amdgcn.raw.ptr.buffer";
        let suffix = ty.suffix();
        let value = self.expression(ty, 1);
        let found = match self.random.u8(..3) {
            0 if is_own => return put!(self, "call void @{name}.store.{suffix}({ty} {value}, {place})"),
            1 if is_own && ty == I32 => {
                let update = self.pick(&["add", "swap", "umin", "xor", "inc"]);
                value!(self, "call i32 @{name}.atomic.{update}.i32(i32 {value}, {place})")
            }
            _ => value!(self, "call {ty} @{name}.load.{suffix}({place})"),
        };
        self.assign(found, ty);
    }

    /// One that only computes, and exactly.
    pub(super) fn amd_intrinsic(&mut self) {
        let float = self.pick(&[FLOAT, FLOAT, DOUBLE, HALF]);
        let rows = [
            ("ubfe.i32", I32, &[I32; 3][..]),
            ("sbfe.i32", I32, &[I32; 3]),
            ("perm", I32, &[I32; 3]),
            ("alignbyte", I32, &[I32; 3]),
            ("sad.u8", I32, &[I32; 3]),
            ("mul.u24", I32, &[I32; 2]),
            ("mulhi.i24", I32, &[I32; 2]),
            ("mbcnt.lo", I32, &[I32; 2]),
            ("sffbh.i32", I32, &[I32]),
            ("cvt.pk.i16", I16.vector(2), &[I32; 2]),
            ("cvt.pkrtz", HALF.vector(2), &[FLOAT; 2]),
            ("fract", float, &[float]),
            ("frexp.mant", float, &[float]),
            ("class", I1, &[float, I32]),
            ("qsad.pk.u16.u8", I64, &[I64, I32, I64]),
        ];
        let (name, ty, params) = self.pick(&rows);
        let mut argument = |&param: &Type| {
            let value = self.operand(param, 2);
            // The class of a NaN depends on its bits.
            format!("{param} {}", if param.float.is_some() { self.without_nan(value, param) } else { value })
        };
        let arguments: Vec<_> = params.iter().map(&mut argument).collect();
        let suffix =
            if params[0] == float && !name.starts_with("cvt") { format!(".{}", float.suffix()) } else { String::new() };
        let result = value!(self, "call {ty} @llvm.amdgcn.{name}{suffix}({})", arguments.join(", "));
        self.scope.values.push((ty, result.clone()));
        self.assign(result, ty);
    }
}
