//! Prints an op's custom syntax by following its format.

use std::fmt::Display;

use super::Printer;
use crate::affine::Map;
use crate::attribute::{Name, Separated, entry, parse_integer};
use crate::syntax::{Bindings, Form, Group, Item, Kind, MapForm, Spec, TypeRule};
use crate::tree::{ATTRIBUTIONS, RESULT_SEGMENTS, SEGMENTS};
use crate::types::{DYNAMIC, DYNAMIC_INDEX, Results};
use crate::{Attr, Op, Region, Type, Value};

/// What is left to say of an op. A step gives `None` where the format cannot say it.
struct Draft<'a> {
    op: &'a Op,
    spec: &'static Spec,
    groups: Vec<&'a [Value]>,
    bindings: Bindings,
    successors: &'a [usize],
    /// Those of the first region that no item has named.
    arguments: &'a [Value],
    said: Vec<&'static str>,
    text: String,
    /// These two go into the text last, when it is certain that the format serves.
    regions: Vec<RegionPlace<'a>>,
    dictionary: Option<DictionaryPlace>,
}

struct RegionPlace<'a> {
    /// Of the brace that stands in for it.
    at: usize,
    region: &'a Region,
    has_label: bool,
}

#[derive(Clone, Copy)]
struct DictionaryPlace {
    at: usize,
    has_keyword: bool,
}

