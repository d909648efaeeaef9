//! Global variables, and their initial values.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_intrinsics::{NVPTX, space};
use warpsmith_ir::{
    self as ir, Align, Context, Initializer, MemoryKind, Space, SymbolId, SymbolKind, Types, Variable, VariableRole,
};
use warpsmith_llvm::lower::{Constant, ConstantKind};
use warpsmith_llvm::names;

use super::constant::{constant, dense_bytes};
use super::symbols::Unit;
use super::types::static_size;
use super::{Side, unsupported};
use crate::{Attr, Op, Type, Value};

/// How deep the constant that an initialiser builds may nest.
const MAX_DEPTH: usize = 256;

/// A value inside an initialiser.
#[derive(Clone)]
struct Known {
    constant: Constant,
    depth: usize,
}

/// The values of an initialiser that are still needed. The last user of one gets it for itself, and so can insert a
/// member without copying the others.
#[derive(Default)]
struct LiveValues {
    known: FxHashMap<Value, Known>,
    uses_left: FxHashMap<Value, usize>,
}

impl LiveValues {
    fn of(ops: &[Op]) -> LiveValues {
        let mut live = LiveValues::default();
        ops.iter().flat_map(|op| &op.operands).for_each(|&operand| *live.uses_left.entry(operand).or_default() += 1);
        live
    }

    fn take(&mut self, value: Value) -> Option<Known> {
        let left = self.uses_left.get_mut(&value)?;
        *left -= 1;
        if *left == 0 { self.known.remove(&value) } else { self.known.get(&value).cloned() }
    }
}

