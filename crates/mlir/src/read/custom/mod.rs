//! Reads an op's custom syntax by following its format.

mod attributes;
mod maps;
mod regions;

use smallvec::SmallVec;
use warpsmith_base::Result;

use super::{Reader, Use, defaults};
use crate::attribute::Separated;
use crate::syntax::{Arity, Bindings, Class, Item, Kind, Spec, TypeRule, Variable, needs_segments};
use crate::tree::RESULT_SEGMENTS;
use crate::types::{DYNAMIC, DYNAMIC_INDEX};
use crate::{Attr, Op, Region, Type, Value, ValueList};

/// An operand, with its type if that stands beside it.
type Operand<'a> = (Use<'a>, Option<Type>);

/// The type of a region's argument may come later than its name.
enum ArgumentType {
    Known(Type),
    Rule(TypeRule, usize),
}

/// An op that is being read.
struct Draft<'a> {
    op: Op,
    spec: &'static Spec,
    groups: Vec<SmallVec<[Operand<'a>; 1]>>,
    bindings: Bindings,
    arguments: Vec<(Use<'a>, ArgumentType)>,
    is_async: bool,
}

impl<'a> Reader<'a> {
    /// If no format matches, the fault is that of the one that got furthest.
    pub(super) fn formatted(&mut self, op: Op, spec: &'static Spec) -> Result<(Op, Vec<Type>)> {
        let start = self.at;
        let mut furthest = None;
        for format in &spec.formats {
            self.at = start;
            let mut draft = Draft {
                op: Op::new(&op.name, op.span),
                spec,
                groups: vec![SmallVec::new(); spec.operands.len()],
                bindings: Bindings::default(),
                arguments: Vec::new(),
                is_async: false,
            };
            draft.op.regions.resize_with(spec.regions.unwrap_or(0), Region::default);
            let outcome = format.iter().try_for_each(|item| self.item(item, &mut draft));
            let fault = match outcome {
                Ok(()) if self.peek() != b',' => return self.finish(draft),
                Ok(()) => self.expected("the end of the op"),
                Err(fault) => fault,
            };
            if furthest.as_ref().is_none_or(|(at, _)| *at <= self.at) {
                furthest = Some((self.at, fault));
            }
        }
        Err(furthest.map_or_else(|| op.fault("has no custom syntax"), |(_, fault)| fault))
    }

    fn finish(&mut self, draft: Draft<'a>) -> Result<(Op, Vec<Type>)> {
        let Draft { mut op, spec, groups, bindings, is_async, .. } = draft;
        let unknown = |op: &Op| op.fault("has a type that does not follow from what is written");
        let mut lists: SmallVec<[ValueList; 4]> = SmallVec::new();
        for (group, operands) in spec.operands.iter().zip(groups) {
            if let TypeRule::Is(list) = group.rule
                && list.is_list()
                && bindings.get(list).len() != operands.len()
            {
                return Err(op.fault(format!(
                    "has {} operands, but {} types",
                    operands.len(),
                    bindings.get(list).len()
                )));
            }
            let resolved = operands.into_iter().enumerate().map(|(position, (name, ty))| {
                let ty = ty.or_else(|| bindings.apply(group.rule, position, &op)).ok_or_else(|| unknown(&op))?;
                self.resolve(name, ty)
            });
            lists.push(resolved.collect::<Result<_>>()?);
        }
        op.set_groups(&lists.iter().map(|list| &list[..]).collect::<SmallVec<[&[Value]; 4]>>());
        let mut results = Vec::new();
        let mut sizes: SmallVec<[i64; 4]> = SmallVec::new();
        for group in &spec.results {
            let before = results.len();
            match (group.rule, group.arity) {
                (TypeRule::Is(list), _) if list.is_list() => results.extend_from_slice(bindings.get(list)),
                (TypeRule::Element(of), Arity::Any) if let [Type::Vector(vector)] = bindings.get(of) => {
                    let lanes = vector.shape.iter().try_fold(1usize, |all, &size| all.checked_mul(size as usize));
                    let lanes = lanes.filter(|&lanes| lanes <= warpsmith_ir::Type::MAX_LANES as usize);
                    results.resize(lanes.ok_or_else(|| op.fault("has too many results"))?, vector.element.clone());
                }
                (TypeRule::Element(of), Arity::Any) if !matches!(bindings.get(of), [Type::Future(_)]) => {}
                (_, Arity::Optional) if !is_async => {}
                (rule, _) => results.push(bindings.apply(rule, 0, &op).ok_or_else(|| unknown(&op))?),
            }
            sizes.push((results.len() - before) as i64);
        }
        if needs_segments(&spec.results) {
            op.set(RESULT_SEGMENTS, Attr::Ints(32, sizes[..].into()));
        }
        defaults::infer(&mut op, &results, &self.values);
        Ok((op, results))
    }

    /// Whether an optional group that starts with `item` is there.
    fn starts(&mut self, item: &Item) -> bool {
        match item {
            Item::Literal(token) => self.sees(token),
            Item::Operands(_) => self.peek() == b'%',
            Item::Region(_) => self.peek() == b'{' && !self.sees("{-#"),
            Item::Attribute(_, Kind::Word(_, words)) => words.iter().any(|&word| word != "-" && self.sees(word)),
            Item::Attribute(_, Kind::Bits(_, words)) => words.iter().any(|(word, _)| self.sees(word)),
            Item::Attribute(_, Kind::Symbol) => self.peek() == b'@',
            Item::Attribute(_, Kind::String) => self.peek() == b'"',
            Item::Attribute(_, Kind::Array) => self.peek() == b'[',
            Item::Attribute(_, Kind::Dialect) => self.peek() == b'#',
            _ => self.peek() != b')',
        }
    }

    fn item(&mut self, item: &'static Item, draft: &mut Draft<'a>) -> Result<()> {
        match *item {
            Item::Literal(token) => self.expect(token)?,
            Item::Optional(ref items) if self.starts(&items[0]) => {
                items.iter().try_for_each(|item| self.item(item, draft))?;
            }
            Item::Optional(_) => {}
            Item::Operands(group) if draft.spec.operands[group].arity == Arity::Any => {
                draft.groups[group].extend(self.values()?.into_iter().map(|name| (name, None)));
            }
            Item::Operands(group) | Item::FirstOperand(group) => draft.groups[group].push((self.value()?, None)),
            Item::TypedOperands(group) => {
                while self.peek() == b'%' || !draft.groups[group].is_empty() && self.eat(",") {
                    let (name, ty) = self.argument()?;
                    draft.groups[group].push((name, Some(ty)));
                }
            }
            Item::Mixed(group, name) => self.mixed(group, name, ["[", "]"], draft)?,
            Item::Tuple(group, name) => self.mixed(group, name, ["(", ")"], draft)?,
            Item::Mapped(group, name, form) => self.mapped(group, name, form, draft)?,
            Item::OperandTypes => self.operand_types(draft)?,
            Item::TypeOf(group) => draft.groups[group][0].1 = Some(self.pointer_or_type()?),
            Item::Unwrapped(group) => self.unwrapped(group, draft)?,
            Item::Types(list) if list.is_list() && self.peek() == b')' => {}
            Item::Types(list) if list.is_list() => draft.bindings.list(list).extend(self.types()?),
            Item::Types(variable) => self.bind(variable, draft)?,
            Item::ResultType(variable) if self.eat("(") => {
                self.bind(variable, draft).and_then(|()| self.expect(")"))?
            }
            Item::ResultType(variable) => self.bind(variable, draft)?,
            Item::FirstType(list) => draft.bindings.list(list).push(self.ty()?),
            Item::ResultTypes(list) => draft.bindings.list(list).extend(self.result_types()?),
            Item::IndexOr(variable) if self.eat(":") => self.bind(variable, draft)?,
            Item::IndexOr(variable) => draft.bindings.list(variable).push(Type::Index),
            Item::ImpliedBool(variable) => draft.bindings.list(variable).push(Type::Int(1)),
            Item::OlderTypes(list) => self.older_types(list, draft)?,
            Item::Attribute(name, ref kind) => {
                let value = self.spelt(kind, draft)?;
                draft.op.set(name, value);
            }
            Item::Dictionary { has_keyword: true } if !self.eat("attributes") => {}
            Item::Dictionary { .. } => {
                self.optional_dictionary()?
                    .iter()
                    .for_each(|(name, value)| draft.op.attributes.set(name, value.clone()));
            }
            Item::Traits => self.traits(draft)?,
            Item::Async => draft.is_async = self.eat("async"),
            Item::Successor(group) => drop(self.successor(group, draft)?),
            Item::Cases => self.cases(draft)?,
            Item::Region(index) => draft.op.regions[index] = self.region_of(draft)?,
            Item::Regions => {
                while self.peek() == b'{' || !draft.op.regions.is_empty() && self.eat(",") {
                    let region = self.region_of(draft)?;
                    draft.op.regions.push(region);
                }
            }
            Item::CaseRegions => self.case_regions(draft)?,
            Item::Argument(rule) => draft.arguments.push((self.value()?, ArgumentType::Rule(rule, 0))),
            Item::IndexArguments => {
                draft.arguments.extend(self.values()?.into_iter().map(|name| (name, ArgumentType::Known(Type::Index))));
            }
            Item::Assignments(group) => {
                while self.peek() == b'%' || !draft.groups[group].is_empty() && self.eat(",") {
                    let ty = ArgumentType::Rule(draft.spec.operands[group].rule, draft.groups[group].len());
                    self.assignment(group, ty, draft)?;
                }
            }
            Item::Signature => self.signature(draft)?,
            Item::Attributions => self.attributions(draft)?,
            Item::LaunchGrid => self.launch_grid(draft)?,
        }
        Ok(())
    }

    /// Any number of values. A comma that something else follows is not theirs.
    fn values(&mut self) -> Result<Vec<Use<'a>>> {
        let mut names = Vec::new();
        while self.peek() == b'%' {
            names.push(self.value()?);
            let end = self.at;
            if !self.eat(",") || self.peek() != b'%' {
                self.at = end;
                break;
            }
        }
        Ok(names)
    }

    fn bind(&mut self, variable: Variable, draft: &mut Draft) -> Result<()> {
        let start = self.here();
        let ty = match draft.spec.classes.iter().find(|entry| entry.0 == variable) {
            Some(&(_, Class::Named(name))) if self.peek() == b'<' => self.record_type(name)?,
            Some((_, Class::Struct)) => self.struct_or_type()?,
            Some((_, Class::Pointer)) => self.pointer_or_type()?,
            _ => self.ty()?,
        };
        match draft.bindings.get(variable) {
            [] => draft.bindings.list(variable).push(ty),
            [known, ..] if *known != ty => return Err(self.fault(start, format!("expected the type {known}"))),
            _ => {}
        }
        Ok(())
    }

    fn operand_types(&mut self, draft: &mut Draft) -> Result<()> {
        let mut types = self.types()?.into_iter();
        let count = draft.groups.iter().map(SmallVec::len).sum();
        if types.len() != count {
            return Err(draft.op.fault(format!("has {count} operands, but {} types", types.len())));
        }
        draft.groups.iter_mut().flatten().for_each(|(_, ty)| *ty = types.next());
        Ok(())
    }

    fn older_types(&mut self, list: Variable, draft: &mut Draft) -> Result<()> {
        let mut types =
            if self.sees("->") || draft.groups.iter().all(SmallVec::is_empty) { vec![] } else { self.types()? };
        if let Some((_, ty)) = draft.groups.last_mut().and_then(|predicate| predicate.first_mut()) {
            *ty = types.pop();
        }
        draft.bindings.list(list).extend(types);
        Ok(())
    }

    fn mixed(&mut self, group: usize, name: &str, [open, close]: [&str; 2], draft: &mut Draft<'a>) -> Result<()> {
        let (bits, dynamic) = if name == "rawConstantIndices" { (32, DYNAMIC_INDEX) } else { (64, DYNAMIC) };
        self.expect(open)?;
        let numbers = self.list(close, |reader| {
            if reader.peek() != b'%' {
                return reader.integer_of(bits);
            }
            draft.groups[group].push((reader.value()?, None));
            Ok(dynamic)
        })?;
        draft.op.set(name, Attr::Ints(bits, numbers.into()));
        Ok(())
    }

    /// Gives the number of its operands.
    fn successor(&mut self, group: usize, draft: &mut Draft<'a>) -> Result<i64> {
        draft.op.successors.push(self.label()?);
        if !self.eat("(") {
            return Ok(0);
        }
        let names = self.values()?;
        self.expect(":")?;
        let types = self.list(")", Self::ty)?;
        let count = names.len();
        if count != types.len() {
            return Err(draft.op.fault(format!("passes {count} values, but {} types", types.len())));
        }
        draft.groups[group].extend(names.into_iter().zip(types.into_iter().map(Some)));
        Ok(count as i64)
    }

    fn cases(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let mut values = Vec::new();
        let mut sizes = Vec::new();
        while self.eat(",") || self.peek() != b']' {
            values.push(self.integer::<i128>()?);
            self.expect(":")?;
            sizes.push(self.successor(draft.groups.len() - 1, draft)?);
        }
        if let Some(ty) = draft.bindings.apply(draft.spec.operands[0].rule, 0, &draft.op).filter(|_| !values.is_empty())
        {
            let text = format!("[{}]", Separated(&values));
            draft.op.set("case_values", Attr::Dense(text.into(), Type::vector(values.len() as i64, ty)));
        }
        draft.op.set("case_operand_segments", Attr::Ints(32, sizes.into()));
        Ok(())
    }
}
