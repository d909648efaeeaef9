//! Types and constants.

use warpsmith_ir::{Shape, Type};

use super::Writer;
use super::stream::{Record, letters, signed};
use crate::bitcode::codes::{self, constant, ty};
use crate::form::{Operand, Signature, Ty, Value};

impl Writer<'_> {
    pub(super) fn ty(&mut self, found: &Ty) -> u64 {
        match found {
            Ty::Ir(found) => self.ir_type(*found),
            Ty::Array { count, element } => self.sequence(ty::ARRAY, *count, *element),
            Ty::Struct { fields, packed } => {
                let fields = fields.iter().map(|field| self.ty(field)).collect();
                self.structure(fields, *packed)
            }
        }
    }

    pub(super) fn ir_type(&mut self, found: Type) -> u64 {
        if let Some(&known) = self.type_numbers.get(&found) {
            return known;
        }
        let number = match self.ir_types.aggregate(found).map(|aggregate| &aggregate.shape) {
            Some(Shape::Array { element, count }) => self.sequence(ty::ARRAY, *count, *element),
            Some(Shape::Struct { fields, packed }) => {
                let fields = fields.iter().map(|&field| self.ir_type(field)).collect();
                self.structure(fields, *packed)
            }
            None if found.is_vector() => self.sequence(ty::VECTOR, found.lanes().into(), found.scalar()),
            None => self.types.number(match found {
                Type::VOID => Record::new(ty::VOID, []),
                Type::F16 => Record::new(ty::HALF, []),
                Type::BF16 => Record::new(ty::BFLOAT, []),
                Type::F32 => Record::new(ty::FLOAT, []),
                Type::F64 => Record::new(ty::DOUBLE, []),
                _ if found.is_pointer() => Record::new(ty::POINTER, [found.space().0.into()]),
                _ => Record::new(ty::INTEGER, [found.bits().into()]),
            }),
        };
        self.type_numbers.insert(found, number);
        number
    }

    fn sequence(&mut self, code: u64, count: u64, element: Type) -> u64 {
        let element = self.ir_type(element);
        self.types.number(Record::new(code, [count, element]))
    }

    fn structure(&mut self, fields: Vec<u64>, packed: bool) -> u64 {
        self.types.number(Record::new(ty::STRUCT, [packed.into()].into_iter().chain(fields)))
    }

    pub(super) fn function_type(&mut self, signature: &Signature) -> u64 {
        let params = &signature.params[..signature.fixed.unwrap_or(signature.params.len())];
        let mut fields = vec![signature.fixed.is_some().into(), self.ty(&signature.result.ty)];
        fields.extend(params.iter().map(|param| self.ty(&param.ty)));
        self.types.number(Record::new(ty::FUNCTION, fields))
    }

    /// Gives the constant's number among the values.
    pub(super) fn add_constant(&mut self, ty: u64, record: Record) -> u64 {
        self.symbol_numbers.len() as u64 + self.constants.number((ty, record))
    }

    /// The numbers of its type and of its value.
    pub(super) fn typed_constant(&mut self, constant: &Operand) -> [u64; 2] {
        let ty = self.ty(&constant.ty);
        [ty, self.constant(ty, &constant.value)]
    }

    pub(super) fn constant(&mut self, ty: u64, value: &Value) -> u64 {
        let record = match value {
            Value::Local(_) => unreachable!("a constant holds no local value"),
            Value::Symbol(name) => return self.symbol_numbers[&**name],
            &Value::Number(ty, bits) => match ty.bits() {
                _ if ty.is_float() => Record::new(constant::FLOAT, [bits]),
                width @ ..=64 => Record::new(constant::INTEGER, [signed(warpsmith_ir::signed(bits, width))]),
                _ => Record::new(constant::WIDE_INTEGER, [signed(bits as i64)]),
            },
            Value::Zero => Record::new(constant::NULL, []),
            Value::Undef => Record::new(constant::UNDEF, []),
            Value::Poison => Record::new(constant::POISON, []),
            Value::Splat(lanes, lane) => {
                Record::new(constant::AGGREGATE, vec![self.typed_constant(lane)[1]; *lanes as usize])
            }
            Value::Bytes(bytes) => Record::new(constant::STRING, letters(bytes)),
            Value::Members(members) => {
                Record::new(constant::AGGREGATE, members.iter().map(|member| self.typed_constant(member)[1]))
            }
            Value::Cast(op, from) => {
                let [from_ty, from] = self.typed_constant(from);
                Record::new(constant::CAST, [codes::code_of(*op, codes::cast_op), from_ty, from])
            }
            Value::Offset(base, offset) => {
                let offset = self.typed_constant(&Operand::constant(Type::I64, *offset as u64));
                let fields = [&[self.ir_type(Type::I8)][..], &self.typed_constant(base), &offset].concat();
                Record::new(constant::ELEMENT_OLD, fields)
            }
        };
        self.add_constant(ty, record)
    }
}
