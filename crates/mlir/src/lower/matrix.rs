//! The matrices of a warp: `gpu.subgroup_mma_*`, and nvgpu's `ldmatrix` and `mma`. A lane's part of one is a vector.

use warpsmith_base::Result;
use warpsmith_intrinsics::space;
use warpsmith_ir::{Build, Op as Ir, Type, Value};

use super::arith::binary;
use super::body::Body;
use super::{Parts, unsupported};
use crate::{self as mlir, Attr, Op};

impl Body<'_, '_> {
    /// `name` is what follows `gpu.subgroup_mma_`.
    pub fn subgroup_matrix(&mut self, op: &Op, name: &str) -> Result<Value> {
        let ty = self.result_type(op)?;
        let layout = |flag: &str| if op.has(flag) { "col" } else { "row" };
        match name {
            "constant_matrix" => Ok(self.splat(self.one(op, "value")?, ty)),
            "elementwise" => self.matrix_elementwise(op, ty),
            "extract_thread_local" | "insert_thread_local" => {
                let &[lane] = &self.list(op, "position")?[..] else { return Err(op.fault("takes one index")) };
                let matrix = self.one(op, "matrix")?;
                Ok(match self.list(op, "value")?.pop() {
                    Some(value) => self.builder.make(Ir::InsertLane, ty, &[matrix, value, lane]),
                    None => self.builder.make(Ir::ExtractLane, ty, &[matrix, lane]),
                })
            }
            "compute" => {
                let (&[m, k], &[_, n]) = (self.type_of(op.operands[0]).shape(), self.type_of(op.operands[1]).shape())
                else {
                    return Err(unsupported(op));
                };
                let types = match element_name(self.type_of(op.operands[0])) {
                    "f16" => [element_name(self.type_of(op.results[0])); 2].join("."),
                    factors => factors.to_owned(),
                };
                let name = format!("wmma.m{m}n{n}k{k}.mma.{}.{}.{types}", layout("a_transpose"), layout("b_transpose"));
                self.product(&name, op, &[], ty)
            }
            _ => {
                let matrix = self.type_of(*op.results.first().unwrap_or(&op.operands[0]));
                let (shape, part) = shape_around(matrix).ok_or_else(|| unsupported(op))?;
                let tail = format!("{}.stride.{}", layout("transpose"), element_name(matrix));
                let mut args = Parts::from_slice(&[self.element(op)?.0]);
                if let Some(stored) = self.list(op, "matrix")?.pop() {
                    args.extend(self.registers(op, stored, false)?);
                }
                args.push(self.int32(op.require("leadDimension", Attr::int)?));
                match name {
                    "store_matrix" => self.intrinsic(&format!("wmma.{shape}.store.d.{tail}"), &args, ty),
                    _ => {
                        let register = register_for(ty, part != 'c');
                        self.gathered(&format!("wmma.{shape}.load.{part}.{tail}"), &args, register, ty)
                    }
                }
            }
        }
    }

    fn matrix_elementwise(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let operation = match op.require_word("opType")? {
            "maxf" => Ir::Maximum,
            "minf" => Ir::Minimum,
            "negatef" => Ir::Fneg,
            "extf" => Ir::FloatCast,
            "negates" => return Ok(self.builder.negate(self.one(op, "args")?)),
            word => binary(word).ok_or_else(|| unsupported(op))?,
        };
        Ok(self.builder.make(operation, ty, &self.list(op, "args")?))
    }

    pub fn load_tiles(&mut self, op: &Op) -> Result<Value> {
        let ty = self.result_type(op)?;
        let address = self.address_in(space::SHARED, op, ["memref", "indices"])?;
        let transposed = if op.require("transpose", Attr::int)? != 0 { ".trans" } else { "" };
        let name = format!("ldmatrix.sync.aligned.m8n8.x{}{transposed}.b16", op.require("numTiles", Attr::int)?);
        self.gathered(&name, &[address], Type::I32, ty)
    }

