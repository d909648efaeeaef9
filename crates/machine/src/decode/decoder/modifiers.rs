//! The modifiers of the instruction at hand. They may come in any order, and one that nothing takes is refused.

use warpsmith_base::float::Rounding;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::{Space, Type};

use super::Decoder;

pub const ROUNDINGS: [(&str, Rounding); 4] =
    [("rn", Rounding::NearestEven), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];

impl<'a> Decoder<'a> {
    pub fn refusal(&self) -> Diagnostic {
        Diagnostic::new(format!("the CPU machine does not run `{:.200}`", self.opcode))
    }

    pub fn refuse<T>(&self) -> Result<T> {
        Err(self.refusal())
    }

    /// Takes the first modifier that `parse` knows.
    pub fn take_with<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.words.iter().enumerate().find_map(|(index, word)| Some((index, parse(word)?)))?;
        self.words.remove(index);
        Some(value)
    }

    pub fn take(&mut self, word: &str) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn one_of(&mut self, words: &[&str]) -> Option<&'a str> {
        self.take_with(|word| words.contains(&word).then_some(word))
    }

    /// Whether the opcode's last modifier is this one, taken or not.
    pub fn ends_with(&self, word: &str) -> bool {
        self.opcode.rsplit('.').next() == Some(word)
    }

    /// As `one_of`, where there has to be one.
    pub fn require(&mut self, words: &[&str]) -> Result<&'a str> {
        self.one_of(words).ok_or_else(|| self.refusal())
    }

    /// Takes all the modifiers that make no difference here.
    pub fn ignore(&mut self, is_idle: impl Fn(&str) -> bool) {
        self.words.retain(|word| !is_idle(word));
    }

    /// Takes the first type that is left.
    pub fn ty(&mut self) -> Result<Type> {
        self.take_with(Type::from_name).ok_or_else(|| self.refusal())
    }

    /// Whether the first type that is left is a float, or a pair of them.
    pub fn is_float(&self) -> bool {
        self.words.iter().find_map(|word| Type::from_name(word)).is_some_and(|ty| ty.format().is_some())
    }

    pub fn space(&mut self) -> Option<Space> {
        self.take_with(Space::from_name)
    }

    pub fn rounding(&mut self) -> Option<Rounding> {
        self.take_with(|word| ROUNDINGS.iter().find(|(name, _)| *name == word).map(|(_, rounding)| *rounding))
    }

    /// `.rni` and its like.
    pub fn integer_rounding(&mut self) -> Option<Rounding> {
        let named = |word: &str| ROUNDINGS.iter().find(|(name, _)| Some(*name) == word.strip_suffix('i'));
        self.take_with(|word| named(word).map(|(_, rounding)| *rounding))
    }

    /// 1, or the N of `.vN`.
    pub fn vector_length(&mut self) -> u32 {
        self.one_of(&["v2", "v4", "v8"]).map_or(1, |word| u32::from(word.as_bytes()[1] - b'0'))
    }
}
