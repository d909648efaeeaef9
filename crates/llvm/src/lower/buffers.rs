//! AMD's pointers into buffers, `ptr addrspace(7)`. To us each is a struct of a descriptor and an offset.
//!
//! Readers build the usual operations on such structs, and [`lower_buffer_pointers`] then makes valid IR of those.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Access, AtomicOp, Build, Builder, Flags, Function, IntCond, Module, Op, Ordering, Space, Type, Types, Value, Values,
};

pub(super) const SPACE: Space = Space(7);

/// The bit of a buffer access's last argument that makes it bypass the caches, and keeps it from being dropped.
const VOLATILE: u64 = 1 << 31;
const MOST_WORDS: u32 = 4;

pub(super) fn pointer_type(types: &mut Types) -> Result<Type> {
    // This has no value, but gives the whole the size and the alignment that it has in LLVM.
    let padding = types.array(Type::I32.vector(8), 0)?;
    let ty = types.structure(&[Type::I128, Type::I32, padding], false)?;
    Ok(*types.buffer_pointer.insert(ty))
}

pub(super) fn is_pointer(builder: &Builder, ty: Type) -> bool {
    builder.context.types.buffer_pointer == Some(ty)
}

/// The descriptor and the offset.
pub(super) fn parts(builder: &mut Builder, pointer: Value) -> [Value; 2] {
    [(0, Type::I128), (1, Type::I32)].map(|(leaf, ty)| builder.make(Op::Extract(leaf), ty, &[pointer]))
}

pub(super) fn start_of(builder: &mut Builder, descriptor: Value, ty: Type) -> Value {
    let zero = builder.constant(Type::I32, 0);
    builder.make(Op::Build, ty, &[descriptor, zero])
}

pub fn lower_buffer_pointers(module: &mut Module) -> Result<()> {
    let Some(pointer) = module.context.types.buffer_pointer else { return Ok(()) };
    for function in module.bodies.values_mut().flatten() {
        for block in function.blocks.keys() {
            for value in std::mem::take(&mut function[block].insts) {
                if !takes_as_pointer(function, value, pointer) {
                    function[block].insts.push(value);
                    continue;
                }
                let loc = function[value].loc;
                let lowered = lower(&mut Builder { context: &mut module.context, function, block, loc }, value);
                if let Some(result) = lowered.map_err(|error| error.or_at(module.context.span(loc)))? {
                    function.replace(value, result);
                }
            }
        }
        function.resolve_aliases();
    }
    Ok(())
}

fn takes_as_pointer(function: &Function, value: Value, pointer: Type) -> bool {
    let is_pointer =
        |position: usize| function.args(value).get(position).is_some_and(|&arg| function.ty(arg) == pointer);
    match function.op(value) {
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::CompareExchange(_) | Op::PtrToInt => is_pointer(0),
        Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_) | Op::Icmp(_) => is_pointer(0) || is_pointer(1),
        Op::SpaceCast | Op::IntToPtr => function.ty(value) == pointer,
        _ => false,
    }
}

/// Gives the value that takes the instruction's place, if it has a result.
fn lower(builder: &mut Builder, value: Value) -> Result<Option<Value>> {
    let inst = builder.function[value];
    let args = builder.function.copy_args(value);
    let first = builder.ty(args[0]);
    // As an integer, the descriptor stands above the offset.
    let whole = Type::int(160);
    Ok(Some(match inst.op {
        Op::SpaceCast if first == Type::I128 => start_of(builder, args[0], inst.ty),
        Op::SpaceCast if builder.function.bits(args[0]) == Some(0) => builder.constant(inst.ty, 0),
        Op::IntToPtr if first.is_int() && first.is_scalar() => {
            let bits = builder.resize(Op::Zext, args[0], whole);
            let high = builder.binary_const(Op::Lshr, bits, 32);
            let parts = [builder.cast(Op::Trunc, high, Type::I128), builder.cast(Op::Trunc, bits, Type::I32)];
            builder.make(Op::Build, inst.ty, &parts)
        }
        Op::PtrToInt if inst.ty.is_int() && inst.ty.is_scalar() => {
            let [high, low] = parts(builder, args[0]).map(|part| builder.cast(Op::Zext, part, whole));
            let high = builder.binary_const(Op::Shl, high, 32);
            let bits = builder.binary(Op::Or, high, low);
            builder.resize(Op::Zext, bits, inst.ty)
        }
        Op::Icmp(cond @ (IntCond::Eq | IntCond::Ne)) if first == builder.ty(args[1]) => {
            let [a, b] = [args[0], args[1]].map(|pointer| parts(builder, pointer));
            let [descriptors, offsets] = [0, 1].map(|part| builder.icmp(cond, a[part], b[part]));
            builder.binary(if cond == IntCond::Eq { Op::And } else { Op::Or }, descriptors, offsets)
        }
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) | Op::CompareExchange(access) => {
            return fenced_access(builder, value, access, &args);
        }
        _ => return Err(Diagnostic::new("this operation is not supported on a `ptr addrspace(7)`")),
    }))
}

