//! The generic tree of ops, which is the same for every dialect.

use std::ops::{Index, Range};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::{self as ir, Cfg, Dominators, EntityRef};

use crate::syntax::{self, Bindings, Group, Spec};
use crate::{Attr, Dictionary, FunctionType, Type};

pub(crate) const SEGMENTS: &str = "operandSegmentSizes";
pub(crate) const RESULT_SEGMENTS: &str = "resultSegmentSizes";
/// The keyword of each kind of a kernel's own memory, and the attribute that describes each of its memrefs.
pub(crate) const ATTRIBUTIONS: [(&str, &str); 2] =
    [("workgroup", "workgroup_attrib_attrs"), ("private", "private_attrib_attrs")];

/// One file of MLIR.
pub struct Document {
    /// A `builtin.module`.
    pub root: Op,
    pub values: Values,
    /// Definitions of aliases, as written, since attributes that are kept as text may use them.
    pub(crate) aliases: Vec<Rc<str>>,
    /// The `{-# … #-}` sections, as written.
    pub(crate) resources: Vec<Rc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

/// The type of every value.
#[derive(Default)]
pub struct Values(Vec<Type>);

pub type ValueList = SmallVec<[Value; 4]>;

/// A copy of an op that is isolated from those around it may keep the same values.
#[derive(Clone)]
pub struct Op {
    pub name: Rc<str>,
    /// `None` for an op that we know only by its generic form.
    pub(crate) spec: Option<&'static Spec>,
    pub span: Span,
    /// The `loc(…)` of an assertion, which names it when it fails. Other ops drop theirs.
    pub(crate) location: Option<Rc<str>>,
    pub operands: ValueList,
    pub results: ValueList,
    /// Positions among the blocks of the region around it.
    pub successors: Vec<usize>,
    pub regions: Vec<Region>,
    pub properties: Dictionary,
    pub attributes: Dictionary,
}

#[derive(Clone, Default)]
pub struct Region {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub args: Vec<Value>,
    pub ops: Vec<Op>,
}

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Values {
    pub fn add(&mut self, ty: Type) -> Value {
        self.0.push(ty);
        Value(self.0.len() as u32 - 1)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self[value].clone()).collect()
    }
}

impl Index<Value> for Values {
    type Output = Type;

    fn index(&self, value: Value) -> &Type {
        &self.0[value.index()]
    }
}

impl Op {
    pub fn new(name: &str, span: Span) -> Op {
        Op {
            name: name.into(),
            spec: syntax::find(name),
            span,
            location: None,
            operands: ValueList::new(),
            results: ValueList::new(),
            successors: Vec::new(),
            regions: Vec::new(),
            properties: Dictionary::default(),
            attributes: Dictionary::default(),
        }
    }

    pub fn is(&self, name: &str) -> bool {
        *self.name == *name
    }

    pub fn is_kernel(&self) -> bool {
        ["gpu.kernel", "nvvm.kernel", "rocdl.kernel"].iter().any(|mark| self.has(mark))
            || matches!(self.word("CConv"), Some("ptx_kernelcc" | "amdgpu_kernelcc"))
    }

    pub fn is_function(&self) -> bool {
        matches!(&*self.name, "func.func" | "gpu.func" | "llvm.func")
    }

