//! Inline assembly: its constraints become operands, and its text waits for their registers.

use smallvec::SmallVec;
use warpsmith_ir::{AsmId, Effects, Type, Value};

use super::Selector;
use super::repack::word_count;
use super::words::{Word, Words, words_of};
use crate::mir::{Assembly, Bank, Class, FIRST_ACCUMULATOR, Opcode, Operand, Piece, Regs, VCC};
use crate::plan::Spread;

/// The most words that an operand may have.
const MAX_WORDS: usize = 32;

#[derive(Clone, Copy)]
enum Constraint {
    Any(Bank),
    Accumulator,
    Fixed(Bank, u16, u8),
    Constant,
    SameAs(usize),
}

fn parse(code: &str) -> Option<Constraint> {
    if let Some(name) = code.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        if name.starts_with("vcc") {
            return Some(Constraint::Fixed(
                Bank::Scalar,
                VCC + u16::from(name == "vcc_hi"),
                if name == "vcc" { 2 } else { 1 },
            ));
        }
        let (file, numbers) = name.split_at_checked(1)?;
        let numbers = numbers.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let [first, last] = [first.parse::<u8>().ok()?, last.parse().ok()?];
        let count = last.checked_sub(first).filter(|more| usize::from(*more) < MAX_WORDS)? + 1;
        return match file {
            "s" if u16::from(last) < VCC => Some(Constraint::Fixed(Bank::Scalar, first.into(), count)),
            "v" => Some(Constraint::Fixed(Bank::Vector, first.into(), count)),
            "a" => Some(Constraint::Fixed(Bank::Vector, FIRST_ACCUMULATOR + u16::from(first), count)),
            _ => None,
        };
    }
    Some(match code.trim_start_matches('^') {
        code if let Ok(index) = code.parse() => Constraint::SameAs(index),
        code if code.contains(['v', 'V']) => Constraint::Any(Bank::Vector),
        code if code.contains(['s', 'r']) => Constraint::Any(Bank::Scalar),
        "a" => Constraint::Accumulator,
        "i" | "n" | "I" | "J" | "A" | "B" | "C" | "DA" | "DB" => Constraint::Constant,
        _ => return None,
    })
}

fn outputs(constraints: &str) -> impl Iterator<Item = &str> {
    constraints.split(',').filter_map(|code| code.strip_prefix('='))
}

pub fn spread(constraints: &str, ty: Type) -> Spread {
    let is_scalar = |code: &str| {
        matches!(
            parse(code.trim_start_matches('&')),
            Some(Constraint::Any(Bank::Scalar) | Constraint::Fixed(Bank::Scalar, ..))
        )
    };
    if outputs(constraints).all(is_scalar) && ty != Type::I1 && !ty.is_aggregate() {
        Spread::Scalar
    } else {
        Spread::Divergent
    }
}

/// `places` has the instruction's operand for each of the template's.
fn pieces(template: &str, places: &[usize], serial: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((text, after)) = rest.split_once('$') {
        pieces.push(Piece::Text(text.to_owned()));
        let (name, after) = match after.strip_prefix('{') {
            Some(inner) => inner.split_once('}').ok_or("a `${` in this assembly is not closed")?,
            None if after.starts_with('$') => after.split_at(1),
            None => after.split_at(after.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(after.len())),
        };
        let place = name.split(':').next().and_then(|number| places.get(number.parse::<usize>().ok()?));
        pieces.push(match (name, place) {
            ("$", _) => Piece::Text("$".to_owned()),
            (":uid", _) => Piece::Text(serial.to_owned()),
            (_, Some(place)) => Piece::Operand(*place),
            _ => return Err(format!("this assembly has no operand `${name}`")),
        });
        rest = after;
    }
    pieces.push(Piece::Text(rest.to_owned()));
    Ok(pieces)
}

