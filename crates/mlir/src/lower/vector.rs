//! The vector dialect, in one dimension.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, IntCond, Op as Ir, Type, Value};
use warpsmith_llvm::lower::shuffle;

use super::arith::combining;
use super::body::{Body, flags};
use super::{Parts, Side, unsupported};
use crate::{Attr, Op};

impl Body<'_, '_> {
    pub fn vector(&mut self, op: &Op, name: &str) -> Result<Parts> {
        let ty = self.result_type(op)?;
        Ok(smallvec![match name {
            "print" if self.unit.side == Side::Host => return self.print(op),
            "load" | "store" | "maskedload" | "maskedstore" | "transfer_read" | "transfer_write" =>
                return self.transfer(op, ty),
            "bitcast" | "shape_cast" => self.builder.cast(Ir::Bitcast, self.one(op, "a")?, ty),
            "broadcast" => match self.one(op, "a")? {
                source if self.builder.ty(source) == ty => source,
                source if self.builder.ty(source).is_vector() => {
                    let only = self.builder.lane(source, 0);
                    self.splat(only, ty)
                }
                source => self.splat(source, ty),
            },
            "from_elements" => self.builder.make(Ir::Build, ty, &self.singles(&op.operands)?),
            "fma" => self.builder.make(Ir::Fma, ty, &self.singles(&op.operands)?),
            "extract" | "insert" => self.lane_access(op, ty)?,
            "shuffle" => self.shuffle_lanes(op)?,
            "reduction" => {
                let vector = self.one(op, "vector")?;
                let operation = combining(op, "kind", ty)?;
                let mut lanes = self.list(op, "start")?;
                lanes.extend((0..self.builder.ty(vector).lanes()).map(|lane| self.builder.lane(vector, lane)));
                lanes[1..].iter().fold(lanes[0], |sum, &lane| self.builder.emit(operation, ty, &[sum, lane], flags(op)))
            }
            "to_elements" => {
                let vector = self.one(op, "vector")?;
                return Ok((0..self.builder.ty(vector).lanes()).map(|lane| self.builder.lane(vector, lane)).collect());
            }
            "interleave" => {
                let (first, second) = (self.one(op, "a")?, self.one(op, "b")?);
                let count = u64::from(self.builder.ty(first).lanes());
                let mask: Vec<_> = (0..count).flat_map(|lane| [Some(lane), Some(count + lane)]).collect();
                shuffle(&mut self.builder, first, second, &mask)?
            }
            "extract_strided_slice" | "insert_strided_slice" => self.slice(op, ty)?,
            "step" => self.lane_numbers(ty),
            "create_mask" | "constant_mask" => {
                let count = match op.attr("mask_dim_sizes").and_then(Attr::ints) {
                    Some(&[count]) => self.index(count),
                    _ => self.one(op, "sizes")?,
                };
                let counts = ty.with_scalar(Type::I64);
                let numbers = self.lane_numbers(counts);
                let count = self.splat(count, counts);
                self.builder.icmp(IntCond::Slt, numbers, count)
            }
            _ => return Err(unsupported(op)),
        }])
    }

    fn splat(&mut self, scalar: Value, ty: Type) -> Value {
        self.builder.make(Ir::Build, ty, &vec![scalar; ty.lanes() as usize])
    }

    fn lane_numbers(&mut self, ty: Type) -> Value {
        let lanes: Parts = (0..ty.lanes()).map(|lane| self.builder.constant(ty.scalar(), lane.into())).collect();
        self.builder.make(Ir::Build, ty, &lanes)
    }

    /// A `shuffle` of this dialect or a `shufflevector` of llvm's. The two vectors may differ in length.
    pub fn shuffle_lanes(&mut self, op: &Op) -> Result<Value> {
        let first = self.one(op, "a")?;
        let second = self.one(op, "b")?;
        let ty = self.result_type(op)?;
        let mask: Vec<_> = op.require("mask", Attr::ints)?.iter().map(|&lane| u64::try_from(lane).ok()).collect();
        if self.builder.ty(first) == self.builder.ty(second) {
            return shuffle(&mut self.builder, first, second, &mask);
        }
        let count = u64::from(self.builder.ty(first).lanes());
        let lanes = mask.into_iter().map(|lane| match lane {
            None => self.builder.function.poison(ty.scalar()),
            Some(lane) if lane < count => self.builder.lane(first, lane as u32),
            Some(lane) => self.builder.lane(second, (lane - count).min(u32::MAX.into()) as u32),
        });
        let lanes: Parts = lanes.collect();
        Ok(self.builder.make(Ir::Build, ty, &lanes))
    }

