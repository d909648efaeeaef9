//! What a kernel can reach: the functions and variables that it names, and those that they name.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::{Function, Linkage, Module, Name, Variable};

/// The names at the top of a module. Of several declarations, the definition counts.
pub struct Symbols<'a> {
    functions: FxHashMap<Name, &'a Function>,
    variables: FxHashMap<Name, &'a Variable>,
    aliases: FxHashMap<Name, Name>,
}

#[derive(Default)]
pub struct Reach<'a> {
    /// The kernels that the search started from are among them.
    pub functions: Vec<&'a Function>,
    pub variables: Vec<&'a Variable>,
}

impl<'a> Symbols<'a> {
    pub fn of(module: &'a Module) -> Symbols<'a> {
        let defined = module.functions.iter().filter(|function| function.body.is_some());
        let owned = module.variables.iter().filter(|variable| variable.linkage != Linkage::Extern);
        Symbols {
            functions: module.functions.iter().chain(defined).map(|it| (it.name, it)).collect(),
            variables: module.variables.iter().chain(owned).map(|it| (it.name, it)).collect(),
            aliases: module.aliases.iter().map(|alias| (alias.name, alias.target)).collect(),
        }
    }

    pub fn reached_from<'k>(&self, kernels: impl IntoIterator<Item = &'k Function>) -> Reach<'a> {
        let mut reach = Reach::default();
        let mut seen = FxHashSet::default();
        let mut names: Vec<Name> = kernels.into_iter().map(|kernel| kernel.name).collect();
        while let Some(name) = names.pop() {
            if !seen.insert(name) {
                continue;
            }
            if let Some(&target) = self.aliases.get(&name) {
                names.push(target);
            } else if let Some(&variable) = self.variables.get(&name) {
                reach.variables.push(variable);
                names.extend(variable.relocations.iter().map(|relocation| relocation.symbol));
            } else if let Some(&function) = self.functions.get(&name) {
                reach.functions.push(function);
                let operands = function.instructions().flat_map(|instruction| &instruction.operands);
                operands.for_each(|operand| operand.for_each_name(&mut |name| names.push(name)));
            }
        }
        reach
    }
}
