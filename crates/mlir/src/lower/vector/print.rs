//! `vector.print`, which calls the print functions of MLIR's runner.

use smallvec::smallvec;
use warpsmith_base::Result;
use warpsmith_ir::{Build, Op as Ir, Type, Value};

use super::positions;
use crate::lower::Parts;
use crate::lower::body::Body;
use crate::{Attr, Op};

impl Body<'_, '_> {
    pub(super) fn print(&mut self, op: &Op) -> Result<Parts> {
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
                self.print_rows(value, self.type_of(op.operands[0]).shape(), is_unsigned);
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

    fn print_rows(&mut self, vector: Value, shape: &[i64], is_unsigned: bool) {
        let shape = if shape.is_empty() { &[1] } else { shape };
        for (lane, position) in (0..).zip(positions(shape)) {
            let opened = position.iter().rev().take_while(|&&index| index == 0).count();
            let closed = position.iter().zip(shape).rev().take_while(|&(index, size)| index + 1 == *size).count();
            self.print_mark("printComma", usize::from(lane > 0));
            self.print_mark("printOpen", opened);
            let scalar = self.builder.lane(vector, lane);
            self.print_number(scalar, is_unsigned);
            self.print_mark("printClose", closed);
        }
    }

    fn print_mark(&mut self, function: &str, times: usize) {
        (0..times).for_each(|_| _ = self.call_external(function, &[], Type::VOID));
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
