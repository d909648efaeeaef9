//! Describes a kernel to the host that launches it.

use warpsmith_device::{Clustering, Kernel, Parameter};

use crate::syntax::{Function, Module};

impl Module {
    pub fn signature(&self, function: &Function) -> Kernel {
        let mut end = 0u64;
        let parameters = function.parameters.iter().map(|variable| {
            let offset = end.next_multiple_of(variable.align.into());
            end = offset + variable.size;
            Parameter {
                name: self[variable.name].to_owned(),
                ty: variable.ty.to_string(),
                is_aggregate: variable.is_array || variable.vector > 1,
                is_pointer: variable.is_pointer,
                offset,
                size: variable.size,
                align: variable.align,
            }
        });
        let extent = |name| {
            let values = self.directive(function, name)?;
            Some([0, 1, 2].map(|axis| values.get(axis).copied().unwrap_or(1)))
        };
        Kernel {
            name: self[function.name].to_owned(),
            parameters: parameters.collect(),
            max_block: extent("maxntid"),
            required_block: extent("reqntid"),
            limits: &warpsmith_device::Limits::NVIDIA,
            clustering: Clustering {
                required: extent("reqnctapercluster"),
                max_blocks: extent("maxclusterrank").map(|[blocks, ..]| blocks),
                is_explicit: self.directive(function, "explicitcluster").is_some(),
                grid_counts_clusters: self.directive(function, "blocksareclusters").is_some(),
            },
        }
    }
}
