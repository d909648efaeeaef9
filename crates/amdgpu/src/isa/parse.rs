//! From text to typed instructions.

use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result, Span, nearest};

use super::image::FIRST_ADDRESS;
use super::{
    Encoded, File, Generation, Instruction, Isa, Mnemonic, Modifier, Operand, Reason, Refusal, Register, Special, Value,
};
use super::{Half, encode, encode_pair, spelling};
use crate::syntax::{Cursor, NextFree, Scope, Term};
use crate::text::lossy;

/// Far more than any instruction has.
const MOST_OPERANDS: usize = 20;

/// Reads one statement that is an instruction or a dual-issue pair.
pub(crate) struct Parser<'a, 't> {
    pub(super) isa: Isa,
    pub(super) cursor: &'a mut Cursor<'t>,
    scope: &'a mut Scope,
    /// Where each operand starts and ends.
    places: SmallVec<[(u32, u32); 10]>,
}

impl<'a, 't> Parser<'a, 't> {
    #[inline]
    pub fn new(isa: Isa, cursor: &'a mut Cursor<'t>, scope: &'a mut Scope) -> Self {
        Parser { isa, cursor, scope, places: SmallVec::new() }
    }

    /// Reads the rest of the statement that starts with the mnemonic `name` at `start`, and encodes it.
    pub fn assemble(&mut self, name: &[u8], start: Span) -> Result<Encoded> {
        let mut first = Instruction::new(self.mnemonic(name).map_err(|error| error.or_at(start))?);
        self.fill(&mut first)?;
        if !self.cursor.eat_all(b"::") {
            return encode(self.isa, &first).map_err(|refusal| self.explain(refusal, first.mnemonic, start));
        }
        let name = self.cursor.word();
        let mut second =
            Instruction::new(self.mnemonic(name).map_err(|error| error.or_at(self.cursor.span_of_last(name)))?);
        self.fill(&mut second)?;
        encode_pair(self.isa, &first, &second).map_err(|refusal| self.explain(refusal, first.mnemonic, start))
    }

    #[inline]
    fn mnemonic(&self, name: &[u8]) -> Result<Mnemonic> {
        Mnemonic::named(name).or_else(|| Mnemonic::named(&name.to_ascii_lowercase())).ok_or_else(|| self.unknown(name))
    }

    #[cold]
    fn unknown(&self, name: &[u8]) -> Diagnostic {
        let error = Diagnostic::new(format!("unknown instruction `{}`", lossy(name)));
        let known = Mnemonic::all().filter(|mnemonic| mnemonic.forms(self.isa).next().is_some());
        error.with_suggestion(nearest(&lossy(name), known.map(Mnemonic::name)))
    }

    #[cold]
    fn explain(&self, refusal: Refusal, mnemonic: Mnemonic, whole: Span) -> Diagnostic {
        let name = mnemonic.name();
        if refusal.reason != Reason::NotOnProcessor {
            let place = refusal.operand.and_then(|operand| self.places.get(usize::from(operand)));
            let span: Span = place.map_or(whole, |&(start, end)| self.cursor.span(start as usize, end as usize));
            return Diagnostic::at(span, format!("in `{name}`, {}", refusal.reason));
        }
        let sets: Vec<&str> = mnemonic.sets().map(|set| set.name()).collect();
        let help = if sets.contains(&self.isa.set.name()) {
            "it exists only in wave32".to_owned()
        } else {
            format!("it can be assembled for {}, and the processors like them", sets.join(", "))
        };
        Diagnostic::at(whole, format!("`{name}` cannot be assembled for this processor")).with_help(help)
    }

    /// Reads operands and modifiers. Commas between them are optional.
    fn fill(&mut self, instruction: &mut Instruction) -> Result<()> {
        let mut after_comma = true;
        while !self.cursor.at_end() && self.cursor.peek() != b':' {
            let start = self.cursor.position;
            let word = self.cursor.word();
            // `a16` is also a modifier of images.
            let is_flag =
                || word == b"a16" && !instruction.operands.is_empty() && instruction.mnemonic.may_take(Modifier::A16);
            if let Some(register) = Register::named(word).filter(|_| !is_flag()) {
                self.add(instruction, Value::Register(register).into(), start)?;
            } else if word.is_empty() && self.cursor.peek() == b'[' && self.is_at_addresses(instruction) {
                self.address_list(instruction)?;
            } else if word.len() < 2 || !self.modifier(word, after_comma, instruction)? {
                self.cursor.position = start;
                let operand = self.operand(instruction.mnemonic)?;
                self.add(instruction, operand, start)?;
            }
            after_comma = self.cursor.eat(b',');
        }
        Ok(())
    }

