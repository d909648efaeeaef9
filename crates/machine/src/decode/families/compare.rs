//! Comparisons and selections.

use std::cmp::Ordering;

use warpsmith_base::Result;
use warpsmith_base::float::Format;
use warpsmith_ptx::Type::{self, Float, FloatPair, Signed};

use super::bits::combine_predicates;
use crate::arithmetic::number;
use crate::decode::build::{compare, test_each};
use crate::decode::decoder::Decoder;
use crate::lanes::Halves;
use crate::operand::{Destination, Predicate, Slot};
use crate::program::{Kind, Meaning, Operation};

/// The outcomes for which a comparison holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

impl Relation {
    pub fn from_name(name: &str) -> Option<Relation> {
        let (ordered, unordered) = name.strip_suffix('u').map_or((name, 0), |ordered| (ordered, UNORDERED));
        let outcomes = match ordered {
            "lt" | "lo" => LESS,
            "le" | "ls" => LESS | EQUAL,
            "eq" => EQUAL,
            "ne" => LESS | GREATER,
            "ge" | "hs" => GREATER | EQUAL,
            "gt" | "hi" => GREATER,
            "num" => LESS | EQUAL | GREATER,
            "nan" => UNORDERED,
            _ => return None,
        };
        Some(Relation(outcomes | unordered))
    }

    pub fn holds(self, outcome: Option<Ordering>) -> bool {
        self.0 & outcome.map_or(UNORDERED, |ordering| 1 << (ordering as i8 + 1)) != 0
    }
}

/// Swapping the operands and inverting the result turn most relations into a few, which have vectorised operations.
fn vectorised_comparison(
    result: Predicate,
    [a, b]: [Slot; 2],
    ty: Type,
    Relation(outcomes): Relation,
) -> Option<Operation> {
    let (inverts, all) = if ty.is_integer() { (outcomes.count_ones() > 1, 7) } else { (outcomes & UNORDERED != 0, 15) };
    let (result, outcomes) = if inverts { (result.not(), outcomes ^ all) } else { (result, outcomes) };
    let swaps = outcomes & (LESS | GREATER) == GREATER;
    let (sources, outcomes) = if swaps { ([b, a], outcomes ^ (LESS | GREATER)) } else { ([a, b], outcomes) };
    const AT_MOST: u8 = LESS | EQUAL;
    let meaning = match outcomes {
        EQUAL if ty == Float(Format::F32) => Some(Meaning::EqualFloat),
        EQUAL if ty == Float(Format::F64) => Some(Meaning::EqualDouble),
        LESS if ty == Float(Format::F64) => Some(Meaning::LessDouble),
        AT_MOST if ty == Float(Format::F64) => Some(Meaning::AtMostDouble),
        _ if !ty.is_integer() => None,
        EQUAL => Some(Meaning::Equal),
        _ => Some(Meaning::Less { is_signed: ty.is_signed() }),
    };
    let operation = match (outcomes, ty, ty.bits()) {
        (LESS, Float(Format::F32), _) => Kind::LessFloat.comparing(result, sources),
        (AT_MOST, Float(Format::F32), _) => Kind::AtMostFloat.comparing(result, sources),
        (EQUAL, Float(Format::F32), _) => compare(result, sources, |a: f32, b| a == b),
        (LESS, Float(Format::F64), _) => compare(result, sources, |a: f64, b| a < b),
        (AT_MOST, Float(Format::F64), _) => compare(result, sources, |a: f64, b| a <= b),
        (EQUAL, Float(Format::F64), _) => compare(result, sources, |a: f64, b| a == b),
        _ if !ty.is_integer() => return None,
        (EQUAL, _, 16) => compare(result, sources, |a: u16, b| a == b),
        (EQUAL, _, 32) => Kind::Equal.comparing(result, sources),
        (EQUAL, _, 64) => compare(result, sources, |a: Halves, b| (a.0 == b.0) & (a.1 == b.1)),
        (LESS, Signed(_), 16) => compare(result, sources, |a: i16, b| a < b),
        (LESS, Signed(_), 32) => Kind::LessSigned.comparing(result, sources),
        (LESS, Signed(_), 64) => {
            compare(result, sources, |a: Halves, b| ((a.1 as i32) < b.1 as i32) | (a.1 == b.1) & (a.0 < b.0))
        }
        (LESS, _, 16) => compare(result, sources, |a: u16, b| a < b),
        (LESS, _, 32) => Kind::Less.comparing(result, sources),
        (LESS, _, 64) => compare(result, sources, |a: Halves, b| (a.1 < b.1) | (a.1 == b.1) & (a.0 < b.0)),
        _ => return None,
    };
    Some(operation.meaning(meaning))
}

/// What `setp` and `set` have in common.
struct Comparison<'a> {
    relation: Relation,
    ty: Type,
    ftz: bool,
    sources: [Slot; 2],
    /// The connective and the predicate that the outcome is combined with.
    combined: Option<(&'a str, Predicate)>,
}

impl<'a> Comparison<'a> {
    fn decode(d: &mut Decoder<'a>) -> Result<Self> {
        let Some(relation) = d.take_with(Relation::from_name) else { return d.refuse() };
        let ty = d.ty()?;
        if !(16..=64).contains(&ty.bits()) {
            return d.refuse();
        }
        let ftz = d.take("ftz");
        let sources = d.sources([ty; 2])?;
        let combined = d.one_of(&["and", "or", "xor"]).map(|name| d.condition_at(3).map(|other| (name, other)));
        Ok(Comparison { relation, ty, ftz, sources, combined: combined.transpose()? })
    }

