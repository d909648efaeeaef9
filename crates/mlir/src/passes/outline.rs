//! `--gpu-kernel-outlining`: the body of each `gpu.launch` becomes a kernel in a module of its own.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::Result;

use crate::{Attr, Document, FunctionType, Op, Region, Type, Value, Values};

/// What the arguments of a launch's region stand for, three each.
const IDS: [&str; 6] = ["block_id", "thread_id", "grid_dim", "block_dim", "cluster_id", "cluster_dim"];

pub fn outline_kernels(document: &mut Document) -> Result<()> {
    let Document { root, values, .. } = document;
    let taken = root.symbols()?.into_keys().map(str::to_owned).collect();
    let mut outliner = Outliner { values, taken, suffix: 0, constants: FxHashMap::default() };
    let mut modules = Vec::new();
    for (position, function) in root.regions[0].blocks[0].ops.iter_mut().enumerate().filter(|(_, op)| op.is_function())
    {
        let name = format!("{}_kernel", function.symbol_name().unwrap_or_default());
        function.walk_mut(&mut |op| {
            if op.name.ends_with(".constant") {
                outliner.constants.extend(op.results.first().copied().zip(op.attr("value").and_then(Attr::int)));
            } else if op.is("gpu.launch") {
                modules.push((position, outliner.outline(op, &name)));
            }
            Ok(())
        })?;
    }
    if modules.is_empty() {
        return Ok(());
    }
    let table = root.symbols()?;
    modules.iter_mut().for_each(|(_, module)| copy_symbols(module, &table));
    let ops = &mut root.regions[0].blocks[0].ops;
    let mut modules = modules.into_iter().peekable();
    for (position, op) in std::mem::take(ops).into_iter().enumerate() {
        ops.push(op);
        while let Some((_, module)) = modules.next_if(|(after, _)| *after == position) {
            ops.push(module);
        }
    }
    root.attributes.set("gpu.container_module", Attr::Unit);
    Ok(())
}

struct Outliner<'a> {
    values: &'a mut Values,
    taken: FxHashSet<String>,
    suffix: u32,
    constants: FxHashMap<Value, i64>,
}

impl Outliner<'_> {
    /// Turns the launch into a `gpu.launch_func`, and gives the new module.
    fn outline(&mut self, launch: &mut Op, default_name: &str) -> Op {
        let given = |key: &str| launch.attr(key).and_then(Attr::symbol).map(|path| path[0].to_string());
        let name = given("function").unwrap_or_else(|| default_name.to_owned());
        let module_name = self.unique(&given("module").unwrap_or_else(|| name.clone()));
        let captured = captured(launch);
        let mut kernel = self.kernel(launch, &captured);
        kernel.set("sym_name", Attr::string(&name));

        let mut call = Op::new("gpu.launch_func", launch.span);
        let kept = ["after", "gx", "gy", "gz", "bx", "by", "bz", "cx", "cy", "cz", "shared"];
        call.set_groups(&[&kept.map(|group| launch.group(group))[..], &[&captured, &[]]].concat());
        call.set("kernel", Attr::Symbol([module_name.as_str().into(), name.into()].into()));
        call.results = launch.results.clone();
        *launch = call;

        let mut module = Op::new("gpu.module", launch.span);
        module.set("sym_name", Attr::string(&module_name));
        module.regions.push(Region::of(Vec::new(), vec![kernel]));
        module
    }

    fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            name = format!("{wanted}_{}", self.suffix);
            self.suffix += 1;
        }
        name
    }

    fn kernel(&mut self, launch: &mut Op, captured: &[Value]) -> Op {
        let mut kernel = Op::new("gpu.func", launch.span);
        let inputs = self.values.types(captured);
        let params: Vec<Value> = inputs.iter().map(|ty| self.values.add(ty.clone())).collect();
        kernel.set("function_type", Attr::Type(Type::Function(Rc::new(FunctionType { inputs, ..Default::default() }))));
        kernel.set("gpu.kernel", Attr::Unit);
        let shared = launch.attr("workgroup_attributions").cloned();
        kernel.set("workgroup_attributions", shared.unwrap_or(Attr::Int(0, Type::Int(64))));
        for (name, axes) in [("known_grid_size", ["gx", "gy", "gz"]), ("known_block_size", ["bx", "by", "bz"])] {
            let size = |axis| self.constants.get(&launch.group(axis)[0]).copied().filter(|&n| i32::try_from(n).is_ok());
            if let Some(sizes) = axes.into_iter().map(size).collect() {
                kernel.set(name, Attr::Ints(32, sizes));
            }
        }

        let id_count = launch.launch_id_count();
        let mut body = std::mem::take(&mut launch.regions[0]);
        let entry = &mut body.blocks[0];
        let ids = entry.args.splice(..id_count, params.iter().copied()).enumerate().map(|(index, id)| {
            let mut op = Op::new(&format!("gpu.{}", IDS[index / 3]), launch.span);
            op.set("dimension", Attr::opaque(&format!("#gpu<dim {}>", ["x", "y", "z"][index % 3])));
            op.results.push(id);
            op
        });
        let ids: Vec<Op> = ids.collect();
        entry.ops.splice(..0, ids);
        for last in body.blocks.iter_mut().filter_map(|block| block.ops.last_mut()).filter(|op| op.is("gpu.terminator"))
        {
            *last = Op::new("gpu.return", last.span);
        }
        kernel.regions.push(body);
        rename(&mut kernel, &captured.iter().copied().zip(params).collect());
        kernel
    }
}

fn rename(op: &mut Op, renamed: &FxHashMap<Value, Value>) {
    op.operands.iter_mut().for_each(|operand| *operand = *renamed.get(operand).unwrap_or(operand));
    op.blocks_mut().flat_map(|block| &mut block.ops).for_each(|op| rename(op, renamed));
}

/// The values from outside that the body uses, in the order in which `mlir-opt` passes them: inner ops first.
fn captured(launch: &Op) -> Vec<Value> {
    fn gather(op: &Op, seen: &mut FxHashSet<Value>, found: &mut Vec<Value>) {
        for inner in op.blocks().flat_map(|block| &block.ops) {
            gather(inner, seen, found);
            found.extend(inner.operands.iter().filter(|&&operand| seen.insert(operand)));
        }
    }
    let mut seen = FxHashSet::default();
    let mut found = Vec::new();
    launch.walk(&mut |op| {
        for block in op.blocks() {
            seen.extend(block.args.iter().chain(block.ops.iter().flat_map(|op| &op.results)));
        }
    });
    gather(launch, &mut seen, &mut found);
    found
}

/// Copies the functions and globals that the kernel needs into its module.
fn copy_symbols(module: &mut Op, table: &FxHashMap<&str, &Op>) {
    let ops = &mut module.regions[0].blocks[0].ops;
    let mut copied: FxHashSet<&str> = FxHashSet::default();
    let mut pending = vec![0];
    while let Some(user) = pending.pop() {
        let mut needed = Vec::new();
        ops[user].walk(&mut |op| {
            let names = op.properties.iter().chain(op.attributes.iter()).filter_map(|(_, value)| value.symbol());
            let known = names.filter_map(|path| table.get_key_value(&*path[0]));
            needed.extend(known.filter(|(name, _)| copied.insert(name)).map(|(_, &op)| op.clone()));
        });
        pending.extend(ops.len()..ops.len() + needed.len());
        ops.extend(needed);
    }
}
