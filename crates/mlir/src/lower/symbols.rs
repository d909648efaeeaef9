//! The functions and globals of a module.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::{
    self as ir, Align, Context, FunctionInfo, Initializer, Linkage, Module, Param, Signature, SignatureId, Space,
    Symbol, SymbolId, SymbolKind, Variable, VariableRole,
};
use warpsmith_llvm::lower::{Constant, ConstantKind, FunctionAttributes, ParamAttributes, annotate};
use warpsmith_llvm::names;

use super::constant::{constant, dense_bytes};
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
            Some("private" | "internal") => Linkage::Internal,
            Some("weak" | "common" | "weak_odr") => Linkage::Weak,
            Some("linkonce" | "linkonce_odr" | "available_externally") => Linkage::Duplicated,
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

    fn llvm_global(&self, context: &mut Context, op: &Op) -> Result<Variable> {
        let ty = self.side.ty(&mut context.types, op.require("global_type", Attr::ty)?)?;
        let space = self.side.numbered_space(op.attr("addr_space").and_then(Attr::int).unwrap_or(0))?;
        let size = context.types.size(ty);
        let has_value = op.has("value") || !op.body().is_empty();
        let is_declared = !has_value && matches!(op.word("linkage"), Some("external" | "extern_weak"));
        // Shared memory of no size is the part whose size the launch gives.
        let is_dynamic = space == Space::SHARED && size == 0;
        Ok(Variable {
            is_constant: op.has("constant"),
            externally_initialized: op.has("externally_initialized"),
            initializer: (!is_declared && !is_dynamic).then(Initializer::default),
            ..variable(space, size, alignment(op).unwrap_or(context.types.align(ty)))
        })
    }

    fn memref_global(&self, context: &mut Context, op: &Op) -> Result<Variable> {
        let types = &mut context.types;
        let Type::MemRef(memref) = op.require("type", Attr::ty)? else { return Err(op.fault("must be a memref")) };
        let element = self.side.ty(types, &memref.element)?;
        let size = super::memref::static_size(memref, types.size(element))?;
        let initializer = match op.attr("initial_value") {
            None => None,
            Some(Attr::Unit) => Some(Initializer::default()),
            Some(value) => {
                let bytes = dense_bytes(types, value, element, size / types.size(element).max(1))?;
                Some(Initializer { bytes, relocations: Vec::new() })
            }
        };
        let align = alignment(op).unwrap_or(types.align(element));
        Ok(Variable { is_constant: op.has("constant"), initializer, ..variable(self.side.space(memref)?, size, align) })
    }

    fn initialize(&self, context: &mut Context, symbol: SymbolId, op: &Op) -> Result<()> {
        let ty = self.side.ty(&mut context.types, op.require("global_type", Attr::ty)?)?;
        let mut known = FxHashMap::default();
        let mut value = op.attr("value").map(|value| constant(&context.types, value, ty)).transpose()?;
        for inner in op.body() {
            match inner.results[..] {
                [result] => drop(known.insert(result, self.evaluate(context, inner, &known)?)),
                _ => value = inner.operands.first().and_then(|operand| known.remove(operand)),
            }
        }
        let initializer = value.map(|value| value.initializer(&context.types)).transpose()?;
        if let (SymbolKind::Variable(variable), Some(_)) = (&mut context.symbols[symbol].kind, &initializer) {
            variable.initializer = initializer;
        }
        Ok(())
    }

    /// An op in the initialiser of a global.
    fn evaluate(&self, context: &mut Context, op: &Op, known: &FxHashMap<Value, Constant>) -> Result<Constant> {
        let ty = self.side.ty(&mut context.types, &self.values[op.results[0]])?;
        let operands = op.operands.iter().map(|operand| known.get(operand).cloned()).collect::<Option<Vec<_>>>();
        let mut operands = operands.filter(|_| op.spec.is_some()).ok_or_else(|| unsupported(op))?;
        let kind = match op.name.strip_prefix("llvm.").unwrap_or_default() {
            "mlir.constant" => return constant(&context.types, op.require("value", Some)?, ty),
            "mlir.zero" | "mlir.undef" | "mlir.poison" => ConstantKind::Bits(0),
            "mlir.addressof" => ConstantKind::Symbol(self.named(op, "global_name")?),
            "insertvalue" => {
                return with_member(context, &operands[0], op.require("position", Attr::ints)?, &operands[1]);
            }
            "getelementptr" if operands.len() == 1 => {
                let indices = op.require("rawConstantIndices", Attr::ints)?;
                operands.extend(indices.iter().map(|&index| Constant::bits(ir::Type::I64, index as u64)));
                ConstantKind::Element(
                    self.side.ty(&mut context.types, op.require("elem_type", Attr::ty)?)?,
                    operands.into(),
                )
            }
            name => ConstantKind::Apply(names::cast_op(name).ok_or_else(|| unsupported(op))?, operands.into()),
        };
        Ok(Constant { ty, kind })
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

/// Uninitialised data.
pub(super) fn variable(space: Space, size: u64, align: Align) -> Variable {
    let (role, initializer) = (VariableRole::Data, Some(Initializer::default()));
    Variable { space, size, align, is_constant: false, externally_initialized: false, role, initializer }
}

pub(super) fn alignment(op: &Op) -> Option<Align> {
    op.attr("alignment").and_then(Attr::int).filter(|&bytes| bytes > 0).map(|bytes| Align::of(bytes as u64))
}

fn with_member(context: &Context, whole: &Constant, path: &[i64], part: &Constant) -> Result<Constant> {
    let [index, path @ ..] = path else { return Ok(part.clone()) };
    let mut members: Vec<Constant> = match &whole.kind {
        ConstantKind::Members(members) => members.to_vec(),
        ConstantKind::Bits(0) if context.types.leaf_count(whole.ty) <= ir::Types::MAX_VALUE_LEAVES => {
            let members = (0..ir::Types::MAX_VALUE_LEAVES).map_while(|index| context.types.member(whole.ty, index));
            members.map(|member| Constant::bits(member.ty, 0)).collect()
        }
        _ => Vec::new(),
    };
    let member = members.get_mut(*index as usize);
    let member = member.ok_or_else(|| Diagnostic::new("this initialiser cannot be built member by member"))?;
    *member = with_member(context, member, path, part)?;
    Ok(Constant { ty: whole.ty, kind: ConstantKind::Members(Rc::from(members)) })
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
