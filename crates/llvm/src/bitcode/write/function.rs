//! The body of a function. Its values get their numbers only once the module's constants have been counted.

use rustc_hash::FxHashMap;

use super::stream::{Stream, signed};
use crate::bitcode::codes::{block, inst, metadata};
use crate::form::{Label, Local};

#[derive(Default)]
pub struct PendingBody {
    /// Counted from the first parameter.
    pub values: FxHashMap<Local, u64>,
    pub blocks: FxHashMap<Label, u64>,
    pub instructions: Vec<PendingInstruction>,
    pub attachments: Vec<[u64; 3]>,
    /// That of the function itself.
    pub own_attachment: Option<[u64; 2]>,
}

pub struct PendingInstruction {
    /// How many of the function's values come before it.
    pub earlier: u64,
    pub code: u64,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy)]
pub enum Field {
    Number(u64),
    /// The distance back to a value.
    Back(Reference),
    /// The same, for a phi, whose values may lie ahead.
    Signed(Reference),
    Absolute(Reference),
    Block(Label),
}

#[derive(Clone, Copy)]
pub enum Reference {
    Constant(u64),
    Local(Local),
}

impl PendingBody {
    pub fn write(&self, stream: &mut Stream, first_local: u64) {
        let number = |reference| match reference {
            Reference::Constant(number) => number,
            Reference::Local(local) => first_local + self.values[&local],
        };
        stream.record(inst::DECLARE_BLOCKS, [self.blocks.len() as u64]);
        for PendingInstruction { earlier, code, fields } in &self.instructions {
            let distance = |reference| (first_local + earlier).wrapping_sub(number(reference));
            let fields = fields.iter().map(|&field| match field {
                Field::Number(number) => number,
                Field::Back(reference) => distance(reference),
                Field::Signed(reference) => signed(distance(reference) as i64),
                Field::Absolute(reference) => number(reference),
                Field::Block(label) => self.blocks[&label],
            });
            stream.record(*code, fields);
        }
        stream.block(block::ATTACHMENTS, |stream| {
            self.own_attachment.iter().for_each(|&attachment| stream.record(metadata::ATTACHMENT, attachment));
            self.attachments.iter().for_each(|&attachment| stream.record(metadata::ATTACHMENT, attachment));
        });
    }
}
