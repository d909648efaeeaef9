//! The attributes that a format spells in a way of its own.

use std::rc::Rc;

use warpsmith_base::Result;

use super::{Draft, Reader};
use crate::attribute::Separated;
use crate::syntax::{Form, Kind};
use crate::types::Shaped;
use crate::{Attr, Type};

impl Reader<'_> {
    pub(super) fn traits(&mut self, draft: &mut Draft) -> Result<()> {
        let start = self.here();
        let traits = self.attribute()?;
        for (name, value) in traits.dictionary().ok_or_else(|| self.fault(start, "expected a dictionary"))?.iter() {
            let iterator = |word: &Attr| match word.text() {
                Some(word @ ("parallel" | "reduction")) => Attr::opaque(&format!("#vector.iterator_type<{word}>")),
                _ => word.clone(),
            };
            match value.array().filter(|_| name == "iterator_types") {
                Some(words) => draft.op.set(name, Attr::Array(words.iter().map(iterator).collect())),
                None => draft.op.set(name, value.clone()),
            }
        }
        Ok(())
    }

    pub(super) fn spelt(&mut self, kind: &Kind, draft: &mut Draft) -> Result<Attr> {
        let start = self.here();
        Ok(match kind {
            Kind::Any | Kind::Array | Kind::Dialect => self.attribute()?,
            Kind::String => Attr::String(self.string()?.into()),
            Kind::Type => Attr::Type(self.ty()?),
            Kind::Symbol => Attr::string(&self.symbol()?),
            Kind::Reference if self.peek() == b'@' => self.attribute()?,
            Kind::Reference => return Err(self.expected("`@`")),
            Kind::Typed(variable) => {
                let value = self.attribute()?;
                let ty = value.value_type().ok_or_else(|| self.fault(start, "expected a value and its type"))?;
                draft.bindings.list(*variable).push(ty.clone());
                value
            }
            Kind::Initial if self.eat("uninitialized") => Attr::Unit,
            Kind::Initial => {
                let Some(Attr::Type(Type::MemRef(memref))) = draft.op.attr("type") else {
                    return Err(draft.op.fault("must have the type of a memref"));
                };
                self.expect("dense")?;
                let tensor =
                    Shaped { shape: memref.shape.clone().unwrap_or_default(), element: memref.element.clone() };
                Attr::Dense(self.dense_text()?, Type::Tensor(Rc::new(tensor)))
            }
            Kind::Int(bits) => Attr::Int(self.integer_of(bits.unwrap_or(64))?, bits.map_or(Type::Index, Type::Int)),
            Kind::List(bits) => {
                self.expect("[")?;
                Attr::Ints(*bits, self.list("]", |reader| reader.integer_of(*bits))?.into())
            }
            Kind::Empty => Attr::Ints(32, Rc::new([])),
            Kind::Map => {
                self.brackets("(")?;
                self.expect("->")?;
                self.brackets("(")?;
                Attr::opaque(&format!("affine_map<{}>", self.text_since(start)?))
            }
            Kind::Angle(_) if self.peek() == b'#' => self.attribute()?,
            Kind::Angle(name) => {
                self.brackets("<")?;
                Attr::Opaque(format!("{name}{}", self.text_since(start)?).into())
            }
            Kind::Word(form, words) => {
                let word = self.name().unwrap_or_default();
                let choices = Separated(words.iter().filter(|&&word| word != "-"));
                let position = words.iter().position(|&known| *known == *word);
                form.attr(position.ok_or_else(|| self.fault(start, format!("expected one of {choices}")))?, &word)
            }
            Kind::Bits(separator, words) => {
                let mut bits = 0;
                while bits == 0 || self.eat(separator) {
                    let found = words.iter().find(|(word, _)| self.eat(word));
                    bits |= found.ok_or_else(|| self.expected(&format!("a flag such as `{}`", words[0].0)))?.1;
                }
                Form::Position(32).attr(bits as usize, "")
            }
        })
    }
}
