//! The matrices of a warp group: `nvvm.wgmma.mma_async`, which no intrinsic stands for, and `nvgpu.warpgroup.*`.

use warpsmith_base::Result;
use warpsmith_intrinsics::space;
use warpsmith_ir::{Asm, Build, Flags, Op as Ir, Type, Value};
use warpsmith_llvm::lower::{asm_effects, cast};

use super::Parts;
use super::body::Body;
use super::types::{WARPGROUP, packed};
use crate::attribute::Separated;
use crate::syntax::recipe;
use crate::{self as mlir, Attr, Op};

/// Of each instruction's sums.
const ROWS: i64 = 64;
/// Of each instruction's factors, along the dimension that is summed.
const DEPTH_BYTES: i64 = 32;
/// A descriptor counts in these.
const UNIT_BYTES: i64 = 16;

/// One `wgmma.mma_async`.
struct Product<'a> {
    /// Its shape and its types.
    modifiers: &'a str,
    /// Whether it adds to the sums, or replaces them.
    adds: bool,
    /// The signs and the transpositions, each after a comma.
    immediates: &'a str,
}

impl Body<'_, '_> {
    pub fn stated_warpgroup_product(&mut self, op: &Op) -> Result<Value> {
        let resolve = |text| recipe::resolve(text, op, self.unit.values);
        let modifiers =
            resolve("{shape}{satfinite|satfinite=.satfinite|*=}.{typeD}.{typeA}.{typeB}{typeA|b1=.and.popc|*=}")?;
        let signs = resolve("{typeD|s32=|*=, {scaleA|one=1|neg=-1}, {scaleB|one=1|neg=-1}}")?;
        let transpositions = resolve("{typeA|f16,bf16=, {layoutA|row=0|col=1}, {layoutB|row=1|col=0}|*=}")?;
        let adds = resolve("{scaleD|zero=|one=one}")? == "one";
        if !modifiers.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.') {
            return Err(op.fault("needs a valid shape and valid types"));
        }
        let whole = self.one(op, "sums")?;
        let ty = self.builder.ty(whole);
        let count = match self.type_of(op.operands[0]) {
            mlir::Type::Struct(sums) if (2..=128).contains(&sums.fields.len()) => sums.fields.len(),
            _ => return Err(op.fault("needs a struct of 2 to 128 registers")),
        };
        let sums = self.unpack(whole, count)?;
        let product = Product { modifiers: &modifiers, adds, immediates: &(signs + &transpositions) };
        let sums = self.multiply(&product, &sums, [self.one(op, "a")?, self.one(op, "b")?])?;
        Ok(self.builder.make(Ir::Build, ty, &sums))
    }

    fn multiply(&mut self, product: &Product, sums: &[Value], descriptors: [Value; 2]) -> Result<Parts> {
        let Product { modifiers, adds, immediates } = *product;
        let count = sums.len();
        let registers = Separated((0..count).map(|index| format!("${index}")));
        let template = format!(
            "{{ .reg .pred adds; setp.ne.b32 adds, {}, 0; \
             wgmma.mma_async.sync.aligned.{modifiers} {{{registers}}}, ${count}, ${}, adds{immediates}; }}",
            u8::from(adds),
            count + 1
        );
        let types: Vec<Type> = sums.iter().map(|&sum| self.builder.ty(sum)).collect();
        let outputs = Separated(types.iter().map(|&ty| if ty == Type::F32 { "=f" } else { "=r" }));
        let constraints = format!("{outputs},l,l,{}", Separated(0..count)).replace(' ', "");
        let asm = Asm { template: template.into(), constraints: constraints.into() };
        let effects = asm_effects(self.target(), &asm, true);
        let operation = Ir::Asm(self.builder.context.asms.push(asm), effects);
        let ty = packed(&mut self.builder.context.types, &types)?;
        let whole = self.builder.make(operation, ty, &[&descriptors, sums].concat());
        self.unpack(whole, count)
    }

    /// `action` is what follows `nvgpu.warpgroup.`.
    pub fn warpgroup(&mut self, op: &Op, action: &str) -> Result<Value> {
        match action {
            "generate.descriptor" => self.matrix_descriptor(op),
            "mma" => self.warpgroup_product(op),
            "mma.store" => self.store_sums(op),
            _ => self.result_type(op).map(|ty| self.builder.constant(ty, 0)),
        }
    }

    /// The two sizes and the element of the matrix that a parameter of an operand's type has.
    fn matrix_in(&self, op: &Op, group: &str, parameter: &str) -> Result<([i64; 2], mlir::Type)> {
        match self.type_of(op.group(group)[0]).parameter(parameter).and_then(Attr::ty) {
            Some(ty) if let &[rows @ 1..=4096, columns @ 1..=4096] = ty.shape() => {
                Ok(([rows, columns], ty.element().clone()))
            }
            _ => Err(op.fault(format!("needs types whose `{parameter}` has two fixed dimensions"))),
        }
    }

    fn matrix_descriptor(&mut self, op: &Op) -> Result<Value> {
        let ([rows, _], _) = self.matrix_in(op, "map", "tensor")?;
        let (mode, row_bytes): (i64, i64) =
            match self.type_of(op.operands[1]).parameter("swizzle").map(Attr::to_string).as_deref() {
                Some("swizzle_128b") => (1, 128),
                Some("swizzle_64b") => (2, 64),
                Some("swizzle_32b") => (3, 32),
                _ => return Err(op.fault("needs a tensor map with a swizzle")),
            };
        let leading = (rows * row_bytes / UNIT_BYTES) & 0x3fff;
        let stride = 8 * row_bytes / UNIT_BYTES;
        let address = self.address_in(space::SHARED, op, ["memref", "indices"])?;
        let address = cast(&mut self.builder, Ir::PtrToInt, address, Type::I64, Flags::empty());
        let units = self.builder.binary_const(Ir::Udiv, address, UNIT_BYTES);
        let start = self.builder.binary_const(Ir::And, units, 0x3fff);
        Ok(self.builder.binary_const(Ir::Or, start, mode << 62 | stride << 32 | leading << 16))
    }

    /// How far a descriptor moves from one instruction to the next along the dimension that is summed.
    fn depth_step(&mut self, descriptor: Value, is_transposed: bool) -> Value {
        if !is_transposed {
            return self.index(DEPTH_BYTES / UNIT_BYTES);
        }
        // Only halves can be transposed, so that is sixteen rows. The descriptor has the distance of eight.
        let high = self.builder.binary_const(Ir::Lshr, descriptor, 32);
        let stride = self.builder.binary_const(Ir::And, high, 0x3fff);
        self.builder.binary(Ir::Add, stride, stride)
    }

    fn warpgroup_product(&mut self, op: &Op) -> Result<Value> {
        let ([m, depth], factor) = self.matrix_in(op, "a", "tensor")?;
        let (_, other) = self.matrix_in(op, "b", "tensor")?;
        let ([rows, n], sum) = self.matrix_in(op, "sums", "fragmented")?;
        let name = |ty: &mlir::Type| match &*ty.to_string() {
            "f16" => Ok(("f16", 2)),
            "bf16" => Ok(("bf16", 2)),
            "f32" | "tf32" => Ok(("tf32", 4)),
            "f8E4M3FN" => Ok(("e4m3", 1)),
            "f8E5M2" => Ok(("e5m2", 1)),
            "i8" | "si8" => Ok(("s8", 1)),
            "ui8" => Ok(("u8", 1)),
            _ => Err(op.fault(format!("cannot multiply {ty}"))),
        };
        let (a_name, bytes) = name(&factor)?;
        let k = DEPTH_BYTES / bytes;
        if m != rows || m % ROWS != 0 || n % 8 != 0 || n > 256 || depth % k != 0 {
            return Err(op.fault(format!("needs sizes that are multiples of {ROWS}x8x{k}, and at most 256 columns")));
        }
        let is_transposed = ["transposeA", "transposeB"].map(|flag| op.has(flag));
        let immediates = match (bytes, is_transposed) {
            (2, [a, b]) => format!(", 1, 1, {}, {}", u8::from(a), u8::from(b)),
            (_, [false, false]) => if sum.is_float() { ", 1, 1" } else { "" }.to_owned(),
            _ => return Err(op.fault("can transpose only f16 and bf16")),
        };
        let sum_name = sum.to_string().replace('i', "s");
        let modifiers = format!("m{ROWS}n{n}k{k}.{sum_name}.{a_name}.{}", name(&other)?.0);
        let product = Product { modifiers: &modifiers, adds: true, immediates: &immediates };

        let starts = [self.one(op, "a")?, self.one(op, "b")?];
        let steps = [0, 1].map(|factor| self.depth_step(starts[factor], is_transposed[factor]));
        let before = self.one(op, "sums")?;
        let registers = self.registers(op, before, false)?;
        let mut after = Parts::new();
        self.intrinsic("wgmma.fence.sync.aligned", &[], Type::VOID)?;
        for (tile, sums) in (0..).zip(registers.chunks(registers.len() / (m / ROWS) as usize)) {
            let a = self.builder.binary_const(Ir::Add, starts[0], tile * ROWS * depth * bytes / UNIT_BYTES);
            let mut descriptors = [a, starts[1]];
            let mut sums = Parts::from_slice(sums);
            for _ in 0..depth / k {
                sums = self.multiply(&product, &sums, descriptors)?;
                descriptors = [0, 1].map(|factor| self.builder.binary(Ir::Add, descriptors[factor], steps[factor]));
            }
            after.extend(sums);
        }
        self.intrinsic("wgmma.commit_group.sync.aligned", &[], Type::VOID)?;
        let pending = self.index(op.attr("waitGroup").and_then(Attr::int).unwrap_or(1));
        self.intrinsic("wgmma.wait_group.sync.aligned", &[pending], Type::VOID)?;
        Ok(self.joined(&after, self.builder.ty(before)))
    }

    /// Each warp has sixteen of every 64 rows. Of each 16x8 of those, a lane has two neighbours in each half.
    fn store_sums(&mut self, op: &Op) -> Result<Value> {
        let ([rows, columns], _) = self.matrix_in(op, "sums", "fragmented")?;
        let sums = self.one(op, "sums")?;
        let memref = self.descriptor(op, "memref")?;
        if rows % ROWS != 0
            || columns % 8 != 0
            || memref.sizes.len() != 2
            || memref.element != self.builder.ty(sums).scalar()
        {
            return Err(op.fault("needs a memref like its sums, whose sizes are multiples of 64x8"));
        }
        let [thread, _] = self.flat_thread()?;
        self.meet_warpgroup(thread)?;
        let wide_thread = self.builder.resize(Ir::Zext, thread, Type::I64);
        let mut field = |first_bit: i64, count: i64, scale: i64| {
            let shifted = self.builder.binary_const(Ir::Lshr, wide_thread, first_bit);
            let number = self.builder.binary_const(Ir::And, shifted, count - 1);
            self.builder.binary_const(Ir::Mul, number, scale)
        };
        let [first_column, row_in_warp, first_of_warp] = [field(0, 4, 2), field(2, 8, 1), field(5, 4, 16)];
        let first_row = self.builder.binary(Ir::Add, first_of_warp, row_in_warp);
        let align = self.builder.context.types.align(memref.element);
        let per_tile = columns / 2;
        for lane in 0..self.builder.ty(sums).lanes() {
            let tile = i64::from(lane) / per_tile;
            let within = i64::from(lane) % per_tile;
            let row = self.builder.binary_const(Ir::Add, first_row, tile * ROWS + within / 2 % 2 * 8);
            let column = self.builder.binary_const(Ir::Add, first_column, within / 4 * 8 + within % 2);
            let address = self.address(&memref, &[row, column]);
            let value = self.builder.lane(sums, lane);
            self.builder.store(address, value, align, Flags::empty());
        }
        self.meet_warpgroup(thread).map(|()| sums)
    }

    /// Programs store sums over their factors, and read them back in other warps, with no barrier of their own. So each
    /// warp group takes one of the last numbered barriers, unless the program may have a use for those.
    fn meet_warpgroup(&mut self, thread: Value) -> Result<()> {
        if !self.unit.numbers_barriers {
            let [last, threads] = [15, WARPGROUP as i64].map(|number| self.int32(number));
            let group = self.builder.binary(Ir::Udiv, thread, threads);
            let barrier = self.builder.binary(Ir::Sub, last, group);
            self.intrinsic("barrier.cta.sync.aligned.count", &[barrier, threads], Type::VOID)?;
        }
        Ok(())
    }
}