    fn is_at_addresses(&self, instruction: &Instruction) -> bool {
        instruction.operands.len() == FIRST_ADDRESS
            && self.isa.generation() >= Generation::Gfx10
            && instruction.mnemonic.forms(self.isa).any(|form| form.signature().has_addresses())
    }

    /// Reads `[v4, v[8:9]]`, of which each item is an operand.
    fn address_list(&mut self, instruction: &mut Instruction) -> Result<()> {
        self.cursor.expect(b'[')?;
        loop {
            let start = self.cursor.position;
            let address = self.operand(instruction.mnemonic)?;
            self.add(instruction, address, start)?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(b']');
            }
        }
    }

    #[inline]
    fn add(&mut self, instruction: &mut Instruction, operand: Operand, start: usize) -> Result<()> {
        if instruction.operands.len() > MOST_OPERANDS {
            return Err(Diagnostic::at(self.cursor.span_from(start), "too many operands"));
        }
        if let Value::Register(register) = operand.value {
            let end = i64::from(register.first) + i64::from(register.count);
            match register.file {
                File::Vector => self.scope.raise(NextFree::Vector, end),
                File::Scalar => self.scope.raise(NextFree::Scalar, end),
                File::Trap | File::Accumulator => {}
            }
        }
        self.places.push((start as u32, self.cursor.position as u32));
        instruction.operands.push(operand);
        Ok(())
    }

    /// Reads the modifier that starts with `word`, or tells that `word` starts an operand.
    #[inline]
    fn modifier(&mut self, word: &[u8], after_comma: bool, instruction: &mut Instruction) -> Result<bool> {
        let start = self.cursor.position - word.len();
        let name = str::from_utf8(word).unwrap_or_default();
        let (modifier, value) = if self.cursor.peek() == b':' && self.cursor.peek_second() != b':' {
            self.cursor.position += 1;
            self.valued_modifier(name, start)?
        } else {
            // `lds` and `done` may be symbols, and `scc` after a buffer's descriptor is its offset.
            let follows_descriptor = |last: &Operand| {
                matches!(last.value, Value::Register(Register { file: File::Scalar | File::Trap, count: 4, .. }))
            };
            match spelling::flag(name) {
                Some((Modifier::Scc, _)) if instruction.operands.last().is_some_and(follows_descriptor) => {
                    return Ok(false);
                }
                Some(flag) if instruction.mnemonic.may_take(flag.0) => flag,
                Some(flag) if !after_comma && !spelling::GRAPHICS_FLAGS.contains(&flag.0) => flag,
                _ => return Ok(false),
            }
        };
        if matches!(name, "dfmt" | "nfmt") {
            spelling::merge_format(instruction, name, value);
        } else if instruction.modifier(modifier).is_some() {
            return Err(Diagnostic::at(self.cursor.span_from(start), format!("`{name}` repeats an earlier modifier")));
        } else if value != 0 || !(name.starts_with("no") || name == "th" || modifier == Modifier::Omod) {
            instruction.modifiers.push((modifier, value));
        }
        Ok(true)
    }

    fn operand(&mut self, mnemonic: Mnemonic) -> Result<Operand> {
        // Most operands cannot be the start of `-`, `|`, `neg`, `abs`, `lit` or `sext`.
        if !matches!(self.cursor.peek(), b'-' | b'|' | b'n' | b'a' | b'l') && self.cursor.peek_second() != b'e' {
            return self.value(mnemonic, false).map(Operand::from);
        }
        let sext = self.cursor.eat_call(b"sext");
        let neg_call = self.cursor.eat_call(b"neg");
        let neg = neg_call || self.negates_register();
        let abs_call = self.cursor.eat_call(b"abs");
        let bars = !abs_call && self.cursor.eat(b'|');
        let literal = self.cursor.eat_call(b"lit");
        let value = self.value(mnemonic, bars && !literal)?;
        for (is_open, end) in [(literal, b')'), (bars, b'|'), (abs_call, b')'), (neg_call, b')'), (sext, b')')] {
            if is_open {
                self.cursor.expect(end)?;
            }
        }
        Ok(Operand { value, neg, abs: abs_call || bars, sext, literal })
    }

    /// Takes a minus sign, unless it is part of a number or an expression.
    fn negates_register(&mut self) -> bool {
        let start = self.cursor.position;
        if !self.cursor.eat(b'-') {
            return false;
        }
        let after = self.cursor.position;
        let word = self.cursor.word();
        let negates = match (word, self.cursor.peek()) {
            (b"", b'|' | b'[') | (b"abs", b'(') => true,
            (_, b'[') => File::named(word).is_some(),
            _ => Register::named(word).is_some() || special(word).is_some(),
        };
        self.cursor.position = if negates { after } else { start };
        negates
    }

    /// Between the bars of `|x|`, an expression has no operators outside brackets.
    fn value(&mut self, mnemonic: Mnemonic, between_bars: bool) -> Result<Value> {
        if let Some(float) = self.cursor.float() {
            return Ok(Value::Float(float));
        }
        let start = self.cursor.position;
        if mnemonic.may_take(Modifier::Done)
            && let Some(target) = self.export_target()
        {
            return Ok(Value::Int(target.into()));
        } else if self.cursor.peek() == b'{' {
            return self.hardware_register_fields().map(|bits| Value::Int(bits.into()));
        } else if let Some(register) = self.register()? {
            return Ok(register);
        }
        let word = self.cursor.word();
        if word == b"off" {
            return Ok(Value::Off);
        } else if !word.is_empty()
            && let Some(int) = self.symbolic_operand(word, mnemonic)?
        {
            return Ok(Value::Int(int.into()));
        }
        self.cursor.position = start;
        let term = if between_bars { self.scope.primary(self.cursor)? } else { self.scope.expression(self.cursor)? };
        Ok(match term {
            Term::Constant(int) => Value::Int(int),
            Term::Node(node) => Value::Pending(node),
        })
    }

    fn register(&mut self) -> Result<Option<Value>> {
        if self.cursor.eat(b'[') {
            return self.register_list().map(Some);
        }
        let start = self.cursor.position;
        let word = self.cursor.word();
        if let Some(file) = File::named(word).filter(|_| self.cursor.eat(b'[')) {
            let first = self.bounded(0, 1023, "a register's number")?;
            let last =
                if self.cursor.eat(b':') { self.bounded(first, first + 31, "the last register")? } else { first };
            self.cursor.expect(b']')?;
            let halves = [(b".l", Half::Low), (b".h", Half::High)];
            let half = halves.into_iter().find(|(suffix, _)| self.cursor.eat_here(*suffix)).map(|(_, half)| half);
            let register = Register { file, first: first as u16, count: (last - first + 1) as u8, half };
            return Ok(Some(Value::Register(register)));
        }
        let named = Register::named(word).map(Value::Register).or_else(|| special(word).map(Value::Special));
        if named.is_none() {
            self.cursor.position = start;
        }
        Ok(named)
    }

    /// Reads the rest of `[s4,s5]`.
    fn register_list(&mut self) -> Result<Value> {
        let start = self.cursor.position;
        let mut whole = None;
        while whole.is_none() || self.cursor.eat(b',') {
            let next = if self.cursor.peek() == b'[' { None } else { self.register()? };
            let joined = match (whole, next) {
                (None, first) => first,
                (Some(Value::Special(low)), Some(Value::Special(high))) => low.paired_with(high).map(Value::Special),
                (Some(Value::Register(so_far)), Some(Value::Register(next))) if so_far.count < 32 => {
                    let follows =
                        next == Register::new(so_far.file, so_far.first.saturating_add(so_far.count.into()), 1);
                    follows.then_some(Value::Register(Register { count: so_far.count + 1, ..so_far }))
                }
                _ => None,
            };
            let error = || Diagnostic::at(self.cursor.span_from(start), "expected a list of consecutive registers");
            whole = Some(joined.ok_or_else(error)?);
        }
        self.cursor.expect(b']')?;
        Ok(whole.unwrap_or(Value::Off))
    }

    /// An expression whose value is known here, and lies from `least` to `most`.
    #[inline]
    pub(super) fn bounded(&mut self, least: i32, most: i32, what: &str) -> Result<i32> {
        self.scope.bounded(self.cursor, least.into()..=most.into(), what).map(|value| value as i32)
    }
}

fn special(word: &[u8]) -> Option<Special> {
    str::from_utf8(word).ok().and_then(Special::named)
}
