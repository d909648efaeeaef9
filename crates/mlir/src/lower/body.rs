//! The body of a function: what all dialects need to lower their ops.

use rustc_hash::FxHashSet;
use smallvec::smallvec;
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_ir::{
    self as ir, Align, Block, Build, Builder, Context, Flags, Function, Initializer, Loc, Location, MemoryKind, Param,
    Primitive, Signature, Space, SymbolId, Target, Variable, Vendor,
};
use warpsmith_llvm::names;

use super::convergence::reached_by_all;
use super::globals::variable;
use super::symbols::Unit;
use super::types::{PartTypes, packed};
use super::{Parts, Side, unsupported};
use crate::tree::ATTRIBUTIONS;
use crate::{Attr, Op, Type, Value};

pub(super) struct Body<'a, 'u> {
    pub unit: &'a mut Unit<'u>,
    pub symbol: SymbolId,
    pub builder: Builder<'a>,
    /// The results of the reductions that all threads of a block reach together.
    pub converged: FxHashSet<Value>,
}

pub(super) fn lower(unit: &mut Unit, context: &mut Context, symbol: SymbolId, op: &Op) -> Result<Function> {
    let signature = context.function(symbol).map(|info| &context.signatures[info.signature]);
    let mut function =
        Function::new(signature.into_iter().flat_map(|signature| &signature.params).map(|param| param.ty));
    let mut args = Parts::from_slice(function.params());
    let loc = context.locations.push(Location { span: op.span, line: 0 });
    unit.parts.clear();
    let is_kernel = context.function(symbol).is_some_and(|info| info.is_kernel);
    let converged = if is_kernel { reached_by_all(op) } else { FxHashSet::default() };
    let builder = Builder { context, function: &mut function, block: Block::ENTRY, loc };
    let mut body = Body { unit, symbol, builder, converged };
    let attributions = &op.regions[0].args()[op.function_type()?.inputs.len()..];
    let shared = op.attr("workgroup_attributions").and_then(Attr::int).unwrap_or(0);
    for (index, &memref) in (0..).zip(attributions) {
        let (kind, position) = if index < shared { (0, index) } else { (1, index - shared) };
        let described = op.attr(ATTRIBUTIONS[kind].1).and_then(|all| all.array()?.get(position as usize)?.dictionary());
        let stated = described.and_then(|all| all.get("llvm.align")?.int()).filter(|&bytes| bytes > 0);
        args.extend(body.attribution(memref, index < shared, Align::of(stated.unwrap_or(1) as u64))?);
    }
    body.blocks(&op.regions[0], &args, None)?;
    Ok(function)
}

