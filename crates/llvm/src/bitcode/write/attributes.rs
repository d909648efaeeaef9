//! Attributes.

use super::Writer;
use super::stream::letters;
use crate::bitcode::codes::{self, attribute};
use crate::form::{Attribute, Signature};

impl Writer<'_> {
    /// Lists are counted from 1, and 0 is the empty one.
    pub(super) fn attribute_list(&mut self, signature: &Signature) -> u64 {
        let slots = std::iter::once(&signature.result).chain(&signature.params).map(|slot| &slot.attributes);
        let slots = (0..).zip(slots).chain([(attribute::FUNCTION_SLOT, &signature.attributes)]);
        let mut groups = Vec::new();
        for (slot, attributes) in slots.filter(|(_, attributes)| !attributes.is_empty()) {
            let mut group = vec![slot];
            attributes.iter().for_each(|attribute| group.extend(self.attribute(attribute)));
            groups.push(self.attribute_groups.number(group) + 1);
        }
        if groups.is_empty() { 0 } else { self.attribute_lists.number(groups) + 1 }
    }

    fn attribute(&mut self, found: &Attribute) -> Vec<u64> {
        let keyword = |word| vec![attribute::PLAIN, codes::code_of(word, codes::attribute_name)];
        match found {
            Attribute::Keyword(word) => keyword(*word),
            Attribute::Align(align) => vec![attribute::NUMBER, attribute::ALIGN, align.bytes()],
            Attribute::StackAlign(align) => vec![attribute::NUMBER, attribute::STACK_ALIGN, align.bytes()],
            Attribute::ByValue(ty) => vec![attribute::TYPE, attribute::BY_VALUE, self.ty(ty)],
            Attribute::ByReference(ty) => vec![attribute::TYPE, attribute::BY_REFERENCE, self.ty(ty)],
            // The older spellings, unlike the bits of `memory`, are the same in every version.
            Attribute::NoMemory => keyword("readnone"),
            Attribute::OnlyReadsMemory => keyword("readonly"),
            Attribute::Text(key, None) => [&[attribute::KEY], &letters(key)[..], &[0]].concat(),
            Attribute::Text(key, Some(value)) => {
                [&[attribute::KEY_AND_VALUE], &letters(key)[..], &[0], &letters(value), &[0]].concat()
            }
        }
    }
}
