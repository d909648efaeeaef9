//! The symbols of a module, and what its functions say of themselves.

use rustc_hash::FxHashMap;
use warpsmith_base::{Result, Span};
use warpsmith_ir::{
    self as ir, Align, Context, FunctionInfo, Linkage, Module, Param, Signature, SignatureId, Symbol, SymbolId,
    SymbolKind, Variable,
};
use warpsmith_llvm::lower::{FunctionAttributes, ParamAttributes, annotate};
use warpsmith_llvm::names;

use super::types::packed;
use super::{LaunchSite, Parts, Side, body, unsupported};
use crate::{Attr, FunctionType, Op, Type, Value, Values};

/// What the functions of one module share.
pub(super) struct Unit<'a> {
    pub side: Side,
    pub values: &'a Values,
    pub parts: FxHashMap<Value, Parts>,
    pub launches: Vec<LaunchSite>,
    symbols: FxHashMap<Box<str>, SymbolId>,
}

impl<'a> Unit<'a> {
    pub fn lower(module: &Op, values: &'a Values, side: Side) -> Result<(Module, Vec<LaunchSite>)> {
        let mut unit = Unit { side, values, parts: Default::default(), launches: vec![], symbols: Default::default() };
        let mut lowered = Module::default();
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
        ir::verify(&lowered)?;
        Ok((lowered, unit.launches))
    }

    fn declare(&mut self, context: &mut Context, op: &Op) -> Result<Option<SymbolId>> {
        let kind = match &*op.name {
            "func.func" | "gpu.func" | "llvm.func" => {
                SymbolKind::Function(FunctionInfo::new(self.signature(context, op.function_type()?, Some(op))?))
            }
            "llvm.mlir.global" => SymbolKind::Variable(self.llvm_global(context, op)?),
            "memref.global" => SymbolKind::Variable(self.memref_global(context, op)?),
            "gpu.module" | "gpu.binary" | "gpu.module_end" | "llvm.comdat" | "llvm.module_flags" => return Ok(None),
            _ => return Err(unsupported(op)),
        };
        let name = op.require("sym_name", Attr::text)?;
        let is_kernel = op.has("gpu.kernel") || op.has("nvvm.kernel") || op.word("CConv") == Some("ptx_kernelcc");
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

    /// `function` is the op that has the attributes of the parameters, if one does.
    pub fn signature(&self, context: &mut Context, ty: &FunctionType, function: Option<&Op>) -> Result<SignatureId> {
        let attributes = function.and_then(|op| op.attr("arg_attrs")).and_then(Attr::array).unwrap_or_default();
        let mut params = Vec::new();
        for (index, input) in ty.inputs.iter().enumerate() {
            let mut described = ParamAttributes::default();
            for (name, value) in attributes.get(index).and_then(Attr::dictionary).into_iter().flat_map(|all| all.iter())
            {
                match (name.trim_start_matches("llvm."), value) {
                    ("byval", Attr::Type(ty)) => described.by_value = Some(self.side.ty(&mut context.types, ty)?),
                    ("align", Attr::Int(bytes @ 1.., _)) => described.align = Some(Align::of(*bytes as u64)),
                    (name, _) => described.add(name),
                }
            }
            let parts = self.side.parts(&mut context.types, input)?;
            // Of a memref's two pointers, the second is the one that is used.
            let described_part = usize::from(matches!(input, Type::MemRef(_)));
            params.extend(parts.iter().enumerate().map(|(part, &ty)| match part == described_part {
                true => described.param(context, ty),
                false => Param::new(ty),
            }));
        }
        let results = self.side.all_parts(&mut context.types, &ty.results)?;
        let result = Param::new(packed(&mut context.types, &results)?);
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

fn describe_function(context: &mut Context, symbol: SymbolId, op: &Op) -> Result<()> {
    let mut described = FunctionAttributes::default();
    for (name, value) in op.properties.iter().chain(op.attributes.iter()) {
        let numbers =
            || value.ints().map_or(Vec::from_iter(value.int()), <[i64]>::to_vec).into_iter().map(|n| n as u64);
        match name {
            "always_inline" => described.add("alwaysinline"),
            "no_inline" => described.add("noinline"),
            "denormal_fp_math_f32" => described.add_string("denormal-fp-math-f32", value.text().unwrap_or_default()),
            "known_block_size" | "gpu.known_block_size" => {
                annotate(context, symbol, "maxntid", &Vec::from_iter(numbers()))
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
    described.apply(context, symbol)
}