impl Selector<'_> {
    pub fn inline_assembly(&mut self, value: Value, id: AsmId) -> Words {
        self.assemble(value, id).unwrap_or_else(|why| self.refuse(value, why))
    }

    fn registers_by(&mut self, constraint: Constraint, ty: Type) -> Result<Regs, String> {
        let is_mask =
            ty == Type::I1 && matches!(constraint, Constraint::Any(Bank::Scalar) | Constraint::Fixed(Bank::Scalar, ..));
        let count = if is_mask { self.processor.mask_words().into() } else { word_count(&self.context.types, ty) };
        if !(1..=MAX_WORDS).contains(&count) {
            return Err(format!("an operand of assembly has from 1 to {MAX_WORDS} registers"));
        }
        Ok(match constraint {
            Constraint::Any(bank) => self.fresh_tuple(bank, count as u8),
            Constraint::Fixed(bank, first, room) if count <= room.into() => self.fixed(bank, first, count as u8),
            Constraint::Accumulator if self.processor.isa.set.has_unified_registers() => {
                let regs = self.fresh_tuple(Bank::Vector, count as u8);
                self.out.info_mut(regs).is_accumulator = true;
                regs
            }
            _ => {
                return Err(format!(
                    "a constraint of this assembly does not suit `{}`",
                    self.context.types.display(ty)
                ));
            }
        })
    }

    fn is_mask_operand(&self, regs: Regs, ty: Type) -> bool {
        ty == Type::I1 && self.out.info(regs).bank == Bank::Scalar
    }

    fn fill(&mut self, regs: Regs, arg: Value) {
        let ty = self.function.ty(arg);
        let words = self.words(arg);
        if self.is_mask_operand(regs, ty) {
            let lanes = self.active(words[0]);
            return self.copy(regs, lanes);
        }
        let mut words = self.without_masks(words, ty);
        if self.out.info(regs).is_accumulator || self.out.info(regs).fixed >= Some(FIRST_ACCUMULATOR) {
            words = words_of(self.tuple(Bank::Vector, &words));
        }
        (0..).zip(words).for_each(|(index, word)| self.set(regs.word(index), word));
    }

    fn assemble(&mut self, value: Value, id: AsmId) -> Result<Words, String> {
        let asm = &self.context.asms[id];
        let types = &self.context.types;
        let ty = self.function.ty(value);
        let unknown = |code: &str| format!("`{code}` is no constraint of AMD's assembly");
        let result_types: SmallVec<[Type; 4]> = if ty.is_aggregate() {
            types.leaves(ty).map(|leaf| leaf.ty).collect()
        } else {
            SmallVec::from_elem(ty, usize::from(ty != Type::VOID))
        };
        let codes: Vec<&str> =
            asm.constraints.split(',').filter(|code| !code.is_empty() && !code.starts_with(['=', '~'])).collect();
        let args = self.function.args(value);
        if outputs(&asm.constraints).count() != result_types.len()
            || codes.len() != args.len()
            || result_types.len() + args.len() > 100
        {
            return Err(
                "the constraints of this assembly do not match its operands, of which there may be 100".to_owned()
            );
        }
        let mut results: Vec<(Regs, Constraint)> = Vec::new();
        for (code, &ty) in outputs(&asm.constraints).zip(&result_types) {
            let constraint = parse(code.trim_start_matches('&')).ok_or_else(|| unknown(code))?;
            results.push((self.registers_by(constraint, ty)?, constraint));
        }
        let mut written: Vec<Operand> = results.iter().map(|(regs, _)| (*regs).into()).collect();
        for code in asm.constraints.split(',').filter_map(|code| code.strip_prefix('~')) {
            if let Some(Constraint::Fixed(bank, first, count)) = parse(code).filter(|_| written.len() < 200) {
                written.push(self.fixed(bank, first, count).into());
            }
        }
        let mut sources = Vec::new();
        let mut ties = SmallVec::new();
        for (code, &arg) in codes.iter().zip(args) {
            let arg_type = self.function.ty(arg);
            let regs = match parse(code.trim_start_matches('%')).ok_or_else(|| unknown(code))? {
                Constraint::Constant => {
                    let bits =
                        self.function.bits(arg).ok_or_else(|| format!("the constraint `{code}` needs a constant"))?;
                    sources.push(Operand::Int(warpsmith_ir::signed(bits, arg_type.bits().clamp(2, 64))));
                    continue;
                }
                Constraint::SameAs(index) => {
                    let (result, constraint) = *results.get(index).ok_or_else(|| unknown(code))?;
                    let regs = self.registers_by(constraint, result_types[index])?;
                    if word_count(types, arg_type) > result.count.into() {
                        return Err(
                            "an operand of this assembly is wider than the result that it shares registers with"
                                .to_owned(),
                        );
                    }
                    ties.push((index as u8, (written.len() + sources.len()) as u8));
                    regs
                }
                constraint => self.registers_by(constraint, arg_type)?,
            };
            self.fill(regs, arg);
            sources.push(regs.into());
        }
        let places: Vec<usize> = (0..results.len()).chain((written.len()..).take(sources.len())).collect();
        let serial = format!("{}_{}", warpsmith_ir::EntityRef::index(self.symbol), self.out.assemblies.len());
        self.out.assemblies.push(Assembly { pieces: pieces(&asm.template, &places, &serial)? });
        let is_pure = !self.function[value].effects().intersects(Effects::UNKNOWN.difference(Effects::CONVERGENT));
        let opcode = Opcode::Assembly(self.out.assemblies.len() as u32 - 1);
        let inst = self.push(opcode, if is_pure { Class::Valu } else { Class::Boundary }, &written, &sources);
        inst.ties = ties;
        inst.writes_early = asm.constraints.contains('&') || written.len() > results.len();

        let mut words = Words::new();
        for ((regs, _), ty) in results.into_iter().zip(result_types) {
            if self.is_mask_operand(regs, ty) {
                let mask = self.fresh_mask();
                self.copy(mask, Word::Reg(regs));
                words.push(Word::Reg(mask));
            } else {
                let own = self.freed(regs);
                words.extend(self.with_masks(own, ty));
            }
        }
        Ok(words)
    }
}
