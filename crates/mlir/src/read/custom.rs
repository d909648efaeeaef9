//! Reads an op's custom syntax by following its format.

use std::rc::Rc;

use smallvec::SmallVec;
use warpsmith_base::Result;

use super::{Reader, Use};
use crate::attribute::{Separated, innermost_map};
use crate::syntax::{Arity, Bindings, Form, Item, Kind, Spec, TypeRule, Variable};
use crate::types::{DYNAMIC, Shaped};
use crate::{Attr, Block, Dictionary, FunctionType, Op, Region, Type, Value, ValueList};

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
        let (start, mut furthest) = (self.at, None);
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
        for group in &spec.results {
            match (group.rule, group.arity) {
                (TypeRule::Is(list), _) if list.is_list() => results.extend_from_slice(bindings.get(list)),
                (TypeRule::Element(of), Arity::Any) if let [Type::Vector(vector)] = bindings.get(of) => {
                    let lanes = vector.shape.iter().try_fold(1usize, |all, &size| all.checked_mul(size as usize));
                    let lanes = lanes.filter(|&lanes| lanes <= warpsmith_ir::Type::MAX_LANES as usize);
                    results.resize(lanes.ok_or_else(|| op.fault("has too many results"))?, vector.element.clone());
                }
                (_, Arity::Optional) if !is_async => {}
                (rule, _) => results.push(bindings.apply(rule, 0, &op).ok_or_else(|| unknown(&op))?),
            }
        }
        self.infer_attributes(&mut op);
        Ok((op, results))
    }

    /// Adds the attributes that custom syntax may leave out, and generic syntax may not.
    fn infer_attributes(&self, op: &mut Op) {
        let mut inferred = Vec::new();
        if op.is("llvm.mlir.global") {
            inferred.push(("linkage", Attr::opaque("#llvm.linkage<external>")));
            let length = op.attr("value").and_then(Attr::bytes).map(|text| text.len() as u64);
            inferred.extend(length.map(|bytes| ("global_type", Attr::Type(Type::Array(bytes, Rc::new(Type::Int(8)))))));
        } else if op.name.starts_with("vector.transfer_") {
            inferred.push(("permutation_map", innermost_map(op.group("indices").len())));
            inferred.push(("in_bounds", Attr::Array([Attr::Int(0, Type::Int(1))].into())));
        } else if op.is("nvvm.mma.sync") {
            for (group, name) in [("a", "multiplicandAPtxType"), ("b", "multiplicandBPtxType")] {
                let ty = match op.group(group).first().map(|&value| self.values[value].element()) {
                    Some(Type::F16) => "f16",
                    Some(Type::F32) => "tf32",
                    Some(Type::F64) => "f64",
                    _ => continue,
                };
                inferred.push((name, Attr::opaque(&format!("#nvvm.mma_type<{ty}>"))));
            }
        }
        inferred.retain(|(name, _)| !op.has(name));
        inferred.into_iter().for_each(|(name, value)| op.set(name, value));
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
            Item::Mixed(group, name) => self.mixed(group, name, draft)?,
            Item::Types(list) if list.is_list() && self.peek() == b')' => {}
            Item::Types(list) if list.is_list() => draft.bindings.list(list).extend(self.types()?),
            Item::Types(variable) => self.bind(variable, draft)?,
            Item::FirstType(list) => draft.bindings.list(list).push(self.ty()?),
            Item::ResultTypes(list) => draft.bindings.list(list).extend(self.result_types()?),
            Item::IndexOr(variable) if self.eat(":") => self.bind(variable, draft)?,
            Item::IndexOr(variable) => draft.bindings.list(variable).push(Type::Index),
            Item::ImpliedBool(variable) => draft.bindings.list(variable).push(Type::Int(1)),
            Item::OlderTypes(list) => {
                let mut types =
                    if self.sees("->") || draft.groups.iter().all(|g| g.is_empty()) { vec![] } else { self.types()? };
                if let Some((_, ty)) = draft.groups.last_mut().and_then(|predicate| predicate.first_mut()) {
                    *ty = types.pop();
                }
                draft.bindings.list(list).extend(types);
            }
            Item::Attribute(name, ref kind) => {
                let value = self.spelt(kind, draft)?;
                draft.op.set(name, value);
            }
            Item::Dictionary(true) if !self.eat("attributes") => {}
            Item::Dictionary(_) => {
                self.optional_dictionary()?
                    .iter()
                    .for_each(|(name, value)| draft.op.attributes.set(name, value.clone()));
            }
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
            Item::Argument(ty) => draft.arguments.push((self.value()?, ArgumentType::Rule(TypeRule::Is(ty), 0))),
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
        let (start, ty) = (self.here(), self.ty()?);
        match draft.bindings.get(variable) {
            [] => draft.bindings.list(variable).push(ty),
            [known, ..] if *known != ty => return Err(self.fault(start, format!("expected the type {known}"))),
            _ => {}
        }
        Ok(())
    }

    fn assignment(&mut self, group: usize, ty: ArgumentType, draft: &mut Draft<'a>) -> Result<()> {
        draft.arguments.push((self.value()?, ty));
        self.expect("=")?;
        draft.groups[group].push((self.value()?, None));
        Ok(())
    }

    fn mixed(&mut self, group: usize, name: &str, draft: &mut Draft<'a>) -> Result<()> {
        let (bits, dynamic) = if name == "rawConstantIndices" { (32, i32::MIN.into()) } else { (64, DYNAMIC) };
        self.expect("[")?;
        let numbers = self.list("]", |reader| {
            if reader.peek() != b'%' {
                return reader.integer_of(bits);
            }
            draft.groups[group].push((reader.value()?, None));
            Ok(dynamic)
        })?;
        draft.op.set(name, Attr::Ints(bits, numbers.into()));
        Ok(())
    }

    fn spelt(&mut self, kind: &Kind, draft: &mut Draft) -> Result<Attr> {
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
        let (mut values, mut sizes) = (Vec::new(), Vec::new());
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

    fn region_of(&mut self, draft: &mut Draft<'a>) -> Result<Region> {
        let mut arguments = Vec::new();
        for (name, ty) in draft.arguments.drain(..) {
            let ty = match ty {
                ArgumentType::Known(ty) => Some(ty),
                ArgumentType::Rule(rule, position) => draft.bindings.apply(rule, position, &draft.op),
            };
            arguments.push((name, ty.ok_or_else(|| draft.op.fault("has more values than types"))?));
        }
        let mut region = self.region(arguments, draft.spec.is_isolated)?;
        if region.blocks.is_empty() && (draft.spec.is_graph || draft.spec.ends.is_some()) {
            region.blocks.push(Block::default());
        }
        if let (Some(terminator), Some(block)) = (draft.spec.ends, region.blocks.last_mut())
            && !block.ops.last().and_then(|op| op.spec).is_some_and(|spec| spec.is_terminator)
        {
            block.ops.push(Op::new(terminator, draft.op.span));
        }
        Ok(region)
    }

    fn case_regions(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let (mut values, mut regions) = (Vec::new(), Vec::new());
        while self.eat("case") {
            values.push(self.integer()?);
            regions.push(self.region_of(draft)?);
        }
        self.expect("default")?;
        regions.insert(0, self.region_of(draft)?);
        draft.op.regions = regions;
        draft.op.set("cases", Attr::Ints(64, values.into()));
        Ok(())
    }

    fn signature(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let (mut function, mut arg_attrs, mut res_attrs) = (FunctionType::default(), Vec::new(), Vec::new());
        self.expect("(")?;
        self.list(")", |reader| {
            if reader.eat("...") {
                function.variadic = true;
                return Ok(());
            }
            let name = if reader.peek() == b'%' { Some(reader.value()?) } else { None };
            if name.is_some() {
                reader.expect(":")?;
            }
            let ty = reader.ty()?;
            arg_attrs.push(reader.optional_dictionary()?);
            draft.arguments.extend(name.map(|name| (name, ArgumentType::Known(ty.clone()))));
            function.inputs.push(ty);
            reader.skip_location()
        })?;
        if self.eat("->") {
            function.results = match self.eat("(") {
                true => self.list(")", |reader| {
                    let ty = reader.ty()?;
                    res_attrs.push(reader.optional_dictionary()?);
                    Ok(ty)
                })?,
                false => vec![self.ty()?],
            };
        }
        function.results.retain(|ty| *ty != Type::Void);
        let wrap = if draft.op.is("llvm.func") { Type::LlvmFunction } else { Type::Function };
        draft.op.set("function_type", Attr::Type(wrap(Rc::new(function))));
        for (name, list) in [("arg_attrs", arg_attrs), ("res_attrs", res_attrs)] {
            if !list.iter().all(Dictionary::is_empty) {
                draft.op.set(name, Attr::Array(list.into_iter().map(Rc::new).map(Attr::Dictionary).collect()));
            }
        }
        Ok(())
    }

    fn attributions(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        for keyword in ["workgroup", "private"] {
            let list = if self.eat(keyword) {
                self.expect("(").and_then(|()| self.list(")", Self::argument))?
            } else {
                vec![]
            };
            if keyword == "workgroup" {
                draft.op.set("workgroup_attributions", Attr::Int(list.len() as i128, Type::Int(64)));
            }
            draft.arguments.extend(list.into_iter().map(|(name, ty)| (name, ArgumentType::Known(ty))));
        }
        Ok(())
    }

    /// The region takes the block and thread ids, then the grid and block sizes, then the cluster's ids and sizes.
    fn launch_grid(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let mut level = |reader: &mut Self, keyword: &str, first: &str| {
            reader.expect(keyword)?;
            reader.expect("(")?;
            let ids = reader.list(")", Self::value)?;
            if ids.len() != 3 {
                return Err(draft.op.fault(format!("names three ids after `{keyword}`")));
            }
            reader.expect("in")?;
            let first = draft.spec.group(first).unwrap_or_default();
            for (axis, before) in ["(", ",", ","].into_iter().enumerate() {
                reader.expect(before)?;
                reader.assignment(first + axis, ArgumentType::Known(Type::Index), draft)?;
            }
            reader.expect(")")?;
            Ok((ids, draft.arguments.drain(..).map(|(name, _)| name).collect::<Vec<_>>()))
        };
        let clusters = if self.sees("clusters") { level(self, "clusters", "cx")? } else { Default::default() };
        let (blocks, threads) = (level(self, "blocks", "gx")?, level(self, "threads", "bx")?);
        let names = [blocks.0, threads.0, blocks.1, threads.1, clusters.0, clusters.1].into_iter().flatten();
        draft.arguments.extend(names.map(|name| (name, ArgumentType::Known(Type::Index))));
        Ok(())
    }
}
