//! Types and constants.

use warpsmith_base::float::Format;
use warpsmith_ir::Type;

use super::Writer;
use super::stream::{Record, letters, signed};
use crate::bitcode::codes::{self, constant, ty};
use crate::lower::ConstantKind;
use crate::names;
use crate::text::lexer::Kind;
use crate::text::literals;

impl Writer<'_> {
    pub(super) fn ty(&mut self) -> u64 {
        let record = match self.take() {
            "void" => Record::new(ty::VOID, []),
            "half" => Record::new(ty::HALF, []),
            "bfloat" => Record::new(ty::BFLOAT, []),
            "float" => Record::new(ty::FLOAT, []),
            "double" => Record::new(ty::DOUBLE, []),
            "ptr" => Record::new(ty::POINTER, [self.address_space()]),
            "{" => self.struct_type(false),
            "<" if self.eat("{") => self.before(">", |writer| writer.struct_type(true)),
            open @ ("[" | "<") => {
                let (count, element) = (self.number(), self.after("x", Self::ty));
                self.take();
                Record::new(if open == "[" { ty::ARRAY } else { ty::VECTOR }, [count, element])
            }
            integer => Record::new(ty::INTEGER, [self.known(integer[1..].parse().ok())]),
        };
        self.types.number(record)
    }

    fn struct_type(&mut self, packed: bool) -> Record {
        Record::new(ty::STRUCT, [packed.into()].into_iter().chain(self.list("}", Self::ty)))
    }

    pub(super) fn function_type(&mut self, result: u64, params: &[u64], variadic: bool) -> u64 {
        self.types
            .number(Record::new(ty::FUNCTION, [variadic.into(), result].into_iter().chain(params.iter().copied())))
    }

    /// Gives the constant's number among the values.
    pub(super) fn add_constant(&mut self, ty: u64, record: Record) -> u64 {
        self.symbol_numbers.len() as u64 + self.constants.number((ty, record))
    }

    pub(super) fn typed_constant(&mut self) -> [u64; 2] {
        let ty = self.ty();
        [ty, self.constant(ty)]
    }

    pub(super) fn constant(&mut self, ty: u64) -> u64 {
        let (kind, word) = (self.token.kind, self.take());
        let members = |writer: &mut Self, close| {
            Record::new(constant::AGGREGATE, writer.list(close, |writer| writer.typed_constant()[1]))
        };
        let record = match word {
            _ if kind == Kind::Global => return self.known(self.symbol_numbers.get(word).copied()),
            _ if kind == Kind::Number => self.known(self.literal(word, ty)),
            "zeroinitializer" | "null" | "false" => Record::new(constant::NULL, []),
            "true" => Record::new(constant::INTEGER, [signed(-1)]),
            "undef" => Record::new(constant::UNDEF, []),
            "poison" => Record::new(constant::POISON, []),
            "c" => Record::new(constant::STRING, letters(self.string())),
            "[" => members(self, "]"),
            "<" => self.after("{", |writer| writer.before(">", |writer| members(writer, "}"))),
            _ => self.after("(", |writer| writer.expression(word, ty)),
        };
        self.add_constant(ty, record)
    }

    fn expression(&mut self, opcode: &str, ty: u64) -> Record {
        match opcode {
            "splat" => {
                let [_, lane] = self.before(")", Self::typed_constant);
                Record::new(constant::AGGREGATE, vec![lane; self.types.items[ty as usize].fields[0] as usize])
            }
            "getelementptr" => {
                let source = self.before(",", Self::ty);
                Record::new(
                    constant::ELEMENT_OLD,
                    [source].into_iter().chain(self.list(")", Self::typed_constant).concat()),
                )
            }
            _ => {
                let [from, value] = self.before("to", Self::typed_constant);
                self.before(")", Self::ty);
                Record::new(constant::CAST, [self.known(cast_code(opcode)), from, value])
            }
        }
    }

    fn literal(&self, text: &str, ty: u64) -> Option<Record> {
        let Record { code, fields } = &self.types.items[ty as usize];
        let float = |format| Some(Record::new(constant::FLOAT, [literals::float(text, None, format)?]));
        match *code {
            ty::HALF => float(Format::F16),
            ty::BFLOAT => float(Format::BF16),
            ty::FLOAT => float(Format::F32),
            ty::DOUBLE => float(Format::F64),
            _ => {
                let width = *fields.first()? as u32;
                let ConstantKind::Bits(bits) = literals::integer(text, Type::int(width))?.kind else { return None };
                Some(match width {
                    ..=64 => Record::new(constant::INTEGER, [signed(warpsmith_ir::signed(bits, width))]),
                    _ => Record::new(constant::WIDE_INTEGER, [signed(bits as i64)]),
                })
            }
        }
    }
}

pub fn cast_code(opcode: &str) -> Option<u64> {
    let op = names::cast_op(opcode)?;
    // `fpext` follows `fptrunc`, and to us they are one operation.
    codes::code_of(op, codes::cast_op).map(|code| code + u64::from(opcode == "fpext"))
}
