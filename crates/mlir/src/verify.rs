//! The definition of a valid document.
//!
//! 1. An op that has a row has the operands, results, regions, successors and attributes that the row asks for, and
//!    its recipe has a choice for each of them.
//! 2. Each block ends in a terminator, and has none before its end.
//! 3. A branch, a `return` or a `yield` passes the types that its target takes; so does a call or a launch.
//! 4. The definition of a value dominates its uses.
//! 5. The symbols of a module have different names, and every symbol that an op names is there.
//!
//! Of an op that has no row, only the ops inside it are checked.

use rustc_hash::FxHashMap;
use warpsmith_base::Result;

use crate::attribute::Separated;
use crate::syntax::{Bindings, Kind, NamedAttribute, Spec, TypeRule, recipe};
use crate::{Attr, Block, Document, Op, Region, Type, Value, Values};

pub fn verify(document: &Document) -> Result<()> {
    let values = &document.values;
    let mut verifier =
        Verifier { values, is_visible: vec![false; values.count()], log: Vec::new(), tables: Vec::new() };
    verifier.op(&document.root, &document.root)
}

struct Verifier<'a> {
    values: &'a Values,
    is_visible: Vec<bool>,
    /// The visible values, in order of definition.
    log: Vec<Value>,
    /// The symbols of the modules around the op, and of those that its launches have named.
    tables: Vec<Table<'a>>,
}

struct Table<'a> {
    symbols: FxHashMap<&'a str, &'a Op>,
    kernels: FxHashMap<&'a str, FxHashMap<&'a str, &'a Op>>,
}

impl<'a> Verifier<'a> {
    fn op(&mut self, op: &'a Op, parent: &Op) -> Result<()> {
        if op.operands.iter().any(|value| !self.is_visible[value.index()]) {
            return Err(op.fault("uses a value whose definition does not dominate it"));
        }
        if let Some(spec) = op.spec {
            self.shape(op, spec)?;
            self.meaning(op, parent)?;
        }
        let is_module = op.spec.is_some_and(|spec| spec.is_graph);
        if is_module {
            self.tables.push(Table { symbols: op.symbols()?, kernels: FxHashMap::default() });
        }
        op.regions.iter().try_for_each(|region| self.region(region, op))?;
        self.tables.truncate(self.tables.len() - usize::from(is_module));
        Ok(())
    }

    fn show(&mut self, values: &[Value]) {
        for &value in values {
            if !std::mem::replace(&mut self.is_visible[value.index()], true) {
                self.log.push(value);
            }
        }
    }

    fn hide_since(&mut self, mark: usize) {
        self.log.drain(mark..).for_each(|value| self.is_visible[value.index()] = false);
    }

    fn region(&mut self, region: &'a Region, owner: &'a Op) -> Result<()> {
        if let Some(op) = region.blocks.iter().flat_map(|block| &block.ops).find(|op| op.successors.contains(&0)) {
            return Err(op.fault("branches to the first block of its region"));
        }
        let start = self.log.len();
        let mut is_checked = vec![false; region.blocks.len()];
        if owner.spec.is_some_and(|spec| !spec.is_graph) {
            let mut marks = vec![start];
            for (index, depth) in region.dominance_order() {
                marks.truncate(depth + 1);
                self.hide_since(marks[depth]);
                self.block(&region.blocks[index], region, owner)?;
                marks.push(self.log.len());
                is_checked[index] = true;
            }
        }
        // Order means nothing in a graph, in a region of an unknown op, or in a block that is never reached.
        if is_checked.contains(&false) {
            for block in &region.blocks {
                self.show(&block.args);
                block.ops.iter().for_each(|op| self.show(&op.results));
            }
            let unchecked = region.blocks.iter().zip(is_checked).filter(|(_, is_checked)| !is_checked);
            unchecked.into_iter().try_for_each(|(block, _)| self.block(block, region, owner))?;
        }
        self.hide_since(start);
        Ok(())
    }

    fn block(&mut self, block: &'a Block, region: &Region, owner: &'a Op) -> Result<()> {
        self.show(&block.args);
        for (index, op) in block.ops.iter().enumerate() {
            let ends = op.spec.is_some_and(|spec| spec.is_terminator) || !op.successors.is_empty();
            if ends && index + 1 < block.ops.len() {
                return Err(op.fault("must be the last op of its block"));
            }
            self.op(op, owner)?;
            self.show(&op.results);
            if op.spec.is_some() {
                let lists = op.successor_operands().ok_or_else(|| op.fault("has the wrong number of successors"))?;
                for (&target, list) in op.successors.iter().zip(lists) {
                    self.passes(op, list, &self.values.types(&region.blocks[target].args))?;
                }
            }
        }
        let is_open = block.ops.last().is_none_or(|last| last.spec.is_some_and(|spec| !spec.is_terminator));
        if is_open && owner.spec.is_some_and(|spec| !spec.is_graph) {
            return Err(owner.fault("has a block that does not end in a terminator"));
        }
        Ok(())
    }