impl Printer<'_> {
    /// Says whether any format served.
    pub(super) fn custom_op(&mut self, op: &Op) -> bool {
        let Some(spec) = op.spec else { return false };
        let Some(draft) = spec.formats.iter().find_map(|format| self.draft(op, spec, format)) else { return false };
        let mut done = 0;
        for RegionPlace { at, region, has_label } in draft.regions {
            self.write(&draft.text[done..at]);
            self.region(region, has_label);
            done = at + 1;
        }
        self.write(&draft.text[done..]);
        true
    }

    fn draft<'a>(&self, op: &'a Op, spec: &'static Spec, format: &'static [Item]) -> Option<Draft<'a>> {
        let mut draft = Draft {
            op,
            spec,
            groups: op.operand_ranges()?.into_iter().map(|range| &op.operands[range]).collect(),
            bindings: op.bindings(self.values)?,
            successors: &op.successors,
            arguments: op.regions.first().map_or(&[], Region::args),
            said: vec![SEGMENTS, RESULT_SEGMENTS],
            text: if op.is("builtin.module") { "module" } else { &op.name }.to_owned(),
            regions: Vec::new(),
            dictionary: None,
        };
        format.iter().try_for_each(|item| self.item(item, &mut draft))?;
        draft.finish()?;
        Some(draft)
    }

    fn item(&self, item: &'static Item, draft: &mut Draft) -> Option<()> {
        let op = draft.op;
        match *item {
            Item::Literal(token) => draft.say(token),
            Item::Optional(ref items) if items.iter().any(|item| draft.has(item)) => {
                items.iter().try_for_each(|item| self.item(item, draft))?;
            }
            Item::Optional(_) => {}
            Item::Operands(group) => draft.say_operands(group, |values| self.listed(values)),
            Item::TypedOperands(group) => draft.say_operands(group, |values| self.declared(values, " : ")),
            Item::FirstOperand(group) => {
                let first = draft.groups[group].split_off(..1)?;
                draft.say(self.listed(first));
            }
            Item::Mixed(group, name) => self.mixed(group, name, ['[', ']'], draft)?,
            Item::Tuple(group, name) => self.mixed(group, name, ['(', ')'], draft)?,
            Item::Mapped(group, name, form) => self.mapped(group, name, form, draft)?,
            Item::OperandTypes => draft.say(self.listed_types(&op.operands)),
            Item::TypeOf(group) => draft.say(self.listed_types(op.group(draft.spec.operands[group].name))),
            Item::Unwrapped(group) => {
                let futures = std::mem::take(&mut draft.groups[group]);
                let pairs = futures.iter().zip(draft.arguments.split_off(..futures.len())?).map(|(&future, name)| {
                    format!("{} as {} : {}", self.names[future.index()], self.names[name.index()], self.values[future])
                });
                draft.say(Separated(pairs));
            }
            Item::Types(variable) | Item::ResultType(variable) => {
                let types =
                    Some(draft.bindings.get(variable)).filter(|types| variable.is_list() || types.len() == 1)?;
                draft.say(Separated(types).to_string());
            }
            Item::FirstType(list) => {
                let first = Some(draft.bindings.list(list)).filter(|list| !list.is_empty())?.remove(0);
                draft.say(first);
            }
            Item::ResultTypes(list) => draft.say(Results(draft.bindings.get(list)).to_string()),
            Item::IndexOr(variable) => match draft.bindings.get(variable).first()? {
                Type::Index => {}
                ty => draft.say(format!(": {ty}")),
            },
            Item::ImpliedBool(variable) => return (draft.bindings.get(variable) == [Type::Int(1)]).then_some(()),
            Item::OlderTypes(_) => return None,
            Item::Attribute(name, ref kind) => {
                let text = spelt(kind, draft.take(name)?)?;
                draft.say(text);
            }
            Item::Dictionary { has_keyword } => {
                draft.dictionary = Some(DictionaryPlace { at: draft.text.len(), has_keyword })
            }
            Item::Traits => {
                let maps = draft.take("indexing_maps")?;
                let words = draft.take("iterator_types")?.array()?.iter().map(|it| it.enumerator().map(Attr::string));
                let iterators = Attr::Array(words.collect::<Option<_>>()?);
                let kind = draft.take("kind")?;
                draft.say(format_args!("{{indexing_maps = {maps}, iterator_types = {iterators}, kind = {kind}}}"));
            }
            Item::Async if op.results.last().is_some_and(|&last| self.values[last] == Type::Token) => {
                draft.say("async")
            }
            Item::Async => {}
            Item::Successor(group) => self.successor(group, draft.groups[group].len(), draft)?,
            Item::Cases => self.cases(draft)?,
            Item::Region(index) => draft.region(index)?,
            Item::Regions => (0..op.regions.len()).try_for_each(|index| {
                draft.say(if index == 0 { "" } else { "," });
                draft.region(index)
            })?,
            Item::CaseRegions => {
                for (index, value) in draft.take("cases")?.ints()?.iter().enumerate() {
                    draft.say(format_args!("case {value}"));
                    draft.region(index + 1)?;
                }
                draft.say("default");
                draft.region(0)?;
            }
            Item::Argument(_) | Item::IndexArguments => {
                let indices = draft.arguments.iter().take_while(|&&argument| self.values[argument] == Type::Index);
                let count = if matches!(item, Item::Argument(_)) { 1 } else { indices.count() };
                let named = draft.arguments.split_off(..count)?;
                draft.say(self.listed(named));
            }
            Item::Assignments(group) => {
                let values = std::mem::take(&mut draft.groups[group]);
                let names = draft.arguments.split_off(..values.len())?;
                draft.say(self.assignments(names, values));
            }
            Item::Signature => self.signature(draft)?,
            Item::Attributions => self.attributions(draft)?,
            Item::LaunchGrid => self.launch_grid(draft)?,
        }
        Some(())
    }

    fn mixed(&self, group: usize, name: &'static str, [open, close]: [char; 2], draft: &mut Draft) -> Option<()> {
        let is_dynamic = |number: i64| number == DYNAMIC || name == "rawConstantIndices" && number == DYNAMIC_INDEX;
        let numbers = draft.take(name)?.ints()?.iter().map(|&number| match is_dynamic(number) {
            true => draft.groups[group].split_off(..1).map(|value| self.listed(value)),
            false => Some(number.to_string()),
        });
        let numbers = numbers.collect::<Option<Vec<_>>>()?;
        draft.say(format_args!("{open}{}{close}", numbers.join(", ")));
        Some(())
    }

    fn mapped(&self, group: usize, name: &'static str, form: MapForm, draft: &mut Draft) -> Option<()> {
        let attr = draft.take(name)?;
        let operands = std::mem::take(&mut draft.groups[group]);
        let map = Map::of(attr).filter(|map| map.inputs == operands.len())?;
        let input = |index: usize| self.listed(&operands[index..=index]);
        let (dimensions, symbols) = operands.split_at(map.dimensions);
        let symbols = if symbols.is_empty() { String::new() } else { format!("[{}]", self.listed(symbols)) };
        let applied = format!("{attr}({}){symbols}", self.listed(dimensions));
        draft.say(match (form, &map.results[..]) {
            (MapForm::Subscripts, _) => {
                let marked =
                    |index| if index < map.dimensions { input(index) } else { format!("symbol({})", input(index)) };
                format!("[{}]", map.spelt(marked)?)
            }
            (MapForm::Bound(_), [only]) if only.len() == 1 && map.dimensions == 0 && map.inputs <= 1 => {
                map.spelt(input)?
            }
            (MapForm::Bound(keyword), [_, _, ..]) => format!("{keyword} {applied}"),
            _ => applied,
        });
        Some(())
    }

    fn assignments(&self, names: &[Value], values: &[Value]) -> String {
        let name = |value: &Value| self.names[value.index()];
        Separated(names.iter().zip(values).map(|(argument, value)| format!("{} = {}", name(argument), name(value))))
            .to_string()
    }

    fn successor(&self, group: usize, count: usize, draft: &mut Draft) -> Option<()> {
        let block = draft.successors.split_off_first()?;
        let values = draft.groups[group].split_off(..count)?;
        draft.say(format_args!("^bb{block}"));
        if count > 0 {
            draft.say(format_args!("({} : {})", self.listed(values), self.listed_types(values)));
        }
        Some(())
    }

    fn cases(&self, draft: &mut Draft) -> Option<()> {
        let sizes = draft.take("case_operand_segments")?.ints()?;
        let values: Vec<&str> = draft.take("case_values").and_then(Attr::elements).into_iter().flatten().collect();
        for (index, &size) in sizes.iter().enumerate() {
            draft.say(if draft.text.ends_with('[') { "" } else { "," });
            let value = values.get(index).copied().and_then(parse_integer)?;
            draft.say(format_args!("{value}:"));
            self.successor(draft.groups.len() - 1, size as usize, draft)?;
        }
        Some(())
    }

    fn signature(&self, draft: &mut Draft) -> Option<()> {
        let function = draft.take("function_type")?.ty()?.function()?;
        let names = draft.arguments.split_off(..function.inputs.len()).unwrap_or_default();
        let mut described = |types: &[Type], names: &[Value], key: &'static str| {
            let attributes = draft.take(key).and_then(Attr::array).unwrap_or_default();
            let items = types.iter().enumerate().map(|(index, ty)| {
                let name = names.get(index).map(|name| format!("{}: ", self.names[name.index()]));
                let attributes = attributes.get(index).and_then(Attr::dictionary).filter(|all| !all.is_empty());
                format!(
                    "{}{ty}{}",
                    name.unwrap_or_default(),
                    attributes.map(|all| format!(" {all}")).unwrap_or_default()
                )
            });
            Separated(items).to_string()
        };
        let inputs = described(&function.inputs, names, "arg_attrs");
        let results = described(&function.results, &[], "res_attrs");
        draft.say(format_args!("({inputs}{})", function.ellipsis()));
        match function.results.len() {
            0 => {}
            1 if !results.ends_with('}') && !results.starts_with('(') => draft.say(format_args!("-> {results}")),
            _ => draft.say(format_args!("-> ({results})")),
        }
        Some(())
    }

    fn attributions(&self, draft: &mut Draft) -> Option<()> {
        let shared = draft.take("workgroup_attributions").and_then(Attr::int).unwrap_or(0);
        let (shared, private) = std::mem::take(&mut draft.arguments).split_at_checked(shared as usize)?;
        for ((keyword, key), list) in
            ATTRIBUTIONS.into_iter().zip([shared, private]).filter(|(_, list)| !list.is_empty())
        {
            let attributes = draft.take(key).and_then(Attr::array).unwrap_or_default();
            let items = list.iter().enumerate().map(|(index, &memref)| {
                let attributes = attributes.get(index).and_then(Attr::dictionary).filter(|all| !all.is_empty());
                self.declared(&[memref], " : ") + &attributes.map(|all| format!(" {all}")).unwrap_or_default()
            });
            draft.say(format_args!("{keyword}({})", Separated(items)));
        }
        Some(())
    }

    fn launch_grid(&self, draft: &mut Draft) -> Option<()> {
        let has_clusters = !draft.op.group("cx").is_empty();
        let names = draft.arguments.split_off(..draft.op.launch_id_count())?;
        // Each with its first operand, and where its ids and its sizes start among the arguments.
        let levels = [("clusters", "cx", 12, 15), ("blocks", "gx", 0, 6), ("threads", "bx", 3, 9)];
        for (keyword, first, ids, sizes) in levels.into_iter().skip(usize::from(!has_clusters)) {
            let groups = draft.groups[draft.spec.group(first)?..][..3].iter_mut();
            let values: Vec<Value> = groups.flat_map(std::mem::take).copied().collect();
            let ids = self.listed(&names[ids..][..3]);
            let sizes = self.assignments(&names[sizes..][..3], &values);
            draft.say(format_args!("{keyword}({ids}) in ({sizes})"));
        }
        Some(())
    }
}

