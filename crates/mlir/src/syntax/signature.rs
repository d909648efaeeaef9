//! The operands and results of an op, and how their types depend on each other.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::Spec;
use crate::{Attr, FunctionType, Op, Type};

/// `T` stands for one type, and `Ts` for a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Variable(&'static str);

pub(crate) struct Group {
    pub name: &'static str,
    pub rule: TypeRule,
    pub arity: Arity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arity {
    One,
    Optional,
    Any,
}

#[derive(Clone, Copy)]
pub(crate) enum TypeRule {
    /// The type stands beside each value.
    Free,
    Index,
    Int(u32),
    F32,
    Token,
    Is(Variable),
    Element(Variable),
    Bool(Variable),
    /// A struct of the type and an `i1`.
    Flagged(Variable),
    /// The member at the op's `position`.
    Member(Variable),
    /// A vector of the same element, as long as the op's `mask`.
    Masked(Variable),
    Function(Variable, Variable),
}

#[derive(Clone, Copy)]
pub(crate) enum Class {
    Int,
    Float,
    Vector,
    MemRef,
    Pointer,
}

/// The types that the variables stand for in one op.
#[derive(Default)]
pub(crate) struct Bindings(SmallVec<[(Variable, SmallVec<[Type; 1]>); 3]>);

impl Variable {
    pub fn parse(word: &'static str) -> Option<Variable> {
        matches!(word.as_bytes(), [b'A'..=b'Z'] | [b'A'..=b'Z', b's']).then_some(Variable(word))
    }

    pub fn named(word: &'static str) -> Variable {
        Variable::parse(word).unwrap_or_else(|| panic!("`{word}` is no type variable"))
    }

    pub fn is_list(self) -> bool {
        self.0.len() == 2
    }
}

impl Class {
    /// Types that are kept as text, such as `f8E5M2`, get the benefit of the doubt.
    pub fn holds(self, ty: &Type) -> bool {
        let lane = if matches!(ty, Type::MemRef(_)) { ty } else { ty.element() };
        matches!(lane, Type::Opaque(_))
            || match self {
                Class::Int => matches!(lane, Type::Int(_) | Type::Index),
                Class::Float => lane.is_float(),
                Class::Vector => matches!(ty, Type::Vector(_)),
                Class::MemRef => matches!(ty, Type::MemRef(_)),
                Class::Pointer => matches!(ty, Type::Pointer(_)),
            }
    }

    pub fn description(self) -> &'static str {
        match self {
            Class::Int => "an integer",
            Class::Float => "a float",
            Class::Vector => "a vector",
            Class::MemRef => "a memref",
            Class::Pointer => "a pointer",
        }
    }
}

impl Bindings {
    pub fn get(&self, variable: Variable) -> &[Type] {
        self.0.iter().find(|entry| entry.0 == variable).map_or(&[], |entry| &entry.1)
    }

    pub fn list(&mut self, variable: Variable) -> &mut SmallVec<[Type; 1]> {
        let at = self.0.iter().position(|entry| entry.0 == variable).unwrap_or_else(|| {
            self.0.push((variable, SmallVec::new()));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }

    /// Gives each variable the types of the first group that has it.
    pub fn learn<'a>(&mut self, rule: TypeRule, types: impl Iterator<Item = &'a Type>) {
        if let TypeRule::Is(variable) = rule
            && self.get(variable).is_empty()
        {
            self.list(variable).extend(types.take(if variable.is_list() { usize::MAX } else { 1 }).cloned());
        }
    }

    /// The type that a rule gives to the value at `position` in its group.
    pub fn apply(&self, rule: TypeRule, position: usize, op: &Op) -> Option<Type> {
        let one = |variable: Variable| self.get(variable).first();
        let ints = |name: &str| op.attr(name).and_then(Attr::ints);
        Some(match rule {
            TypeRule::Free => return None,
            TypeRule::Index => Type::Index,
            TypeRule::Int(bits) => Type::Int(bits),
            TypeRule::F32 => Type::F32,
            TypeRule::Token => Type::Token,
            TypeRule::Is(variable) => self.get(variable).get(if variable.is_list() { position } else { 0 })?.clone(),
            TypeRule::Element(variable) => one(variable)?.element().clone(),
            TypeRule::Bool(variable) => one(variable)?.as_bool(),
            TypeRule::Flagged(variable) => Type::structure(vec![one(variable)?.clone(), Type::Int(1)]),
            TypeRule::Member(variable) => ints("position")?.iter().try_fold(one(variable)?, member)?.clone(),
            TypeRule::Masked(variable) => Type::vector(ints("mask")?.len() as i64, one(variable)?.element().clone()),
            TypeRule::Function(inputs, results) => {
                let (inputs, results) = (self.get(inputs).to_vec(), self.get(results).to_vec());
                Type::Function(Rc::new(FunctionType { inputs, results, variadic: false }))
            }
        })
    }
}

fn member<'a>(outer: &'a Type, index: &i64) -> Option<&'a Type> {
    match outer {
        Type::Array(count, element) => ((*index as u64) < *count).then_some(element),
        Type::Struct(structure) => structure.fields.get(*index as usize),
        _ => None,
    }
}

