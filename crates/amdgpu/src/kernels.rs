//! What a code object says about its kernels.

use rmpv::Value;
use rustc_hash::FxHashMap;
use warpsmith_amdgpu_spec::Generation;

use crate::descriptor::Directives;

use crate::metadata;
use crate::object::{CodeObject, Descriptor, SectionKind};
use crate::text::lossy;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    /// From the metadata where there is any. Otherwise from the descriptor, which rounds them up.
    pub vgprs: u64,
    pub agprs: Option<u64>,
    pub sgprs: Option<u64>,
    pub vgpr_spills: Option<u64>,
    pub sgpr_spills: Option<u64>,
    pub lds_bytes: u64,
    /// For each work-item.
    pub scratch_bytes: u64,
    pub has_dynamic_stack: bool,
    pub wave_size: u8,
    pub argument_bytes: u64,
    pub arguments: Vec<Argument>,
    pub has_metadata: bool,
    /// In work-items.
    pub max_workgroup_size: Option<u64>,
    pub required_workgroup_size: Option<[u64; 3]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<String>,
    /// Such as `by_value`, `global_buffer` or `hidden_block_count_x`.
    pub kind: String,
    pub type_name: Option<String>,
    pub offset: u64,
    pub size: u64,
    /// Of what a pointer to dynamic LDS points to.
    pub pointee_align: Option<u64>,
}

pub fn kernels(object: &CodeObject) -> Vec<Kernel> {
    let documents = documents(object);
    let listed = documents.iter().filter_map(|document| document["amdhsa.kernels"].as_array()).flatten();
    let listed: FxHashMap<&[u8], &Value> =
        listed.filter_map(|kernel| Some((kernel[".symbol"].as_str()?.as_bytes(), kernel))).collect();
    let kernel = |found: Descriptor| {
        let directives = Directives::decode(object.target, found.bytes);
        let facts = listed.get(&*object.symbols[found.symbol].name).copied().unwrap_or(&Value::Nil);
        let get = |name: &str| directives.get(name) as u64;
        let has_sgprs = object.target.processor.generation() < Generation::Gfx10;
        Kernel {
            name: lossy(found.kernel_name).into_owned(),
            vgprs: facts[".vgpr_count"].as_u64().unwrap_or(get("next_free_vgpr")),
            agprs: facts[".agpr_count"].as_u64(),
            sgprs: facts[".sgpr_count"].as_u64().or(has_sgprs.then(|| get("next_free_sgpr"))),
            vgpr_spills: facts[".vgpr_spill_count"].as_u64(),
            sgpr_spills: facts[".sgpr_spill_count"].as_u64(),
            lds_bytes: get("group_segment_fixed_size"),
            scratch_bytes: get("private_segment_fixed_size"),
            has_dynamic_stack: get("uses_dynamic_stack") != 0,
            wave_size: if directives.is_wave32() { 32 } else { 64 },
            argument_bytes: facts[".kernarg_segment_size"].as_u64().unwrap_or(get("kernarg_size")),
            arguments: facts[".args"].as_array().into_iter().flatten().map(argument).collect(),
            has_metadata: !facts.is_nil(),
            max_workgroup_size: facts[".max_flat_workgroup_size"].as_u64(),
            required_workgroup_size: facts[".reqd_workgroup_size"]
                .as_array()
                .and_then(|sizes| sizes.iter().map(Value::as_u64).collect::<Option<Vec<_>>>()?.try_into().ok())
                .filter(|sizes| *sizes != [0; 3]),
        }
    };
    object.descriptors().map(kernel).collect()
}

fn documents(object: &CodeObject) -> Vec<Value> {
    let mut documents = Vec::new();
    for section in object.sections.iter().filter(|section| section.kind == SectionKind::NOTE) {
        let mut rest = &*section.data;
        while let Some((length, document)) = metadata::read_note(rest) {
            documents.extend(document);
            rest = &rest[length..];
        }
    }
    documents
}

fn argument(facts: &Value) -> Argument {
    let text = |key: &str| facts[key].as_str().map(str::to_owned);
    Argument {
        name: text(".name"),
        kind: text(".value_kind").unwrap_or_default(),
        type_name: text(".type_name"),
        offset: facts[".offset"].as_u64().unwrap_or(0),
        size: facts[".size"].as_u64().unwrap_or(0),
        pointee_align: facts[".pointee_align"].as_u64(),
    }
}
