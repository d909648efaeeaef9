//! The symbols of a module, and what its functions say of themselves.

use rustc_hash::FxHashMap;
use warpsmith_base::{Result, Span};
use warpsmith_ir::{
    self as ir, Align, Context, FunctionInfo, Linkage, Module, Param, Signature, SignatureId, Symbol, SymbolId,
    SymbolKind, Variable, Vendor,
};
use warpsmith_llvm::lower::{FunctionAttributes, ParamAttributes, TailCalls, annotate, not_on_gpu};
use warpsmith_llvm::names;

use super::types::packed;
use super::{LaunchSite, Parts, Side, body, unsupported};
use crate::{Attr, FunctionType, Op, Type, Value, Values};

/// What the functions of one module share.
pub(super) struct Unit<'a> {
    pub side: Side,
    pub warp_size: u32,
    pub values: &'a Values,
    pub parts: FxHashMap<Value, Parts>,
    pub launches: Vec<LaunchSite>,
    pub tail_calls: TailCalls,
    /// Whether the module may use any of the numbered barriers but the first.
    pub numbers_barriers: bool,
    symbols: FxHashMap<Box<str>, SymbolId>,
}

impl<'a> Unit<'a> {
    /// `lowered` is empty but for what the module's header says.
    pub fn lower(
        module: &Op,
        values: &'a Values,
        side: Side,
        warp_size: u32,
        mut lowered: Module,
    ) -> Result<(Module, Vec<LaunchSite>)> {
        let mut numbers_barriers = false;
        module.walk(&mut |op| numbers_barriers |= may_number_a_barrier(op));
        let mut unit = Unit {
            numbers_barriers,
            side,
            warp_size,
            values,
            parts: Default::default(),
            launches: vec![],
            tail_calls: Default::default(),
            symbols: Default::default(),
        };
        let context = &mut lowered.context;
        let mut declared = Vec::new();
        for op in module.body() {
            declared.extend(unit.declare(context, op).map_err(|fault| fault.or_at(op.span))?.map(|id| (id, op)));
        }
        for (symbol, op) in declared {
            let outcome = match op.regions.first().filter(|region| !region.blocks.is_empty()) {
                _ if op.is("llvm.mlir.global") => unit.initialize(context, symbol, op),
                Some(_) => body::lower(&mut unit, context, symbol, op).map(|body| lowered.bodies[symbol] = Some(body)),
                None => Ok(()),
            };
            outcome.map_err(|fault| fault.or_at(op.span))?;
        }
        unit.tail_calls.apply(&mut lowered)?;
        warpsmith_llvm::lower::lower_buffer_pointers(&mut lowered)?;
        ir::verify(&lowered)?;
        Ok((lowered, unit.launches))
    }

    fn declare(&mut self, context: &mut Context, op: &Op) -> Result<Option<SymbolId>> {
        let kind = match &*op.name {
            "func.func" | "gpu.func" | "llvm.func" => {
                SymbolKind::Function(FunctionInfo::new(self.signature(context, op.function_type()?, op)?))
            }
            "llvm.mlir.global" if op.has("thread_local_") && self.side == Side::Device => {
                return Err(not_on_gpu("`thread_local`"));
            }
            "llvm.mlir.global" => SymbolKind::Variable(self.llvm_global(context, op)?),
            "memref.global" => SymbolKind::Variable(self.memref_global(context, op)?),
            "gpu.module" | "gpu.binary" | "gpu.module_end" | "llvm.comdat" | "llvm.module_flags" => return Ok(None),
            // No op outside can name what is in it.
            "builtin.module" if self.side == Side::Host => return Ok(None),
            _ => return Err(unsupported(op)),
        };
        let name = op.require("sym_name", Attr::text)?;
        let is_kernel = op.is_kernel();
        let is_defined = match &kind {
            SymbolKind::Variable(variable) => variable.initializer.is_some(),
            _ => !op.body().is_empty(),
        };
        let is_private = op.attr("sym_visibility").and_then(Attr::text) == Some("private");
        let linkage = match op.word("linkage") {
            _ if !is_defined || is_kernel => Linkage::External,
            Some(word) if let Some(linkage) = names::linkage(word) => linkage,
            None if is_private => Linkage::Internal,
            _ => Linkage::External,
        };
        let symbol = context.symbols.push(Symbol { name: name.into(), linkage, retained: false, span: op.span, kind });
        self.symbols.insert(name.into(), symbol);
        if op.is_function() {
            annotate(context, symbol, "kernel", &[is_kernel.into()]);
            describe_function(context, symbol, op)?;
        } else if op.has("nvvm.managed") {
            annotate(context, symbol, "managed", &[1]);
        }
        Ok(Some(symbol))
    }

    /// One entry of a function's or a call's `arg_attrs` or `res_attrs`.
    fn param_attributes(&self, context: &mut Context, op: &Op, list: &str, index: usize) -> Result<ParamAttributes> {
        let entry = op.attr(list).and_then(|list| list.array()?.get(index)?.dictionary());
        let mut described = ParamAttributes::default();
        for (name, value) in entry.into_iter().flat_map(|all| all.iter()) {
            match (name.trim_start_matches("llvm."), value) {
                ("byval", Attr::Type(ty)) => described.by_value = Some(self.side.ty(&mut context.types, ty)?),
                ("byref", Attr::Type(ty)) => described.by_reference = Some(self.side.ty(&mut context.types, ty)?),
                ("align", Attr::Int(bytes @ 1.., _)) => described.align = Some(Align::of(*bytes as u64)),
                ("alignstack", Attr::Int(bytes @ 1.., _)) => described.stack_align = Some(Align::of(*bytes as u64)),
                (name, _) => described.add(name),
            }
        }
        Ok(described)
    }