    fn lane_access(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let vector = self.one(op, "vector")?;
        let inserted = self.list(op, "value")?.pop();
        let position = self.mixed(op.require("static_position", Attr::ints)?, &self.list(op, "position")?)?;
        let lane = match position[..] {
            [] if self.builder.ty(inserted.unwrap_or(vector)) == ty => return Ok(inserted.unwrap_or(vector)),
            [] => self.index(0),
            [lane] => lane,
            _ => return Err(op.fault("has more positions than its vector has dimensions")),
        };
        let known = self.builder.function.bits(lane).filter(|&lane| lane < self.builder.ty(vector).lanes().into());
        Ok(match (inserted, known) {
            (None, Some(lane)) => self.builder.lane(vector, lane as u32),
            (None, None) => self.builder.make(Ir::ExtractLane, ty, &[vector, lane]),
            (Some(value), Some(lane)) => self.builder.make(Ir::Insert(lane as u32), ty, &[vector, value]),
            (Some(value), None) => self.builder.make(Ir::InsertLane, ty, &[vector, value, lane]),
        })
    }

    fn slice(&mut self, op: &Op, ty: Type) -> Result<Value> {
        let vector = self.one(op, "vector")?;
        let inserted = self.list(op, "value")?.pop();
        let length = inserted.map_or(ty, |part| self.builder.ty(part)).lanes();
        let start = op.require("offsets", |offsets| u32::try_from(offsets.array()?.first()?.int()?).ok())?;
        if start.saturating_add(length) > self.builder.ty(vector).lanes() {
            return Err(op.fault("reaches past the end of its vector"));
        }
        let lanes = (0..ty.lanes()).map(|lane| match inserted {
            None => self.builder.lane(vector, start + lane),
            Some(part) if (start..start + length).contains(&lane) => self.builder.lane(part, lane - start),
            Some(_) => self.builder.lane(vector, lane),
        });
        let lanes: Parts = lanes.collect();
        Ok(self.builder.make(Ir::Build, ty, &lanes))
    }

    /// Calls the print functions of MLIR's runner.
    fn print(&mut self, op: &Op) -> Result<Parts> {
        if let Some(text) = op.attr("stringLiteral").and_then(Attr::bytes) {
            let text = self.c_string(text);
            return Ok(smallvec![self.call_external("printString", &[text], Type::VOID)]);
        }
        if let Some(value) = self.list(op, "value")?.pop() {
            let element = self.type_of(op.operands[0]).element();
            let is_unsigned =
                matches!(element, crate::Type::Index | crate::Type::Int(1)) || element.to_string().starts_with("ui");
            let ty = self.builder.ty(value);
            if ty.bits() > 64 || !ty.is_int() && !ty.is_float() {
                return Err(op.fault(format!("cannot print {element}")));
            }
            if ty.is_vector() {
                for lane in 0..ty.lanes() {
                    self.call_external(if lane == 0 { "printOpen" } else { "printComma" }, &[], Type::VOID);
                    let scalar = self.builder.lane(value, lane);
                    self.print_number(scalar, is_unsigned);
                }
                self.call_external("printClose", &[], Type::VOID);
            } else {
                self.print_number(value, is_unsigned);
            }
        }
        let punctuation = match op.word("punctuation") {
            Some("no_punctuation") => return Ok(Parts::new()),
            Some("comma") => "printComma",
            Some("open") => "printOpen",
            Some("close") => "printClose",
            _ => "printNewline",
        };
        Ok(smallvec![self.call_external(punctuation, &[], Type::VOID)])
    }

    fn print_number(&mut self, value: Value, is_unsigned: bool) {
        let (name, value) = match (self.builder.ty(value).is_float(), is_unsigned) {
            (true, _) => ("printF64", self.builder.cast(Ir::FloatCast, value, Type::F64)),
            (false, true) => ("printU64", self.builder.resize(Ir::Zext, value, Type::I64)),
            (false, false) => ("printI64", self.builder.resize(Ir::Sext, value, Type::I64)),
        };
        self.call_external(name, &[value], Type::VOID);
    }
}
