//! The body of a function. Its values get their numbers only once the module's constants have been counted.

use rustc_hash::FxHashMap;

use super::Writer;
use super::stream::{Stream, signed};
use crate::bitcode::codes::{block, inst, metadata};
use crate::text::lexer::Kind;

#[derive(Default)]
pub struct Body<'a> {
    values: FxHashMap<&'a str, u64>,
    blocks: FxHashMap<&'a str, u64>,
    /// Each with the number of the function's values before it.
    instructions: Vec<(u64, Instruction<'a>)>,
    attachments: Vec<[u64; 3]>,
}

pub type Instruction<'a> = (u64, Vec<Field<'a>>);

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Number(u64),
    /// The distance back to a value.
    Back(Operand<'a>),
    /// The same, for a phi, whose values may lie ahead.
    Signed(Operand<'a>),
    Absolute(Operand<'a>),
    Block(&'a str),
}

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Constant(u64),
    Local(&'a str),
}

impl Body<'_> {
    pub fn write(&self, stream: &mut Stream, first_local: u64) {
        let number = |operand| match operand {
            Operand::Constant(number) => number,
            Operand::Local(name) => first_local + self.values[name],
        };
        stream.record(inst::DECLARE_BLOCKS, [self.blocks.len() as u64]);
        for (earlier, (code, fields)) in &self.instructions {
            let distance = |operand| (first_local + earlier).wrapping_sub(number(operand));
            let fields = fields.iter().map(|&field| match field {
                Field::Number(number) => number,
                Field::Back(operand) => distance(operand),
                Field::Signed(operand) => signed(distance(operand) as i64),
                Field::Absolute(operand) => number(operand),
                Field::Block(name) => self.blocks[&name[1..]],
            });
            stream.record(*code, fields);
        }
        stream.block(block::ATTACHMENTS, |stream| {
            self.attachments.iter().for_each(|&attachment| stream.record(metadata::ATTACHMENT, attachment));
        });
    }
}

impl<'a> Writer<'a> {
    pub(super) fn body(&mut self, params: Vec<&'a str>) {
        let mut body = Body { values: params.into_iter().zip(0..).collect(), ..Body::default() };
        self.expect("{");
        while !self.eat("}") {
            if self.token.kind == Kind::Label {
                body.blocks.insert(self.take(), body.blocks.len() as u64);
                continue;
            }
            let (earlier, position) = (body.values.len() as u64, body.instructions.len() as u64);
            if self.token.kind == Kind::Local {
                body.values.insert(self.take(), earlier);
                self.expect("=");
            }
            body.instructions.push((earlier, self.instruction()));
            body.attachments.extend(self.attachment().map(|[kind, node]| [position, kind, node]));
        }
        self.bodies.push(body);
    }

    pub(super) fn operand(&mut self, ty: u64) -> Operand<'a> {
        if self.token.kind == Kind::Local { Operand::Local(self.take()) } else { Operand::Constant(self.constant(ty)) }
    }

    pub(super) fn typed_operand(&mut self) -> (u64, Operand<'a>) {
        let ty = self.ty();
        (ty, self.operand(ty))
    }
}