    fn passes(&self, op: &Op, given: &[Value], wanted: &[Type]) -> Result<()> {
        if given.iter().map(|&value| &self.values[value]).eq(wanted) {
            return Ok(());
        }
        Err(op.fault(format!("has ({}) where ({}) is wanted", Separated(self.values.types(given)), Separated(wanted))))
    }

    /// Rule 1.
    fn shape(&self, op: &Op, spec: &Spec) -> Result<()> {
        let miscounted = || op.fault("has the wrong number of operands or results");
        let bindings = op.bindings(self.values).ok_or_else(miscounted)?;
        for (group, list) in op.groups().ok_or_else(miscounted)? {
            if !matches!(group.rule, TypeRule::Free) {
                let count = match group.rule {
                    TypeRule::Is(variable) if variable.is_list() => bindings.get(variable).len(),
                    _ => list.len(),
                };
                let wanted: Option<Vec<_>> = (0..count).map(|index| bindings.apply(group.rule, index, op)).collect();
                self.passes(op, list, &wanted.ok_or_else(|| op.fault("has types that do not fit its attributes"))?)?;
            }
        }
        for &(variable, class) in &spec.classes {
            if let Some(ty) = bindings.get(variable).iter().find(|ty| !class.holds(ty)) {
                return Err(op.fault(format!("needs {} where it has {ty}", class.description())));
            }
        }
        check_regions(op, spec)?;
        check_attributes(op, spec, &bindings)?;
        spec.recipe.map_or(Ok(()), |text| recipe::resolve(text, op, self.values).map(drop))
    }

    /// Rules 3 and 5, and what else a row cannot say.
    fn meaning(&mut self, op: &'a Op, parent: &Op) -> Result<()> {
        let types = |values: &[Value]| self.values.types(values);
        let entry = |index: usize| op.regions.get(index).map_or(&[][..], Region::args);
        let awaited = |futures: &[Value]| Vec::from_iter(futures.iter().map(|&it| self.values[it].element().clone()));
        let indices = |count: usize| vec![Type::Index; count];
        match (&*op.name, &*parent.name) {
            ("func.func" | "llvm.func" | "gpu.func", _) => {
                let inputs = &op.function_type()?.inputs;
                let count = if op.is("gpu.func") { inputs.len().min(entry(0).len()) } else { entry(0).len() };
                if op.regions[0].blocks.is_empty() { Ok(()) } else { self.passes(op, &entry(0)[..count], inputs) }
            }
            ("func.return", "func.func") | ("llvm.return", "llvm.func") | ("gpu.return", "gpu.func") => {
                self.passes(op, &op.operands, &parent.function_type()?.results)
            }
            // A function that is partly lowered. MLIR does not look at these types either.
            ("llvm.return", "func.func" | "gpu.func") => Ok(()),
            ("llvm.return", "llvm.mlir.global") => {
                self.passes(op, &op.operands, std::slice::from_ref(parent.require("global_type", Attr::ty)?))
            }
            ("scf.yield", "scf.while") => self.passes(op, &op.operands, &types(&parent.operands)),
            ("scf.condition", "scf.while") => self.passes(op, op.group("values"), &types(&parent.results)),
            ("scf.yield", "scf.for" | "scf.if" | "scf.index_switch" | "scf.execute_region")
            | ("affine.yield", "affine.for")
            | ("scf.reduce", "scf.parallel")
            | ("gpu.yield", "gpu.all_reduce")
            | ("memref.atomic_yield", "memref.generic_atomic_rmw") => {
                self.passes(op, &op.operands, &types(&parent.results))
            }
            ("async.yield", "async.execute") => self.passes(op, &op.operands, &awaited(&parent.results[1..])),
            ("async.execute", _) => self.passes(op, entry(0), &awaited(op.group("futures"))),
            ("scf.reduce.return", "scf.reduce")
            | ("gpu.terminator", "gpu.launch")
            | ("gpu.yield", "gpu.warp_execute_on_lane_0")
            | ("scf.forall.in_parallel", "scf.forall") => Ok(()),
            ("func.return" | "gpu.return" | "gpu.terminator" | "gpu.yield" | "memref.atomic_yield", _)
            | ("llvm.return" | "scf.yield" | "scf.condition" | "scf.reduce" | "scf.reduce.return", _)
            | ("affine.yield" | "async.yield" | "scf.forall.in_parallel", _)
                if parent.spec.is_some() =>
            {
                Err(op.fault(format!("cannot end a block of `{}`", parent.name)))
            }
            ("scf.for", _) => self.passes(op, entry(0), &types(&op.operands[2..])),
            ("affine.for", _) => self.passes(op, entry(0), &[indices(1), types(&op.results)].concat()),
            ("scf.forall", _) => ["staticLowerBound", "staticUpperBound", "staticStep"].iter().try_for_each(|name| {
                self.passes(op, entry(0), &[indices(op.require(name, Attr::ints)?.len()), types(&op.results)].concat())
            }),
            ("scf.while", _) => {
                self.passes(op, entry(0), &types(&op.operands))?;
                self.passes(op, entry(1), &types(&op.results))
            }
            ("scf.parallel", _) => ["lows", "highs", "steps"]
                .iter()
                .try_for_each(|group| self.passes(op, entry(0), &indices(op.group(group).len()))),
            ("scf.index_switch", _) if op.regions.len() != op.require("cases", Attr::ints)?.len() + 1 => {
                Err(op.fault("needs one region for each case, and one for the default"))
            }
            ("gpu.launch", _) => {
                let cluster_axes = ["cx", "cy", "cz"].iter().filter(|axis| !op.group(axis).is_empty()).count();
                if !matches!(cluster_axes, 0 | 3) {
                    return Err(op.fault("needs all three sizes of a cluster, or none"));
                }
                let count = op.launch_id_count();
                self.passes(op, &entry(0)[..count.min(entry(0).len())], &indices(count))
            }
            ("func.call", _) => {
                let callee = self.symbol(op, &op.require("callee", Attr::symbol)?[0])?.function_type()?;
                self.passes(op, &op.operands, &callee.inputs)?;
                self.passes(op, &op.results, &callee.results)
            }
            ("gpu.launch_func", _) => self.launch(op),
            ("memref.get_global", _) => self.symbol(op, &op.require("name", Attr::symbol)?[0]).map(drop),
            _ => self.subscripts(op),
        }
    }