    /// Compares the values, or the given half of each.
    fn operation(&self, result: Predicate, half: u32) -> Operation {
        let Comparison { relation, ty, ftz, sources, .. } = *self;
        let fast = (!ftz).then(|| vectorised_comparison(result, sources, ty, relation)).flatten();
        fast.unwrap_or_else(|| match ty.format() {
            Some(format) => test_each(result, sources, move |values| {
                let [a, b] = values.map(|value| value >> (half * 16) & u64::MAX >> (64 - format.bits()));
                relation.holds(if ftz {
                    format.compare(format.flush(a), format.flush(b))
                } else {
                    format.compare(a, b)
                })
            }),
            None => test_each(result, sources, move |[a, b]| relation.holds(Some(number(ty, a).cmp(&number(ty, b))))),
        })
    }

    /// Sets the first result from the outcome, and the second from its opposite, or from that of the upper halves.
    fn emit(&self, d: &mut Decoder<'_>, [first, second]: [Predicate; 2]) {
        if self.combined.is_none() && second == Predicate::SINK {
            return d.emit(self.operation(first, 0));
        }
        let low = d.scratch_predicate();
        let high = d.scratch_predicate();
        let other = d.scratch_predicate();
        let (name, given) = self.combined.unwrap_or(("or", Predicate::FALSE));
        d.emit(self.operation(low, 0));
        d.emit(match self.ty {
            FloatPair(_) => self.operation(high, 1),
            _ => combine_predicates(high, "or", [low.not(), Predicate::FALSE]),
        });
        // The given predicate may be one of the results.
        d.emit(combine_predicates(other, "or", [given, Predicate::FALSE]));
        d.emit(combine_predicates(first, name, [low, other]));
        d.emit(combine_predicates(second, name, [high, other]));
    }
}

pub fn set_predicate(d: &mut Decoder<'_>) -> Result<()> {
    let comparison = Comparison::decode(d)?;
    let (first, second) = d.paired_destinations()?;
    let results = [d.flag(first)?, d.flag(second)?];
    comparison.emit(d, results);
    Ok(())
}

pub fn set(d: &mut Decoder<'_>) -> Result<()> {
    let ty = d.ty()?;
    let comparison = Comparison::decode(d)?;
    let destination = d.destination(ty.bits().clamp(16, 32))?;
    let results = [d.scratch_predicate(), d.scratch_predicate()];
    comparison.emit(d, results);
    let truth = ty.format().map_or(u32::MAX, |format| format.one() as u32);
    let halves = matches!(comparison.ty, FloatPair(_)).then(|| [d.scratch(32), d.scratch(32)]);
    let zero = d.constant(0, 32);
    let mut choose = |destination, truth: u32, condition| {
        let truth = d.constant(truth.into(), 32);
        d.emit(Kind::Select.choosing(destination, [truth, zero], condition));
    };
    match halves {
        None => choose(destination, truth, results[0]),
        Some([low, high]) => {
            choose(low, truth & 0xffff, results[0]);
            choose(high, truth << 16, results[1]);
            d.emit(Kind::Or.of(destination, [low.slot, high.slot]));
        }
    }
    Ok(())
}

pub fn select(d: &mut Decoder<'_>, destination: Destination, [a, b]: [Slot; 2], condition: Predicate) {
    for word in 0..destination.slot.rows() {
        d.emit(Kind::Select.choosing(destination.word(word), [a.word(word), b.word(word)], condition));
    }
}

pub fn select_by_predicate(d: &mut Decoder<'_>) -> Result<()> {
    let ty = d.ty()?;
    let (destination, sources) = d.operands(ty)?;
    let condition = d.condition_at(3)?;
    select(d, destination, sources, condition);
    Ok(())
}

pub fn select_by_sign(d: &mut Decoder<'_>) -> Result<()> {
    let ty = d.ty()?;
    let ftz = d.take("ftz");
    let by @ (Signed(32) | Float(Format::F32)) = d.ty()? else { return d.refuse() };
    let (destination, [a, b, c]) = d.mixed_operands(ty.bits(), [ty, ty, by])?;
    let sources = [c, d.constant(0, 32)];
    let condition = d.scratch_predicate();
    d.emit(
        Comparison { relation: Relation(GREATER | EQUAL), ty: by, ftz, sources, combined: None }
            .operation(condition, 0),
    );
    select(d, destination, [a, b], condition);
    Ok(())
}

pub fn classify(d: &mut Decoder<'_>) -> Result<()> {
    let ty @ Float(format) = d.ty()? else { return d.refuse() };
    let test: fn(Format, u64) -> bool =
        match d.require(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
            "finite" => Format::is_finite,
            "infinite" => Format::is_infinite,
            "number" => |format, a| !format.is_nan(a),
            "notanumber" => Format::is_nan,
            // Zeros count as normal.
            "normal" => |format, a| format.is_finite(a) && !format.is_subnormal(a),
            _ => Format::is_subnormal,
        };
    let sources = d.sources([ty])?;
    let result = d.destination_flag()?;
    d.emit(test_each(result, sources, move |[a]| test(format, a)));
    Ok(())
}
