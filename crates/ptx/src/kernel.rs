//! What a host has to know of a kernel in order to launch it.

use crate::Type;
use crate::syntax::{Function, Module};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// `.maxntid`, of which only the product counts.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// For an aggregate, that of its elements.
    pub ty: Type,
    pub is_aggregate: bool,
    /// Whether it is marked as one. Many producers mark none.
    pub is_pointer: bool,
    /// Its place among the kernel's parameters, in bytes.
    pub offset: u64,
    pub size: u64,
    pub align: u32,
}

impl Kernel {
    pub fn new(module: &Module, function: &Function) -> Kernel {
        let mut end = 0u64;
        let parameters = function.parameters.iter().map(|variable| {
            let offset = end.next_multiple_of(variable.align.into());
            end = offset + variable.size;
            Parameter {
                name: module[variable.name].to_owned(),
                ty: variable.ty,
                is_aggregate: variable.is_array || variable.vector > 1,
                is_pointer: variable.is_pointer,
                offset,
                size: variable.size,
                align: variable.align,
            }
        });
        let extent = |name| {
            let values = module.directive(function, name)?;
            Some([0, 1, 2].map(|axis| values.get(axis).copied().unwrap_or(1)))
        };
        Kernel {
            name: module[function.name].to_owned(),
            parameters: parameters.collect(),
            max_block: extent("maxntid"),
            required_block: extent("reqntid"),
        }
    }

    /// The size of all the parameters together.
    pub fn parameter_bytes(&self) -> u64 {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

impl Parameter {
    /// Such as `u32`, `u64 pointer` or `24 bytes`.
    pub fn describe(&self) -> String {
        match (self.is_aggregate, self.is_pointer) {
            (true, _) => format!("{} bytes", self.size),
            (false, true) => format!("{} pointer", self.ty),
            (false, false) => self.ty.to_string(),
        }
    }
}