impl<'u> Body<'_, 'u> {
    /// Lowers an op that is no terminator.
    pub fn op(&mut self, op: &Op) -> Result<()> {
        let outer = self.enter(op);
        let (dialect, name) = op.name.split_once('.').unwrap_or_default();
        let results = match dialect {
            "llvm" => self.llvm(op, name),
            "rocdl" if self.is_amd() => self.rocdl(op, name),
            "rocdl" if self.unit.side == Side::Device => {
                Err(op.fault("is for AMD's GPUs").with_help("name one, as in `--arch gfx942`"))
            }
            "nvvm" | "nvgpu" if self.is_amd() => Err(op.fault("is for NVIDIA's GPUs")),
            "nvvm" if self.unit.side == Side::Device => self.nvvm(op, name),
            _ if op.spec.is_none() => Err(unsupported(op)),
            "nvgpu" => self.nvgpu(op, name),
            "affine" => self.affine(op, name),
            "arith" | "index" => self.arith(op, name),
            "math" => self.math(op, name),
            "memref" => self.memref(op, name),
            "vector" => self.vector(op, name),
            "gpu" if self.unit.side == Side::Device => self.gpu(op, name),
            "gpu" => self.gpu_on_host(op, name),
            _ => self.control(op),
        };
        let outcome = results.and_then(|results| self.bind(&op.results, &results));
        self.builder.loc = outer;
        outcome.map_err(|fault| fault.or_at(op.span))
    }

    /// Makes the op the place of what is built next, and gives the place before.
    pub fn enter(&mut self, op: &Op) -> Loc {
        std::mem::replace(
            &mut self.builder.loc,
            self.builder.context.locations.push(Location { span: op.span, line: 0 }),
        )
    }

    pub fn span(&self) -> Span {
        self.builder.context.span(self.builder.loc)
    }

    /// Shares out parts among values.
    pub fn bind(&mut self, values: &[Value], parts: &[ir::Value]) -> Result<()> {
        let mut rest = parts;
        for &value in values {
            let wanted = self.part_types(&[value])?;
            let own =
                rest.split_off(..wanted.len()).filter(|own| own.iter().map(|&part| self.builder.ty(part)).eq(wanted));
            let own = own.ok_or_else(|| Diagnostic::new(format!("this does not give a {}", self.type_of(value))))?;
            self.unit.parts.insert(value, Parts::from_slice(own));
        }
        Ok(())
    }

    pub fn type_of(&self, value: Value) -> &'u Type {
        &self.unit.values[value]
    }

    pub fn lowered(&mut self, ty: &Type) -> Result<ir::Type> {
        self.unit.side.ty(&mut self.builder.context.types, ty)
    }

    pub fn part_types(&mut self, values: &[Value]) -> Result<PartTypes> {
        self.unit.side.all_parts(&mut self.builder.context.types, values.iter().map(|&value| &self.unit.values[value]))
    }

    /// The type of the first result, which has one part, or void.
    pub fn result_type(&mut self, op: &Op) -> Result<ir::Type> {
        op.results.first().map_or(Ok(ir::Type::VOID), |&result| self.lowered(self.type_of(result)))
    }

    pub fn parts(&self, values: &[Value]) -> Parts {
        values.iter().filter_map(|value| self.unit.parts.get(value)).flatten().copied().collect()
    }

    /// The operands of a group, each of which has one part.
    pub fn list(&self, op: &Op, group: &str) -> Result<Parts> {
        self.singles(op.group(group))
    }

    pub fn singles(&self, values: &[Value]) -> Result<Parts> {
        let single = |&value: &Value| match self.parts(&[value])[..] {
            [only] => Ok(only),
            _ => Err(super::types::unsupported(self.type_of(value))),
        };
        if values.len() >= ir::Inst::MAX_OPERANDS {
            return Err(Diagnostic::new(format!("an op is over the limit of {} operands", ir::Inst::MAX_OPERANDS)));
        }
        values.iter().map(single).collect()
    }

    pub fn one(&self, op: &Op, group: &str) -> Result<ir::Value> {
        self.list(op, group)?.first().copied().ok_or_else(|| op.fault("lacks an operand"))
    }

    pub fn index(&mut self, value: i64) -> ir::Value {
        self.builder.int(ir::Type::I64, value)
    }

    pub fn int32(&mut self, value: i64) -> ir::Value {
        self.builder.int(ir::Type::I32, value)
    }

    /// Calls a function of a library or of the runtime.
    pub fn call_external(&mut self, name: &str, args: &[ir::Value], result: ir::Type) -> ir::Value {
        let params = args.iter().map(|&arg| Param::new(self.builder.ty(arg))).collect();
        let signature =
            self.builder.context.signature(&Signature { params, result: Param::new(result), variadic: false });
        let span = self.span();
        let symbol = self.unit.external(self.builder.context, name, signature, span);
        let callee = self.builder.function.symbol(symbol, ir::Type::PTR);
        self.builder.make(ir::Op::Call(signature), result, &[&[callee], args].concat())
    }

    pub fn target(&self) -> &'static Target {
        self.builder.context.target()
    }

    pub fn primitive(&mut self, primitive: Primitive, args: &[ir::Value], result: ir::Type) -> Result<ir::Value> {
        match self.is_amd() {
            true => self.amd_primitive(primitive, args, result),
            false => self.target().build(primitive, args, result, &mut self.builder),
        }
    }

    pub fn is_amd(&self) -> bool {
        self.target().vendor == Vendor::Amd
    }

    /// Uninitialised shared memory.
    pub fn shared_variable(&self, size: u64, align: Align) -> Variable {
        variable(self.target().space(MemoryKind::Shared), size, align)
    }

    pub fn address_of(&mut self, symbol: SymbolId) -> ir::Value {
        let space = self.builder.context.variable(symbol).map_or(Space::GENERIC, |variable| variable.space);
        self.builder.function.symbol(symbol, self.builder.context.types.pointer(space))
    }

    /// The address of a new variable.
    pub fn allocate_static(&mut self, stem: &str, variable: Variable) -> ir::Value {
        let span = self.span();
        let symbol = self.unit.add_variable(self.builder.context, stem, variable, span);
        self.address_of(symbol)
    }

    /// A generic pointer to these bytes and a NUL.
    pub fn c_string(&mut self, text: &[u8]) -> ir::Value {
        let initializer = Some(Initializer { bytes: text.to_vec(), relocations: Vec::new() });
        let blank = variable(Space::GENERIC, text.len() as u64 + 1, Align::BYTE);
        self.allocate_static("text", Variable { is_constant: true, initializer, ..blank })
    }

    /// Stack memory that is set aside once, however often the op runs.
    pub fn frame_slot(&mut self, size: u64, align: Align) -> ir::Value {
        let size = self.index(size as i64);
        let ty = if self.is_amd() { self.builder.context.types.pointer_to(MemoryKind::Stack) } else { ir::Type::PTR };
        let slot = self.builder.function.create(ir::Op::Alloca(align), ty, &[size], Flags::empty(), self.builder.loc);
        self.builder.function[Block::ENTRY].insts.push(slot);
        self.builder.cast(ir::Op::SpaceCast, slot, ir::Type::PTR)
    }

    /// Stores values as a C struct, and gives its address and its type.
    pub fn spill(&mut self, values: &[ir::Value]) -> Result<(ir::Value, ir::Type)> {
        let fields: PartTypes = values.iter().map(|&value| self.builder.ty(value)).collect();
        let ty = self.builder.context.types.structure(&fields, false)?;
        let size = self.builder.context.types.size(ty);
        let align = self.builder.context.types.align(ty).max(Align::of(8));
        let slot = self.frame_slot(size.max(1), align);
        for (index, &value) in (0..).zip(values) {
            let offset = self.builder.context.types.member(ty, index).map_or(0, |field| field.offset);
            let address = self.builder.offset(slot, offset as i64);
            self.builder.store(address, value, align.at(offset), Flags::empty());
        }
        Ok((slot, ty))
    }

    /// Several parts as the one value that a function returns.
    pub fn pack(&mut self, parts: &[ir::Value]) -> Result<Option<ir::Value>> {
        if parts.len() <= 1 {
            return Ok(parts.first().copied());
        }
        let fields: PartTypes = parts.iter().map(|&part| self.builder.ty(part)).collect();
        let ty = packed(&mut self.builder.context.types, &fields)?;
        Ok(Some(self.builder.make(ir::Op::Build, ty, parts)))
    }

    pub fn unpack(&mut self, whole: ir::Value, count: usize) -> Result<Parts> {
        match count {
            1 => Ok(smallvec![whole]),
            _ => (0..count as u64)
                .map(|index| warpsmith_llvm::lower::member(&mut self.builder, whole, &[index], None))
                .collect(),
        }
    }

    /// Some lanes that follow each other, as a vector.
    pub fn lanes_of(&mut self, vector: ir::Value, lanes: std::ops::Range<u32>) -> ir::Value {
        let lanes: Parts = lanes.map(|lane| self.builder.lane(vector, lane)).collect();
        self.builder.make(ir::Op::Build, self.builder.ty(vector).scalar().vector(lanes.len() as u32), &lanes)
    }

    /// Applies `each` to scalars, or lane by lane to vectors.
    pub fn per_lane(
        &mut self,
        args: &[ir::Value],
        mut each: impl FnMut(&mut Self, &[ir::Value]) -> Result<ir::Value>,
    ) -> Result<ir::Value> {
        let shape = self.builder.ty(args[0]);
        if !shape.is_vector() {
            return each(self, args);
        }
        let mut lanes = Parts::new();
        for lane in 0..shape.lanes() {
            let scalars: Parts = args.iter().map(|&arg| self.builder.lane(arg, lane)).collect();
            lanes.push(each(self, &scalars)?);
        }
        Ok(self.builder.make(ir::Op::Build, shape.with_scalar(self.builder.ty(lanes[0])), &lanes))
    }
}

/// The promises and permissions of an op of any dialect.
pub(super) fn flags(op: &Op) -> Flags {
    let mut flags = Flags::empty();
    for (name, value) in op.properties.iter().chain(op.attributes.iter()) {
        match (name, value) {
            ("fastmath" | "fastmathFlags" | "overflowFlags", Attr::Opaque(text)) => {
                flags.extend(text.split(['<', ',', '>']).filter_map(|word| names::flag(word.trim())));
            }
            ("overflowFlags", Attr::Int(bits, _)) => {
                flags.set(Flags::NO_SIGNED_WRAP, bits & 1 != 0);
                flags.set(Flags::NO_UNSIGNED_WRAP, bits & 2 != 0);
            }
            ("noWrapFlags", Attr::Int(bits, _)) => flags.set(Flags::IN_BOUNDS, bits & 1 != 0),
            ("isExact", _) => flags |= Flags::EXACT,
            ("isDisjoint", _) => flags |= Flags::DISJOINT,
            ("nonNeg", _) => flags |= Flags::NON_NEGATIVE,
            ("volatile_", _) => flags |= Flags::VOLATILE,
            ("invariant", _) => flags |= Flags::INVARIANT,
            _ => {}
        }
    }
    flags
}