impl<'a> Draft<'a> {
    /// Appends a token, after a space where one is usual.
    fn say(&mut self, token: impl Display) {
        let token = token.to_string();
        let stands_apart =
            [",", ":", "=", "->", "]", ")", " in", " to", " step", " async", " init", ".while", ".parallel", ".forall"];
        let is_joined = match token.bytes().next() {
            None | Some(b',' | b')' | b']' | b'>') => true,
            Some(b'(' | b'[' | b'<') => {
                !stands_apart.iter().any(|end| self.text.ends_with(end)) && !self.ends_in_header()
            }
            _ => false,
        };
        if !is_joined && !self.text.ends_with(['(', '[', '<']) {
            self.text.push(' ');
        }
        self.text += &token;
    }

    fn ends_in_header(&self) -> bool {
        matches!(&*self.op.name, "gpu.module" | "gpu.binary" | "gpu.wait" | "gpu.alloc" | "vector.reduction")
            || matches!(&*self.op.name, "async.execute" | "memref.transpose" | "vector.multi_reduction")
    }

    fn say_operands(&mut self, group: usize, spell: impl FnOnce(&[Value]) -> String) {
        let values = std::mem::take(&mut self.groups[group]);
        self.say(spell(values));
    }

    fn take(&mut self, name: &'static str) -> Option<&'a Attr> {
        self.said.push(name);
        self.op.attr(name)
    }

    /// Whether an item of an optional group has anything to say.
    fn has(&self, item: &Item) -> bool {
        match item {
            Item::Optional(items) => items.iter().any(|item| self.has(item)),
            Item::Operands(group) | Item::TypedOperands(group) | Item::Assignments(group) | Item::Unwrapped(group) => {
                !self.groups[*group].is_empty()
            }
            Item::Types(list) | Item::ResultTypes(list) => !self.bindings.get(*list).is_empty(),
            Item::Attribute(name, _) => self.op.has(name),
            Item::Region(index) => !self.op.regions[*index].blocks.is_empty(),
            _ => false,
        }
    }

    fn region(&mut self, index: usize) -> Option<()> {
        let region = self.op.regions.get(index)?;
        let unnamed = if index == 0 { self.arguments } else { region.args() };
        self.say("{");
        self.regions.push(RegionPlace { at: self.text.len() - 1, region, has_label: !unnamed.is_empty() });
        (unnamed.is_empty() || unnamed.len() == region.args().len()).then_some(())
    }

    /// Puts the attributes that no item has said into the dictionary.
    fn finish(&mut self) -> Option<()> {
        let is_untyped = |(group, values): (&Group, &&[Value])| {
            matches!(group.rule, TypeRule::Free | TypeRule::Is(_)) && !values.is_empty()
        };
        if self.spec.operands.iter().zip(&self.groups).any(is_untyped) {
            return None;
        }
        let all = self.op.properties.iter().chain(self.op.attributes.iter());
        let mut rest: Vec<_> = all.filter(|(name, _)| !self.said.contains(name)).collect();
        if rest.is_empty() {
            return Some(());
        }
        rest.sort_by_key(|(name, _)| *name);
        let DictionaryPlace { at, has_keyword } = self.dictionary?;
        let entries = Separated(rest.iter().map(|(name, value)| entry(name, value)));
        let text = format!("{} {{{entries}}}", if has_keyword { " attributes" } else { "" });
        self.text.insert_str(at, &text);
        self.regions.iter_mut().filter(|region| region.at >= at).for_each(|region| region.at += text.len());
        Some(())
    }
}

fn spelt(kind: &Kind, value: &Attr) -> Option<String> {
    Some(match (kind, value) {
        (Kind::Any | Kind::Dialect, _)
        | (Kind::Array, Attr::Array(_))
        | (Kind::String, Attr::String(_))
        | (Kind::Type, Attr::Type(_))
        | (Kind::Reference, Attr::Symbol(_))
        | (Kind::Typed(_), Attr::Int(..) | Attr::Number(..) | Attr::Dense(..)) => value.to_string(),
        (Kind::Symbol, _) => format!("@{}", Name(value.text()?)),
        (Kind::Initial, Attr::Unit) => "uninitialized".to_owned(),
        (Kind::Initial, Attr::Dense(text, _)) => format!("dense<{text}>"),
        (Kind::Int(_), Attr::Int(number, _)) => number.to_string(),
        (Kind::List(_), Attr::Ints(_, numbers)) => format!("[{}]", Separated(numbers.iter())),
        (Kind::Empty, Attr::Ints(_, numbers)) if numbers.is_empty() => String::new(),
        (Kind::Map, Attr::Opaque(text)) => text.strip_prefix("affine_map<")?.strip_suffix('>')?.to_owned(),
        (Kind::Angle(name), Attr::Opaque(text)) => text.strip_prefix(name)?.to_owned(),
        (Kind::Word(Form::Quoted, _), _) => format!("\"{}\"", kind.word_for(value)?),
        (Kind::Word(..), _) => kind.word_for(value)?.to_owned(),
        (Kind::Bits(separator, words), _) => {
            let mut rest = value.int()?;
            let mut said = Vec::new();
            for &(word, bits) in words {
                if rest & bits == bits {
                    rest &= !bits;
                    said.push(word);
                }
            }
            (rest == 0 && !said.is_empty()).then(|| said.join(if *separator == "," { ", " } else { separator }))?
        }
        _ => return None,
    })
}