    pub fn tile_product(&mut self, op: &Op) -> Result<Value> {
        let ty = self.result_type(op)?;
        let sizes = |shape: &Attr| shape.array()?.iter().map(Attr::int).collect::<Option<Vec<_>>>()?.try_into().ok();
        let [m, n, k]: [i64; 3] = op.require("mmaShape", sizes)?;
        let types = match (self.type_of(op.operands[0]).element(), ty.scalar()) {
            (mlir::Type::F16, Type::F16) => "f16.f16",
            (mlir::Type::F16, _) => "f32.f32",
            (mlir::Type::BF16, _) => "bf16",
            (mlir::Type::F64, _) => "f64",
            (mlir::Type::F32, _) if op.has("tf32Enabled") => "tf32",
            (mlir::Type::F32, _) => {
                return Err(op.fault("of f32 needs `tf32Enabled`, since tensor cores round to that"));
            }
            (mlir::Type::Int(8), _) => "satfinite.s8",
            (mlir::Type::Int(4), _) => "satfinite.s4",
            (other, _) => return Err(op.fault(format!("cannot multiply {other}"))),
        };
        let Some(metadata) = self.list(op, "metadata")?.pop() else {
            return self.product(&format!("mma.m{m}n{n}k{k}.row.col.{types}"), op, &[], ty);
        };
        let metadata = self.builder.cast(Ir::Bitcast, metadata, Type::I32);
        let selector = self.int32(op.attr("sparsitySelector").and_then(Attr::int).unwrap_or(0));
        self.product(&format!("mma.sp.m{m}n{n}k{k}.row.col.{types}"), op, &[metadata, selector], ty)
    }

    /// Calls an intrinsic with the registers of the op's `a`, `b` and `c`, and then `more`.
    fn product(&mut self, name: &str, op: &Op, more: &[Value], ty: Type) -> Result<Value> {
        let mut args = Parts::new();
        for group in ["a", "b", "c"] {
            args.extend(self.registers(op, self.one(op, group)?, group != "c")?);
        }
        args.extend_from_slice(more);
        self.gathered(name, &args, register_for(ty, false), ty)
    }

    pub fn registers(&mut self, op: &Op, vector: Value, is_factor: bool) -> Result<Parts> {
        let ty = self.builder.ty(vector);
        let register = register_for(ty, is_factor);
        let lanes = register.total_bits() / ty.bits();
        if lanes == 0 || !ty.lanes().is_multiple_of(lanes) {
            return Err(op.fault("has a vector that does not fill whole registers"));
        }
        let one = |first: u32| {
            let part =
                if lanes == 1 { self.builder.lane(vector, first) } else { self.lanes_of(vector, first..first + lanes) };
            self.builder.cast(Ir::Bitcast, part, register)
        };
        Ok((0..ty.lanes()).step_by(lanes as usize).map(one).collect())
    }

    /// The vector that some registers hold.
    pub fn joined(&mut self, registers: &[Value], ty: Type) -> Value {
        let count = (ty.lanes() / registers.len() as u32).max(1);
        let mut lanes = Parts::new();
        for &register in registers {
            let part = self.builder.cast(
                Ir::Bitcast,
                register,
                if count == 1 { ty.scalar() } else { ty.scalar().vector(count) },
            );
            lanes.extend((0..count).map(|lane| if count == 1 { part } else { self.builder.lane(part, lane) }));
        }
        self.builder.make(Ir::Build, ty, &lanes)
    }

    /// Calls an intrinsic that gives a vector in registers.
    fn gathered(&mut self, name: &str, args: &[Value], register: Type, ty: Type) -> Result<Value> {
        let count = (ty.total_bits() / register.total_bits()).max(1) as usize;
        let given = super::types::packed(&mut self.builder.context.types, &vec![register; count])?;
        let whole = self.intrinsic(name, args, given)?;
        let registers = self.unpack(whole, count)?;
        Ok(self.joined(&registers, ty))
    }
}

/// How the intrinsics take the lanes of a vector. They take tf32 as bits.
fn register_for(vector: Type, is_factor: bool) -> Type {
    match vector.scalar() {
        Type::F16 => Type::F16.vector(2),
        Type::F64 => Type::F64,
        Type::F32 if !is_factor => Type::F32,
        _ => Type::I32,
    }
}

fn element_name(matrix: &mlir::Type) -> &'static str {
    match matrix.element() {
        mlir::Type::F16 => "f16",
        mlir::Type::BF16 => "bf16",
        mlir::Type::F32 if matches!(matrix, mlir::Type::Matrix(_, 'C')) => "f32",
        mlir::Type::F32 => "tf32",
        mlir::Type::F64 => "f64",
        mlir::Type::Int(32) => "s32",
        mlir::Type::Opaque(name) if &**name == "ui8" => "u8",
        _ => "s8",
    }
}

/// The shape of the product that a matrix belongs to, and its letter there.
fn shape_around(matrix: &mlir::Type) -> Option<(String, char)> {
    let (mlir::Type::Matrix(_, operand), &[rows, columns]) = (matrix, matrix.shape()) else { return None };
    let (sums, depth) = if *matrix.element() == mlir::Type::F64 { (64, 4) } else { (256, 16) };
    let [m, n, k] = match operand {
        'A' => [rows, sums / rows, columns],
        'B' => [sums / columns, columns, rows],
        _ => [rows, columns, depth],
    };
    Some((format!("m{m}n{n}k{k}"), operand.to_ascii_lowercase()))
}
