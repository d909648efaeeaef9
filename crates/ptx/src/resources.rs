//! The memory that a kernel declares, itself and through the functions that it names.

use crate::Space;
use crate::reach::{Reach, Symbols};
use crate::syntax::{Function, Linkage, Module, Variable};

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
        let symbols = Symbols::of(module);
        module.kernels().map(move |kernel| {
            let Reach { functions, variables: mut used } = symbols.reached_from([kernel]);
            used.extend(functions.into_iter().flat_map(Function::variables));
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