impl Unit<'_> {
    pub fn llvm_global(&self, context: &mut Context, op: &Op) -> Result<Variable> {
        let ty = self.side.ty(&mut context.types, op.require("global_type", Attr::ty)?)?;
        let space = self.side.numbered_space(op.attr("addr_space").and_then(Attr::int).unwrap_or(0))?;
        let size = context.types.size(ty);
        let has_value = op.has("value") || !op.body().is_empty();
        let is_declared = !has_value && matches!(op.word("linkage"), Some("external" | "extern_weak"));
        // Shared memory of no size is the part whose size the launch gives.
        let is_dynamic = context.target().kind(space) == MemoryKind::Shared && size == 0;
        Ok(Variable {
            is_constant: op.has("constant"),
            externally_initialized: op.has("externally_initialized"),
            initializer: (!is_declared && !is_dynamic).then(Initializer::default),
            ..variable(space, size, alignment(op).unwrap_or(context.types.align(ty)))
        })
    }

    pub fn memref_global(&self, context: &mut Context, op: &Op) -> Result<Variable> {
        let types = &mut context.types;
        let Type::MemRef(memref) = op.require("type", Attr::ty)? else { return Err(op.fault("must be a memref")) };
        let element = self.side.ty(types, &memref.element)?;
        let size = static_size(memref, types.size(element))?;
        let is_shared = Side::Device.space(&NVPTX, memref).is_ok_and(|found| found == space::SHARED);
        let initializer = match op.attr("initial_value") {
            // No other module can define shared memory. That of no size is the part whose size the launch gives.
            None if is_shared && (size > 0 || self.side == Side::Host) => Some(Initializer::default()),
            None => None,
            Some(Attr::Unit) => Some(Initializer::default()),
            Some(value) => {
                let bytes = dense_bytes(types, value, element, size / types.size(element).max(1))?;
                Some(Initializer { bytes, relocations: Vec::new() })
            }
        };
        let align = alignment(op).unwrap_or(types.align(element));
        Ok(Variable {
            is_constant: op.has("constant"),
            initializer,
            ..variable(self.side.space(types.target, memref)?, size, align)
        })
    }

    /// Gives an `llvm.mlir.global` its value, once every symbol that it may name is declared.
    pub fn initialize(&self, context: &mut Context, symbol: SymbolId, op: &Op) -> Result<()> {
        let ty = self.side.ty(&mut context.types, op.require("global_type", Attr::ty)?)?;
        let mut value = op.attr("value").map(|value| constant(&context.types, value, ty)).transpose()?;
        let mut live = LiveValues::of(op.body());
        for inner in op.body() {
            let operands: Option<Vec<_>> = inner.operands.iter().map(|&operand| live.take(operand)).collect();
            let operands = operands.filter(|_| inner.spec.is_some()).ok_or_else(|| unsupported(inner))?;
            match inner.results[..] {
                [result] => _ = live.known.insert(result, self.evaluate(context, inner, operands)?),
                _ if inner.is("llvm.return") => value = operands.into_iter().next().map(|known| known.constant),
                _ => return Err(unsupported(inner)),
            }
        }
        if let (SymbolKind::Variable(variable), Some(value)) = (&mut context.symbols[symbol].kind, value) {
            variable.initializer = Some(value.initializer(&context.types)?);
        }
        Ok(())
    }

    fn evaluate(&self, context: &mut Context, op: &Op, operands: Vec<Known>) -> Result<Known> {
        let depth = match (op.attr("position").and_then(Attr::ints), &operands[..]) {
            (Some(path), [whole, part]) => whole.depth.max(path.len() + part.depth),
            _ => operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0),
        };
        if depth > MAX_DEPTH {
            return Err(op.fault(format!("builds a constant that nests deeper than the limit of {MAX_DEPTH}")));
        }
        let operands = operands.into_iter().map(|operand| operand.constant).collect();
        Ok(Known { constant: self.apply(context, op, operands)?, depth })
    }

    fn apply(&self, context: &mut Context, op: &Op, mut operands: Vec<Constant>) -> Result<Constant> {
        let ty = self.side.ty(&mut context.types, &self.values[op.results[0]])?;
        let kind = match op.name.strip_prefix("llvm.").unwrap_or_default() {
            "mlir.constant" => return constant(&context.types, op.require("value", Some)?, ty),
            "mlir.zero" | "mlir.undef" | "mlir.poison" => ConstantKind::Bits(0),
            "mlir.addressof" => ConstantKind::Symbol(self.named(op, "global_name")?),
            "insertvalue" => {
                let (part, mut whole) = (operands.remove(1), operands.remove(0));
                *member_at(&context.types, &mut whole, op.require("position", Attr::ints)?)? = part;
                return Ok(whole);
            }
            "getelementptr" if operands.len() == 1 => {
                let source = self.side.ty(&mut context.types, op.require("elem_type", Attr::ty)?)?;
                let indices = op.require("rawConstantIndices", Attr::ints)?;
                operands.extend(indices.iter().map(|&index| Constant::bits(ir::Type::I64, index as u64)));
                ConstantKind::Element(source, operands.into())
            }
            name => ConstantKind::Apply(names::cast_op(name).ok_or_else(|| unsupported(op))?, operands.into()),
        };
        Ok(Constant { ty, kind })
    }
}

/// The member that `path` leads to. Zeros on the way are spelt out.
fn member_at<'a>(types: &Types, whole: &'a mut Constant, path: &[i64]) -> Result<&'a mut Constant> {
    path.iter().try_fold(whole, |outer, &index| {
        if matches!(outer.kind, ConstantKind::Bits(0)) && types.leaf_count(outer.ty) <= Types::MAX_VALUE_LEAVES {
            let members = (0..Types::MAX_VALUE_LEAVES).map_while(|index| types.member(outer.ty, index));
            outer.kind = ConstantKind::Members(members.map(|member| Constant::bits(member.ty, 0)).collect());
        }
        let member = match &mut outer.kind {
            ConstantKind::Members(members) => Rc::make_mut(members).get_mut(index as usize),
            _ => None,
        };
        member.ok_or_else(|| Diagnostic::new("this initialiser cannot be built member by member"))
    })
}

/// Uninitialised data.
pub(super) fn variable(space: Space, size: u64, align: Align) -> Variable {
    let role = VariableRole::Data;
    let initializer = Some(Initializer::default());
    Variable { space, size, align, is_constant: false, externally_initialized: false, role, initializer }
}

pub(super) fn alignment(op: &Op) -> Option<Align> {
    op.attr("alignment").and_then(Attr::int).filter(|&bytes| bytes > 0).map(|bytes| Align::of(bytes as u64))
}