    pub fn attr(&self, name: &str) -> Option<&Attr> {
        self.properties.get(name).or_else(|| self.attributes.get(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    /// An attribute that has to be there, in the form that `view` takes.
    pub fn require<'a, T>(&'a self, name: &str, view: impl FnOnce(&'a Attr) -> Option<T>) -> Result<T> {
        self.attr(name).and_then(view).ok_or_else(|| self.fault(format!("needs a valid `{name}` attribute")))
    }

    /// The keyword by which the op's custom syntax spells an attribute.
    pub fn word(&self, name: &str) -> Option<&'static str> {
        self.spec?.attribute(name)?.word_for(self.attr(name)?)
    }

    pub fn require_word(&self, name: &str) -> Result<&'static str> {
        self.require(name, |_| self.word(name))
    }

    /// Sets an attribute that is part of the op's definition.
    pub fn set(&mut self, name: &str, value: Attr) {
        let is_in_no_struct = matches!(name, "workgroup_attributions" | "gpu.kernel")
            || name == "sym_name" && self.is("gpu.func")
            || self.attributes.get(name).is_some();
        if is_in_no_struct { &mut self.attributes } else { &mut self.properties }.set(name, value);
    }

    pub fn symbol_name(&self) -> Option<&str> {
        self.attr("sym_name")?.text()
    }

    pub fn function_type(&self) -> Result<&FunctionType> {
        self.require("function_type", |attr| attr.ty()?.function())
    }

    /// The operands of one of the groups that the op's row names.
    pub fn group(&self, name: &str) -> &[Value] {
        let range = self.spec.and_then(|spec| self.operand_ranges()?.get(spec.group(name)?).cloned());
        range.map_or(&[], |range| &self.operands[range])
    }

    /// Replaces all operands, given group by group.
    pub fn set_groups(&mut self, groups: &[&[Value]]) {
        self.operands = groups.iter().flat_map(|group| group.iter().copied()).collect();
        if self.spec.is_some_and(Spec::has_segments) {
            self.set(SEGMENTS, Attr::Ints(32, groups.iter().map(|group| group.len() as i64).collect()));
        }
    }

    pub(crate) fn operand_ranges(&self) -> Option<SmallVec<[Range<usize>; 4]>> {
        syntax::split(&self.spec?.operands, self.operands.len(), self.attr(SEGMENTS).and_then(Attr::ints))
    }

    /// Each group of operands and of results that the op's row names, with its values.
    pub(crate) fn groups(&self) -> Option<impl Iterator<Item = (&'static Group, &[Value])>> {
        let spec = self.spec?;
        let operands = self.operand_ranges()?.into_iter().map(|range| &self.operands[range]);
        let segments = (spec.results.len() > 1).then(|| self.attr(RESULT_SEGMENTS)?.ints()).flatten();
        let results = syntax::split(&spec.results, self.results.len(), segments)?;
        let results = results.into_iter().map(|range| &self.results[range]);
        Some(spec.operands.iter().chain(&spec.results).zip(operands.chain(results)))
    }

    /// What the type variables of its row stand for.
    pub(crate) fn bindings(&self, values: &Values) -> Option<Bindings> {
        let mut bindings = Bindings::default();
        self.groups()?.for_each(|(group, list)| bindings.learn(group.rule, list.iter().map(|&value| &values[value])));
        Some(bindings)
    }

    /// How many of the arguments of a `gpu.launch`'s region are ids and sizes: three of each for blocks, for threads,
    /// and for clusters if it has those.
    pub(crate) fn launch_id_count(&self) -> usize {
        let levels = if self.group("cx").is_empty() { 2 } else { 3 };
        levels * 2 * 3
    }

    /// The symbols directly inside a module.
    pub(crate) fn symbols(&self) -> Result<FxHashMap<&str, &Op>> {
        let mut table = FxHashMap::default();
        for op in self.body() {
            if let Some(first) = op.symbol_name().and_then(|name| table.insert(name, op)) {
                let fault = op.fault(format!("defines `@{}` again", op.symbol_name().unwrap_or_default()));
                return Err(fault.with_related(first.span, "the first definition"));
            }
        }
        Ok(table)
    }

    /// The operands that go to each successor.
    pub fn successor_operands(&self) -> Option<Vec<&[Value]>> {
        let mut lists: Vec<&[Value]> = self.spec?.successors.iter().map(|name| self.group(name)).collect();
        if self.spec?.has_cases {
            let mut rest = self.group("cases");
            for &size in self.attr("case_operand_segments")?.ints()? {
                lists.push(rest.split_off(..usize::try_from(size).ok()?)?);
            }
        }
        Some(lists).filter(|lists| lists.len() == self.successors.len())
    }

    /// The ops of the first block of the first region.
    pub fn body(&self) -> &[Op] {
        self.regions.first().and_then(|region| region.blocks.first()).map_or(&[], |block| &block.ops)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.regions.iter().flat_map(|region| &region.blocks)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.regions.iter_mut().flat_map(|region| &mut region.blocks)
    }

    /// Visits this op and then all inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        visit(self);
        self.blocks().flat_map(|block| &block.ops).for_each(|op| op.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Op) -> Result<()>) -> Result<()> {
        visit(self)?;
        self.blocks_mut().flat_map(|block| &mut block.ops).try_for_each(|op| op.walk_mut(visit))
    }

    /// A diagnostic at this op, which goes on from its name.
    pub fn fault(&self, what: impl AsRef<str>) -> Diagnostic {
        Diagnostic::at(self.span, format!("`{}` {}", self.name, what.as_ref()))
    }
}

impl Region {
    pub fn of(args: Vec<Value>, ops: Vec<Op>) -> Region {
        Region { blocks: vec![Block { args, ops }] }
    }

    pub fn args(&self) -> &[Value] {
        self.blocks.first().map_or(&[], |block| &block.args)
    }

    /// The reachable blocks in preorder of the dominator tree, each with its depth there.
    pub(crate) fn dominance_order(&self) -> Vec<(usize, usize)> {
        if self.blocks.len() <= 1 {
            return vec![(0, 0); self.blocks.len()];
        }
        let mut skeleton = ir::Function::new([]);
        for _ in 1..self.blocks.len() {
            skeleton.add_block();
        }
        for (index, block) in self.blocks.iter().enumerate() {
            let targets = block.ops.last().into_iter().flat_map(|op| &op.successors);
            skeleton[ir::Block::new(index)].exit.edges =
                targets.map(|&to| ir::Edge::new(ir::Block::new(to), &[])).collect();
        }
        let dominators = Dominators::new(&Cfg::new(&skeleton));
        let top = dominators.depth(ir::Block::ENTRY);
        let placed = |&block: &ir::Block| (block.index(), (dominators.depth(block) - top) as usize);
        dominators.subtree(ir::Block::ENTRY).iter().map(placed).collect()
    }
}