/// A buffer's instructions order nothing themselves.
fn fenced_access(builder: &mut Builder, value: Value, access: Access, args: &[Value]) -> Result<Option<Value>> {
    let inst = builder.function[value];
    let fence = |builder: &mut Builder, ordering| {
        if [ordering, Ordering::AcquireRelease, Ordering::Sequential].contains(&access.ordering) {
            builder.make(Op::Fence(ordering, access.scope), Type::VOID, &[]);
        }
    };
    let is_update = matches!(inst.op, Op::Atomic(..) | Op::CompareExchange(_));
    let is_volatile = inst.flags.contains(Flags::VOLATILE) || !is_update && access.ordering != Ordering::NotAtomic;
    let [descriptor, offset] = parts(builder, args[0]);
    let place = Place { descriptor, offset, policy: if is_volatile { VOLATILE } else { 0 } };
    fence(builder, Ordering::Release);
    let result = match inst.op {
        Op::Load(_) => Some(place.load(builder, inst.ty)?),
        Op::Atomic(update, _) => Some(place.update(builder, update_name(update)?, &[args[1]])?),
        Op::CompareExchange(_) => Some(place.update(builder, "cmpswap", &[args[2], args[1]])?),
        _ => place.store(builder, args[1]).map(|()| None)?,
    };
    fence(builder, Ordering::Acquire);
    Ok(result)
}

fn update_name(update: AtomicOp) -> Result<&'static str> {
    Ok(match update {
        AtomicOp::Exchange => "swap",
        AtomicOp::Add => "add",
        AtomicOp::Sub => "sub",
        AtomicOp::And => "and",
        AtomicOp::Or => "or",
        AtomicOp::Xor => "xor",
        AtomicOp::Smin => "smin",
        AtomicOp::Smax => "smax",
        AtomicOp::Umin => "umin",
        AtomicOp::Umax => "umax",
        AtomicOp::IncrementWrap => "inc",
        AtomicOp::DecrementWrap => "dec",
        AtomicOp::Fadd => "fadd",
        AtomicOp::MinNum => "fmin",
        AtomicOp::MaxNum => "fmax",
        _ => return Err(Diagnostic::new("a buffer has no such atomic operation")),
    })
}

#[derive(Clone, Copy)]
struct Place {
    descriptor: Value,
    offset: Value,
    policy: u64,
}

/// The bytes of a scalar or a vector, as integers that an instruction can move.
struct Units {
    unit: Type,
    count: u32,
}

impl Units {
    fn of(ty: Type) -> Units {
        let bytes = ty.total_bits().div_ceil(8);
        let size = 1 << bytes.trailing_zeros().min(2);
        Units { unit: Type::int(8 * size), count: bytes / size }
    }

    fn type_of(&self, count: u32) -> Type {
        if count == 1 { self.unit } else { self.unit.vector(count) }
    }

    /// The first unit and the number of units of each access.
    fn accesses(&self) -> impl Iterator<Item = (u32, u32)> {
        let most = if self.unit == Type::I32 { MOST_WORDS } else { 1 };
        (0..self.count).step_by(most as usize).map(move |first| (first, most.min(self.count - first)))
    }

    fn offset(&self, first: u32) -> u64 {
        (first * self.unit.bits() / 8).into()
    }
}