/// Where each group lies among `count` values, or `None` if they do not fit.
pub(crate) fn split(groups: &[Group], count: usize, segments: Option<&[i64]>) -> Option<SmallVec<[Range<usize>; 4]>> {
    let fixed = groups.iter().filter(|group| group.arity == Arity::One).count();
    let spare = count.checked_sub(fixed)?;
    let segments =
        if groups.len() - fixed > 1 { Some(segments.filter(|all| all.len() == groups.len())?) } else { None };
    let mut ranges = SmallVec::new();
    let mut start = 0usize;
    for (index, group) in groups.iter().enumerate() {
        let size = match segments {
            Some(segments) => usize::try_from(segments[index]).ok()?,
            None if group.arity == Arity::One => 1,
            None => spare,
        };
        if matches!((group.arity, size), (Arity::One, 0) | (Arity::One | Arity::Optional, 2..)) {
            return None;
        }
        ranges.push(start..start.checked_add(size)?);
        start += size;
    }
    (start == count).then_some(ranges)
}

pub(super) fn parse(text: &'static str, spec: &mut Spec) {
    let (values, traits) = text.split_once(';').unwrap_or((text, ""));
    let (operands, results) = values.split_once("->").expect("a signature has an arrow");
    spec.operands = operands.split_whitespace().map(group).collect();
    spec.results = results.split_whitespace().map(group).collect();
    for word in traits.split_whitespace() {
        match word.split_once('=').unwrap_or((word, "")) {
            ("terminator", _) => spec.is_terminator = true,
            ("isolated", _) => spec.is_isolated = true,
            ("graph", _) => spec.is_graph = true,
            ("ends", terminator) => spec.ends = Some(terminator),
            (variable, class) => {
                let class = match class {
                    "int" => Class::Int,
                    "float" => Class::Float,
                    "vector" => Class::Vector,
                    "memref" => Class::MemRef,
                    "pointer" => Class::Pointer,
                    _ => panic!("unknown trait `{word}`"),
                };
                spec.classes.push((Variable::named(variable), class));
            }
        }
    }
}

fn group(word: &'static str) -> Group {
    let (name, rule) = word.split_once(':').unwrap_or(("", word));
    let arity = match rule.as_bytes().last() {
        Some(b'*') => Arity::Any,
        Some(b'?') => Arity::Optional,
        _ => Arity::One,
    };
    let rule = rule.trim_end_matches(['*', '?', ')']);
    let rule = match rule.split_once('(').unwrap_or((rule, "")) {
        ("_", _) => TypeRule::Free,
        ("index", _) => TypeRule::Index,
        ("i1", _) => TypeRule::Int(1),
        ("i32", _) => TypeRule::Int(32),
        ("f32", _) => TypeRule::F32,
        ("token", _) => TypeRule::Token,
        ("element", of) => TypeRule::Element(Variable::named(of)),
        ("bool", of) => TypeRule::Bool(Variable::named(of)),
        ("flagged", of) => TypeRule::Flagged(Variable::named(of)),
        ("member", of) => TypeRule::Member(Variable::named(of)),
        ("masked", of) => TypeRule::Masked(Variable::named(of)),
        ("function", of) => TypeRule::Function(Variable::named(&of[..2]), Variable::named(&of[3..])),
        (variable, _) => TypeRule::Is(Variable::named(variable)),
    };
    Group { name, rule, arity }
}
