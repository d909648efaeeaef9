//! Regions, and the items that name their arguments ahead of them.

use std::rc::Rc;

use warpsmith_base::Result;

use super::{ArgumentType, Draft, Reader};
use crate::tree::ATTRIBUTIONS;
use crate::{Attr, Block, Dictionary, FunctionType, Op, Region, Type};

impl<'a> Reader<'a> {
    pub(super) fn assignment(&mut self, group: usize, ty: ArgumentType, draft: &mut Draft<'a>) -> Result<()> {
        draft.arguments.push((self.value()?, ty));
        self.expect("=")?;
        draft.groups[group].push((self.value()?, None));
        Ok(())
    }

    pub(super) fn unwrapped(&mut self, group: usize, draft: &mut Draft<'a>) -> Result<()> {
        while self.peek() == b'%' || !draft.groups[group].is_empty() && self.eat(",") {
            let future = self.value()?;
            self.expect("as")?;
            let (name, ty) = self.argument()?;
            draft.arguments.push((name, ArgumentType::Known(ty.element().clone())));
            draft.groups[group].push((future, Some(ty)));
        }
        Ok(())
    }

    pub(super) fn region_of(&mut self, draft: &mut Draft<'a>) -> Result<Region> {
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
            let mut end = Op::new(terminator, draft.op.span);
            end.regions.resize(end.spec.and_then(|spec| spec.regions).unwrap_or(0), Region::of(vec![], vec![]));
            block.ops.push(end);
        }
        Ok(region)
    }

    pub(super) fn case_regions(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let mut values = Vec::new();
        let mut regions = Vec::new();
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

    pub(super) fn signature(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let mut function = FunctionType::default();
        let mut arg_attrs = Vec::new();
        let mut res_attrs = Vec::new();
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
        describe_each(&mut draft.op, "arg_attrs", arg_attrs);
        describe_each(&mut draft.op, "res_attrs", res_attrs);
        Ok(())
    }

    pub(super) fn attributions(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        for (keyword, attributes_name) in ATTRIBUTIONS {
            let described = |reader: &mut Self| Ok((reader.argument()?, reader.optional_dictionary()?));
            let list =
                if self.eat(keyword) { self.expect("(").and_then(|()| self.list(")", described))? } else { vec![] };
            let (list, attributes): (Vec<_>, _) = list.into_iter().unzip();
            describe_each(&mut draft.op, attributes_name, attributes);
            if keyword == "workgroup" {
                draft.op.set("workgroup_attributions", Attr::Int(list.len() as i128, Type::Int(64)));
            }
            draft.arguments.extend(list.into_iter().map(|(name, ty)| (name, ArgumentType::Known(ty))));
        }
        Ok(())
    }

    /// The region takes the block and thread ids, then the grid and block sizes, then the cluster's ids and sizes.
    pub(super) fn launch_grid(&mut self, draft: &mut Draft<'a>) -> Result<()> {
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
        let blocks = level(self, "blocks", "gx")?;
        let threads = level(self, "threads", "bx")?;
        let names = [blocks.0, threads.0, blocks.1, threads.1, clusters.0, clusters.1].into_iter().flatten();
        draft.arguments.extend(names.map(|name| (name, ArgumentType::Known(Type::Index))));
        Ok(())
    }
}

/// Keeps the attributes of each of some values, unless none has any.
fn describe_each(op: &mut Op, name: &str, list: Vec<Dictionary>) {
    if !list.iter().all(Dictionary::is_empty) {
        op.set(name, Attr::Array(list.into_iter().map(Rc::new).map(Attr::Dictionary).collect()));
    }
}
