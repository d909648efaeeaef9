//! Attributes.

use super::Writer;
use super::stream::letters;
use crate::bitcode::codes::{self, attribute};
use crate::text::lexer::Kind;

/// The groups of one function or call.
#[derive(Default)]
pub struct Groups(Vec<u64>);

impl Writer<'_> {
    /// Adds those that follow as the group of a slot.
    pub(super) fn attributes(&mut self, slot: u64, groups: &mut Groups) {
        let mut group = vec![slot];
        while let Some(fields) = self.attribute() {
            group.extend(fields);
        }
        if group.len() > 1 {
            groups.0.push(self.attribute_groups.number(group) + 1);
        }
    }

    /// Lists are counted from 1, and 0 is the empty one.
    pub(super) fn attribute_list(&mut self, groups: Groups) -> u64 {
        if groups.0.is_empty() { 0 } else { self.attribute_lists.number(groups.0) + 1 }
    }

    fn attribute(&mut self) -> Option<Vec<u64>> {
        let plain = |name| Some(vec![attribute::PLAIN, codes::code_of(name, codes::attribute_name)?]);
        if self.token.kind == Kind::String {
            let (key, value) = (letters(self.string()), self.eat("=").then(|| letters(self.string())));
            return Some(match value {
                Some(value) => [&[attribute::KEY_AND_VALUE], &key[..], &[0], &value, &[0]].concat(),
                None => [&[attribute::KEY], &key[..], &[0]].concat(),
            });
        }
        if self.eat("align") {
            Some(vec![attribute::NUMBER, attribute::ALIGN, self.number()])
        } else if self.eat("alignstack") {
            Some(vec![attribute::NUMBER, attribute::STACK_ALIGN, self.number()])
        } else if self.eat("byval") {
            Some(vec![attribute::TYPE, attribute::BY_VALUE, self.enclosed(Self::ty)])
        } else if self.eat("memory") {
            // The older spellings, unlike the bits of `memory`, are the same in every version.
            let effect = self.enclosed(Self::take);
            plain(if effect == "none" { "readnone" } else { "readonly" })
        } else {
            plain(self.peek()).inspect(|_| _ = self.take())
        }
    }
}
