//! The operands and results of an op, and how their types depend on each other.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::Spec;
use crate::affine::Map;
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
    Pointer(u32),
    /// Two `i16`.
    Pair,
    /// A dialect's type that has no parameters.
    Named(&'static str),
    Is(Variable),
    Element(Variable),
    Bool(Variable),
    /// A struct of the type and an `i1`.
    Flagged(Variable),
    /// The member at the op's `position`.
    Member(Variable),
    /// The same vector, but as long as the op's `mask`.
    Masked(Variable),
    /// The mask of a transfer, whose dimensions are those of the memory.
    Transferred(Variable),
    /// The outer product of a vector with a vector or a scalar.
    Outer(Variable, Variable),
    Function(Variable, Variable),
}

#[derive(Clone, Copy)]
pub(crate) enum Class {
    Int,
    Float,
    Vector,
    MemRef,
    Pointer,
    Struct,
    Matrix,
    /// A dialect's type of this name.
    Named(&'static str),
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
        let lane = if matches!(ty, Type::Vector(_) | Type::Tensor(_)) { ty.element() } else { ty };
        matches!(lane, Type::Opaque(_)) && !matches!(self, Class::Matrix | Class::Named(_))
            || match self {
                Class::Matrix => matches!(ty, Type::Matrix(..)),
                Class::Named(name) => ty.record(name).is_some() || matches!(ty, Type::Opaque(text) if **text == *name),
                Class::Int => matches!(lane, Type::Int(_) | Type::Index),
                Class::Float => lane.is_float(),
                Class::Vector => matches!(ty, Type::Vector(_)),
                Class::MemRef => matches!(ty, Type::MemRef(_)),
                Class::Struct => matches!(ty, Type::Struct(_)),
                Class::Pointer => matches!(ty, Type::Pointer(_)),
            }
    }

    pub fn description(self) -> &'static str {
        match self {
            Class::Int => "an integer",
            Class::Float => "a float",
            Class::Vector => "a vector",
            Class::MemRef => "a memref",
            Class::Struct => "a struct",
            Class::Pointer => "a pointer",
            Class::Matrix => "a !gpu.mma_matrix",
            Class::Named(name) => name,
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
            TypeRule::Pointer(space) => Type::Pointer(space),
            TypeRule::Pair => Type::vector(2, Type::Int(16)),
            TypeRule::Named(name) => Type::Opaque(name.into()),
            TypeRule::Is(variable) => self.get(variable).get(if variable.is_list() { position } else { 0 })?.clone(),
            TypeRule::Element(variable) => one(variable)?.element().clone(),
            TypeRule::Bool(variable) => one(variable)?.as_bool(),
            TypeRule::Flagged(variable) => Type::structure(vec![one(variable)?.clone(), Type::Int(1)]),
            TypeRule::Member(variable) => ints("position")?.iter().try_fold(one(variable)?, member)?.clone(),
            TypeRule::Masked(variable) => {
                let inner = one(variable)?.shape().iter().skip(1).copied();
                Type::shaped([ints("mask")?.len() as i64].into_iter().chain(inner), one(variable)?.element().clone())
            }
            TypeRule::Transferred(variable) => {
                let Some(map) = op.attr("permutation_map") else { return Some(one(variable)?.as_bool()) };
                let axes = Map::of(map)?.projection()?.into_iter().zip(one(variable)?.shape());
                let mut axes: Vec<_> = axes.filter(|(axis, _)| axis.is_some()).collect();
                axes.sort();
                Type::shaped(axes.into_iter().map(|(_, &size)| size), Type::Int(1))
            }
            TypeRule::Outer(a, b) => {
                Type::shaped([one(a)?.shape(), one(b)?.shape()].concat(), one(a)?.element().clone())
            }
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

/// Whether an attribute has to say how many values each group has.
pub(crate) fn needs_segments(groups: &[Group]) -> bool {
    groups.iter().filter(|group| group.arity != Arity::One).count() > 1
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
                    "struct" => Class::Struct,
                    "pointer" => Class::Pointer,
                    "matrix" => Class::Matrix,
                    _ if class.starts_with('!') => Class::Named(class),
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
    Group { name, rule: TypeRule::parse(rule.trim_end_matches(['*', '?'])), arity }
}

impl TypeRule {
    pub fn parse(text: &'static str) -> TypeRule {
        let number = |prefix: char| text.strip_prefix(prefix).and_then(|digits| digits.parse().ok());
        let (head, inside) = text.trim_end_matches(')').split_once('(').unwrap_or((text, ""));
        let variable = |position: usize| Variable::named(inside.split(',').nth(position).unwrap_or_default());
        match head {
            "_" => TypeRule::Free,
            "index" => TypeRule::Index,
            "f32" => TypeRule::F32,
            "v2i16" => TypeRule::Pair,
            "token" => TypeRule::Token,
            "element" => TypeRule::Element(variable(0)),
            "bool" => TypeRule::Bool(variable(0)),
            "flagged" => TypeRule::Flagged(variable(0)),
            "member" => TypeRule::Member(variable(0)),
            "masked" => TypeRule::Masked(variable(0)),
            "transferred" => TypeRule::Transferred(variable(0)),
            "outer" => TypeRule::Outer(variable(0), variable(1)),
            "function" => TypeRule::Function(variable(0), variable(1)),
            _ if let Some(bits) = number('i') => TypeRule::Int(bits),
            _ if let Some(space) = number('p') => TypeRule::Pointer(space),
            _ if head.starts_with('!') => TypeRule::Named(head),
            _ => TypeRule::Is(Variable::named(head)),
        }
    }
}