    fn subscripts(&self, op: &Op) -> Result<()> {
        if op.name.starts_with("llvm.") || op.spec.and_then(|spec| spec.group("indices")).is_none() {
            return Ok(());
        }
        let ty = &self.values[op.group("memref")[0]];
        let count = op.group("indices").len();
        match ty {
            Type::MemRef(memref) if memref.shape.as_ref().map(Vec::len) == Some(count) => Ok(()),
            Type::Tensor(tensor) if tensor.shape.len() == count => Ok(()),
            _ => Err(op.fault(format!("has {count} indices for {ty}"))),
        }
    }

    fn symbol(&self, user: &Op, name: &str) -> Result<&'a Op> {
        let found = self.tables.last().and_then(|table| table.symbols.get(name));
        found.copied().ok_or_else(|| user.fault(format!("names `@{name}`, which this module does not have")))
    }

    fn launch(&mut self, op: &'a Op) -> Result<()> {
        let [module_name, name] = op.require("kernel", Attr::symbol)? else {
            return Err(op.fault("names its kernel as `@module::@kernel`"));
        };
        let module = self.symbol(op, module_name)?;
        let Some(table) = self.tables.last_mut().filter(|_| !module.is("gpu.binary")) else { return Ok(()) };
        if !table.kernels.contains_key(&**module_name) {
            table.kernels.insert(module_name, module.symbols()?);
        }
        match table.kernels[&**module_name].get(&**name).copied() {
            Some(kernel) if kernel.is("gpu.func") && kernel.has("gpu.kernel") => {
                self.passes(op, op.group("args"), &kernel.function_type()?.inputs)
            }
            Some(kernel) if kernel.is_kernel() => Ok(()),
            _ => Err(op.fault(format!("names `@{name}`, which is no kernel of `@{module_name}`"))),
        }
    }
}

fn check_regions(op: &Op, spec: &Spec) -> Result<()> {
    let is_single = spec.is_graph || spec.ends.is_some() || op.is("scf.while");
    let may_be_empty = |index: usize| op.is("scf.if") && index == 1 && op.results.is_empty();
    let fits = |(index, region): (usize, &Region)| {
        !is_single || region.blocks.len() == 1 || region.blocks.is_empty() && may_be_empty(index)
    };
    if spec.regions.is_some_and(|count| count != op.regions.len()) || !op.regions.iter().enumerate().all(fits) {
        return Err(op.fault("has the wrong number of regions or blocks"));
    }
    Ok(())
}

fn check_attributes(op: &Op, spec: &Spec, bindings: &Bindings) -> Result<()> {
    for NamedAttribute { name, kind, is_required } in &spec.attributes {
        match (kind, op.attr(name)) {
            (_, None) if !is_required => {}
            (Kind::Word(..), Some(_)) if *name != "CConv" => drop(op.require_word(name)?),
            (Kind::Symbol, _) => drop(op.require(name, Attr::text)?),
            (Kind::Reference, _) => drop(op.require(name, Attr::symbol)?),
            (Kind::Typed(variable), Some(value)) if let Some(ty) = value.value_type() => {
                op.require(name, |_| bindings.get(*variable).contains(ty).then_some(()))?;
            }
            _ => drop(op.require(name, Some)?),
        }
    }
    Ok(())
}
