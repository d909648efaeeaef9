//! The memory that a kernel declares, itself and through the functions that it names.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Space;
use crate::syntax::{Function, Linkage, Module, Name, Variable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// For each block.
    pub shared_bytes: u64,
    pub has_dynamic_shared: bool,
    /// For each thread, with every function's frame counted once.
    pub local_bytes: u64,
}

impl Resources {
    /// In the order of [`Module::kernels`].
    pub fn of_kernels(module: &Module) -> impl Iterator<Item = Resources> {
        let defined = module.functions.iter().filter(|function| function.body.is_some());
        let functions: FxHashMap<Name, &Function> = defined.map(|function| (function.name, function)).collect();
        let variables: FxHashMap<Name, &Variable> = module.variables.iter().map(|it| (it.name, it)).collect();
        module.kernels().map(move |kernel| {
            let mut used = Vec::new();
            let mut seen = FxHashSet::default();
            let mut names = vec![kernel.name];
            while let Some(name) = names.pop() {
                if !seen.insert(name) {
                    continue;
                }
                if let Some(&variable) = variables.get(&name) {
                    used.push(variable);
                    names.extend(variable.relocations.iter().map(|relocation| relocation.symbol));
                } else if let Some(function) = functions.get(&name) {
                    used.extend(function.variables());
                    let operands = function.instructions().flat_map(|instruction| &instruction.operands);
                    operands.for_each(|operand| operand.for_each_name(&mut |name| names.push(name)));
                }
            }
            // ptxas lays them out in the order of the text, which decides the padding.
            used.sort_by_key(|variable| variable.span.start);
            let mut resources = Resources::default();
            used.into_iter().for_each(|variable| resources.count(variable));
            resources
        })
    }

    fn count(&mut self, variable: &Variable) {
        let total = match variable.space {
            Space::Shared if variable.linkage == Linkage::Extern => {
                self.has_dynamic_shared = true;
                return;
            }
            Space::Shared => &mut self.shared_bytes,
            Space::Local => &mut self.local_bytes,
            _ => return,
        };
        *total = total.next_multiple_of(variable.align.into()) + variable.size;
    }
}