/// To a type with as many bits, or else by way of an integer that is cut or extended.
fn converted(builder: &mut Builder, value: Value, to: Type) -> Value {
    let from = builder.ty(value);
    if from.total_bits() == to.total_bits() {
        return builder.reinterpret(value, to);
    }
    let bits = builder.reinterpret(value, Type::int(from.total_bits()));
    let bits = builder.resize(Op::Zext, bits, Type::int(to.total_bits()));
    builder.reinterpret(bits, to)
}

fn lanes(builder: &mut Builder, value: Value) -> Values {
    let ty = builder.ty(value);
    (0..ty.lanes()).map(|lane| if ty.is_vector() { builder.lane(value, lane) } else { value }).collect()
}

fn joined(builder: &mut Builder, ty: Type, parts: &[Value]) -> Value {
    if ty.is_scalar() { parts[0] } else { builder.make(Op::Build, ty, parts) }
}

impl Place {
    fn after(self, builder: &mut Builder, bytes: u64) -> Place {
        Place {
            offset: if bytes == 0 { self.offset } else { builder.binary_const(Op::Add, self.offset, bytes as i64) },
            ..self
        }
    }

    /// `data` has the type that is accessed.
    fn call(self, builder: &mut Builder, verb: &str, values: &[Value], data: Type, result: Type) -> Result<Value> {
        let last =
            [self.descriptor, self.offset, builder.constant(Type::I32, 0), builder.constant(Type::I32, self.policy)];
        let name = format!("llvm.amdgcn.raw.ptr.buffer.{verb}{}", crate::names::overload(data));
        (builder.context.target().call_intrinsic)(&name, &[values, &last].concat(), result, builder)
    }

    fn update(self, builder: &mut Builder, name: &str, values: &[Value]) -> Result<Value> {
        let ty = builder.ty(values[0]);
        let data = if matches!(name, "swap" | "cmpswap") { Type::int(ty.total_bits().max(1)) } else { ty };
        let values: Values = values.iter().map(|&value| builder.reinterpret(value, data)).collect();
        let old = self.call(builder, &format!("atomic.{name}"), &values, data, data)?;
        Ok(builder.reinterpret(old, ty))
    }

    fn load(self, builder: &mut Builder, ty: Type) -> Result<Value> {
        if ty.is_aggregate() {
            let mut whole = builder.function.poison(ty);
            for index in leaves(builder, ty)? {
                let leaf = builder.context.types.leaf(ty, index.into());
                let part = self.after(builder, leaf.offset).load(builder, leaf.ty)?;
                whole = builder.make(Op::Insert(index), ty, &[whole, part]);
            }
            return Ok(whole);
        }
        let units = Units::of(checked(ty)?);
        let mut all = Values::new();
        for (first, count) in units.accesses() {
            let data = units.type_of(count);
            let loaded = self.after(builder, units.offset(first)).call(builder, "load", &[], data, data)?;
            all.extend(lanes(builder, loaded));
        }
        let bits = joined(builder, units.type_of(units.count), &all);
        Ok(converted(builder, bits, ty))
    }

    fn store(self, builder: &mut Builder, value: Value) -> Result<()> {
        let ty = builder.ty(value);
        if ty.is_aggregate() {
            return leaves(builder, ty)?.try_for_each(|index| {
                let leaf = builder.context.types.leaf(ty, index.into());
                let part = builder.make(Op::Extract(index), leaf.ty, &[value]);
                self.after(builder, leaf.offset).store(builder, part)
            });
        }
        let units = Units::of(checked(ty)?);
        let bits = converted(builder, value, units.type_of(units.count));
        let all = lanes(builder, bits);
        units.accesses().try_for_each(|(first, count)| {
            let data = units.type_of(count);
            let part = joined(builder, data, &all[first as usize..][..count as usize]);
            self.after(builder, units.offset(first)).call(builder, "store", &[part], data, Type::VOID).map(drop)
        })
    }
}

fn too_large() -> Diagnostic {
    Diagnostic::new("a value in a buffer may have at most 1024 members, and each from 1 to 16384 bits")
}

fn leaves(builder: &Builder, ty: Type) -> Result<std::ops::Range<u32>> {
    let count = builder.context.types.leaf_count(ty);
    if count > 1024 { Err(too_large()) } else { Ok(0..count as u32) }
}

fn checked(ty: Type) -> Result<Type> {
    if (1..=Type::MAX_INT_BITS).contains(&ty.total_bits()) { Ok(ty) } else { Err(too_large()) }
}
