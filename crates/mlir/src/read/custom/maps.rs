//! Operands that an affine map combines.

use warpsmith_base::Result;

use super::{Draft, Reader, Use};
use crate::Attr;
use crate::affine::{Map, map_attr};
use crate::attribute::in_word;
use crate::syntax::MapForm;

impl<'a> Reader<'a> {
    pub(super) fn mapped(&mut self, group: usize, name: &str, form: MapForm, draft: &mut Draft<'a>) -> Result<()> {
        let start = self.here();
        let (map, operands) = match (form, self.peek()) {
            (MapForm::Subscripts, _) => self.subscripts()?,
            (MapForm::Applied, _) => self.applied()?,
            (MapForm::Bound(_), b'%') => (map_attr(0, 1, "s0"), vec![self.value()?]),
            (MapForm::Bound(_), b'-' | b'0'..=b'9') => (map_attr(0, 0, self.number()?), vec![]),
            (MapForm::Bound(keyword), _) => {
                self.eat(keyword);
                self.applied()?
            }
        };
        if Map::of(&map).is_none_or(|map| map.inputs != operands.len()) {
            return Err(
                self.fault(start, "expected a valid affine map, with one operand for each dimension and symbol")
            );
        }
        draft.op.set(name, map);
        draft.groups[group].extend(operands.into_iter().map(|name| (name, None)));
        Ok(())
    }

    fn applied(&mut self) -> Result<(Attr, Vec<Use<'a>>)> {
        let map = self.attribute()?;
        self.expect("(")?;
        let mut operands = self.list(")", Self::value)?;
        if self.eat("[") {
            operands.extend(self.list("]", Self::value)?);
        }
        Ok((map, operands))
    }

    /// Each value that the expressions name becomes a dimension or a symbol.
    fn subscripts(&mut self) -> Result<(Attr, Vec<Use<'a>>)> {
        self.expect("[")?;
        let mut results = String::new();
        let mut inputs: [Vec<Use>; 2] = Default::default();
        while !self.eat("]") {
            let is_symbol = self.eat("symbol") && self.eat("(");
            if is_symbol || self.peek() == b'%' {
                let value = self.value()?;
                let known = &mut inputs[usize::from(is_symbol)];
                let position = known.iter().position(|other| other.key == value.key).unwrap_or_else(|| {
                    known.push(value);
                    known.len() - 1
                });
                results += &format!("{}{position} ", if is_symbol { 's' } else { 'd' });
                is_symbol.then(|| self.expect(")")).transpose()?;
            } else if let Some(mark) = ["+", "-", "*", "(", ")", ","].into_iter().find(|mark| self.eat(mark)) {
                results += mark;
            } else if in_word(self.peek()) {
                results.extend([self.take_text(in_word), " "]);
            } else {
                return Err(self.expected("an affine expression or `]`"));
            }
        }
        Ok((map_attr(inputs[0].len(), inputs[1].len(), results.trim_end()), inputs.concat()))
    }
}