    /// `described_by` is the function or the call that has the attributes of the parameters.
    pub fn signature(&self, context: &mut Context, ty: &FunctionType, described_by: &Op) -> Result<SignatureId> {
        let mut params = Vec::new();
        for (index, input) in ty.inputs.iter().enumerate() {
            let described = self.param_attributes(context, described_by, "arg_attrs", index)?;
            let parts = self.side.parts(&mut context.types, input)?;
            // Of a memref's two pointers, the second is the one that is used.
            let described_part = usize::from(matches!(input, Type::MemRef(_)));
            for (part, &ty) in parts.iter().enumerate() {
                params.push(if part == described_part {
                    described.param_of(context, ty, true, described_by.is_kernel())?
                } else {
                    Param::new(ty)
                });
            }
        }
        let results = self.side.all_parts(&mut context.types, &ty.results)?;
        let packed = packed(&mut context.types, &results)?;
        let result = match results[..] {
            [_] => self.param_attributes(context, described_by, "res_attrs", 0)?.param(context, packed)?,
            _ => Param::new(packed),
        };
        Ok(context.signature(&Signature { params, result, variadic: ty.variadic }))
    }

    /// The symbol that an attribute refers to.
    pub fn named(&self, op: &Op, attribute: &str) -> Result<SymbolId> {
        let name = &op.require(attribute, Attr::symbol)?[0];
        let found = self.symbols.get(&**name).copied();
        found.ok_or_else(|| op.fault(format!("names `@{name}`, which this module does not have")))
    }

    /// A function that a library or the runtime has. It is declared on first use.
    pub fn external(&mut self, context: &mut Context, name: &str, signature: SignatureId, span: Span) -> SymbolId {
        *self.symbols.entry(name.into()).or_insert_with(|| {
            let kind = SymbolKind::Function(FunctionInfo::new(signature));
            context.symbols.push(Symbol { name: name.into(), linkage: Linkage::External, retained: false, span, kind })
        })
    }

    /// A variable that the input has no name for.
    pub fn add_variable(&mut self, context: &mut Context, stem: &str, variable: Variable, span: Span) -> SymbolId {
        let mut name = format!("__{stem}_{}", context.symbols.len());
        while self.symbols.contains_key(&*name) {
            name.push('_');
        }
        let linkage = if variable.initializer.is_some() { Linkage::Internal } else { Linkage::External };
        let kind = SymbolKind::Variable(variable);
        context.symbols.push(Symbol { name: name.into(), linkage, retained: false, span, kind })
    }
}

fn may_number_a_barrier(op: &Op) -> bool {
    let text = match &*op.name {
        "nvvm.barrier" | "nvvm.barrier.arrive" => return !op.group("id").is_empty(),
        "llvm.inline_asm" => op.attr("asm_string"),
        "llvm.call_intrinsic" => op.attr("intrin"),
        _ => None,
    };
    text.and_then(Attr::text).is_some_and(|text| text.contains("bar.") || text.contains("barrier.cta"))
}

fn describe_function(context: &mut Context, symbol: SymbolId, op: &Op) -> Result<()> {
    let is_amd = context.target().vendor == Vendor::Amd;
    let mut described = FunctionAttributes::default();
    if is_amd && op.attr("rocdl.uniform_work_group_size").and_then(Attr::int) != Some(0) {
        described.add_string("uniform-work-group-size", "true");
    }
    for (name, value) in op.properties.iter().chain(op.attributes.iter()) {
        let numbers =
            || value.ints().map_or(Vec::from_iter(value.int()), <[i64]>::to_vec).into_iter().map(|n| n as u64);
        match name {
            "always_inline" => described.add("alwaysinline"),
            "no_inline" => described.add("noinline"),
            "denormal_fp_math" | "denormal_fp_math_f32" | "instrument_function_entry" | "instrument_function_exit" => {
                described.add_string(&name.replace('_', "-"), value.text().unwrap_or_default());
            }
            "known_block_size" | "gpu.known_block_size" => {
                annotate(context, symbol, if is_amd { "reqntid" } else { "maxntid" }, &Vec::from_iter(numbers()))
            }
            "rocdl.reqd_work_group_size" if is_amd => annotate(context, symbol, "reqntid", &Vec::from_iter(numbers())),
            "rocdl.max_flat_work_group_size" if is_amd => {
                annotate(context, symbol, "maxntid", &Vec::from_iter(numbers()))
            }
            "rocdl.waves_per_eu" if is_amd => annotate(context, symbol, "minctasm", &Vec::from_iter(numbers())),
            "rocdl.flat_work_group_size" => {
                described.add_string("amdgpu-flat-work-group-size", value.text().unwrap_or_default());
            }
            "passthrough" => {
                for item in value.array().unwrap_or_default() {
                    match (item.text(), item.array()) {
                        (Some(name), _) => described.add(name),
                        (_, Some([key, value])) => {
                            described.add_string(key.text().unwrap_or(""), value.text().unwrap_or(""))
                        }
                        _ => {}
                    }
                }
            }
            _ if let Some(key) = name.strip_prefix("nvvm.") => {
                annotate(context, symbol, key, &Vec::from_iter(numbers()))
            }
            _ => {}
        }
    }
    FunctionAttributes::apply(&[&described], context, symbol)
}
