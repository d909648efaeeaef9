//! The LLVM instructions that are not one of our operations as they stand.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Access, Align, Block, Build, Builder, Edge, Exit, ExitKind, Flags, Inst, IntCond, Leaf, MemoryKind, Op, Ordering,
    Shape, Signature, Space, Type, Types, Value, Values, Vendor, signed,
};

use super::buffers;

/// Pointer casts may change the width too, and between typed pointers a bitcast does nothing.
pub fn cast(builder: &mut Builder, op: Op, value: Value, to: Type, flags: Flags) -> Value {
    let from = builder.ty(value);
    match op {
        Op::Bitcast if from == to => value,
        Op::Bitcast if let Some(cast) = super::quad::bitcast(builder, value, to) => cast,
        Op::Bitcast if from.is_pointer() != to.is_pointer() && from.total_bits() == to.total_bits() => {
            builder.reinterpret(value, to)
        }
        Op::PtrToInt if from.is_pointer() && to.is_int() => {
            let address = builder.make(op, from.as_int(), &[value]);
            builder.resize(Op::Zext, address, to)
        }
        Op::IntToPtr if from.is_int() && to.is_pointer() => {
            let address = builder.resize(Op::Zext, value, to.as_int());
            builder.make(op, to, &[address])
        }
        // A buffer descriptor is an integer already.
        Op::PtrToInt if from.scalar() == Type::I128 && to.is_int() => builder.resize(Op::Zext, value, to),
        Op::IntToPtr if from.is_int() && to.scalar() == Type::I128 => builder.resize(Op::Zext, value, to),
        _ => builder.emit(op, to, &[value], flags),
    }
}

/// What one index of a `getelementptr` adds to the address.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Stride(u64),
    Field(u64),
}

impl Step {
    pub(super) fn offset(self, index: u64) -> u64 {
        match self {
            Step::Stride(stride) => stride.wrapping_mul(index),
            Step::Field(offset) => offset,
        }
    }
}

/// Takes one index into `outer`, or the first index if there is no `outer` yet. Gives the type that it leads to.
pub(super) fn step(types: &Types, source: Type, outer: Option<Type>, index: Option<u64>) -> Result<(Type, Step)> {
    let element = match outer.map(|outer| (outer, types.aggregate(outer).map(|aggregate| &aggregate.shape))) {
        None => source,
        Some((_, Some(Shape::Array { element, .. }))) => *element,
        Some((outer, None)) if outer.is_vector() => outer.scalar(),
        Some((outer, _)) => {
            let field = index.and_then(|index| types.member(outer, index));
            let field = field.ok_or_else(|| no_such_member(types, outer))?;
            return Ok((field.ty, Step::Field(field.offset)));
        }
    };
    Ok((element, Step::Stride(types.size(element))))
}

fn no_such_member(types: &Types, outer: Type) -> Diagnostic {
    Diagnostic::new(format!("an index does not name a member of {}", types.display(outer)))
}

/// `getelementptr`: the operands are the base and the indices.
pub fn element_pointer(builder: &mut Builder, source: Type, operands: &[Value], flags: Flags) -> Result<Value> {
    let faulty = || Diagnostic::new("getelementptr takes a pointer and integer indices");
    let (&base, indices) = operands.split_first().ok_or_else(faulty)?;
    let ty = builder.ty(base);
    if !ty.is_pointer() && !buffers::is_pointer(builder, ty) || indices.iter().any(|&index| !builder.ty(index).is_int())
    {
        return Err(faulty());
    }
    if ty.is_pointer() {
        return indexed(builder, source, base, indices, flags);
    }
    let [descriptor, offset] = buffers::parts(builder, base);
    let offset = indexed(builder, source, offset, indices, Flags::empty())?;
    Ok(builder.make(Op::Build, ty, &[descriptor, offset]))
}

/// `base` is a pointer, or the offset in a buffer.
fn indexed(builder: &mut Builder, source: Type, base: Value, indices: &[Value], flags: Flags) -> Result<Value> {
    let add = if builder.ty(base).is_pointer() { Op::PtrAdd } else { Op::Add };
    let shape = [base]
        .iter()
        .chain(indices)
        .map(|&operand| builder.ty(operand))
        .find(|ty| ty.is_vector())
        .unwrap_or(Type::VOID);
    let mut pointer = broadcast(builder, base, shape);
    let offset_ty = builder.ty(pointer).as_int();
    let in_bounds = flags & Flags::IN_BOUNDS;
    let scaling = if in_bounds.is_empty() { Flags::empty() } else { Flags::NO_SIGNED_WRAP };
    let advance = |builder: &mut Builder, pointer: Value, bytes: Value| match builder.function.bits(bytes) {
        Some(0) => pointer,
        _ => builder.emit(add, builder.ty(pointer), &[pointer, bytes], in_bounds),
    };

    let mut outer = None;
    let mut pending = 0u64;
    for &index in indices {
        let known = builder.function.bits(index).map(|bits| signed(bits, builder.ty(index).bits().min(64)) as u64);
        let (inner, step) = step(&builder.context.types, source, outer, known)?;
        outer = Some(inner);
        match (known, step) {
            (None, Step::Stride(stride)) => {
                if pending != 0 {
                    let constant = builder.constant(offset_ty, std::mem::take(&mut pending));
                    pointer = advance(builder, pointer, constant);
                }
                let index = broadcast(builder, index, shape);
                let mut bytes = builder.resize(Op::Sext, index, offset_ty);
                if stride != 1 {
                    let stride = builder.constant(offset_ty, stride);
                    bytes = builder.emit(Op::Mul, offset_ty, &[bytes, stride], scaling);
                }
                pointer = advance(builder, pointer, bytes);
            }
            _ => pending = pending.wrapping_add(step.offset(known.unwrap_or(0))),
        }
    }
    if pending == 0 {
        return Ok(pointer);
    }
    let constant = builder.constant(offset_ty, pending);
    Ok(advance(builder, pointer, constant))
}

/// A scalar in every lane, if `shape` is a vector.
pub(super) fn broadcast(builder: &mut Builder, value: Value, shape: Type) -> Value {
    let ty = builder.ty(value);
    if !ty.is_scalar() || !shape.is_vector() {
        return value;
    }
    builder.make(Op::Build, shape.with_scalar(ty), &vec![value; shape.lanes() as usize])
}

/// `extractvalue`, or `insertvalue` if there is something to insert.
pub fn member(builder: &mut Builder, whole: Value, path: &[u64], inserted: Option<Value>) -> Result<Value> {
    let types = &builder.context.types;
    let mut place = Leaf { ty: builder.ty(whole), offset: 0, index: 0 };
    for &index in path {
        let member = types.member(place.ty, index).ok_or_else(|| no_such_member(types, place.ty))?;
        place = Leaf { index: place.index + member.index, ..member };
    }
    let leaf = place.index as u32;
    Ok(match (inserted, types.leaf_count(place.ty)) {
        (Some(_), 0) => whole,
        (None, 0) => builder.function.undef(place.ty),
        (Some(part), _) => builder.make(Op::Insert(leaf), builder.ty(whole), &[whole, part]),
        (None, _) => builder.make(Op::Extract(leaf), place.ty, &[whole]),
    })
}

/// `shufflevector`. The mask has `None` for a poison lane.
pub fn shuffle(builder: &mut Builder, first: Value, second: Value, mask: &[Option<u64>]) -> Result<Value> {
    let ty = builder.ty(first);
    let count = u64::from(ty.lanes());
    if !ty.is_vector() || builder.ty(second) != ty || mask.iter().flatten().any(|&lane| lane >= 2 * count) {
        return Err(Diagnostic::new("shufflevector takes two vectors of one type, and a mask of their lanes"));
    }
    let lanes = mask.iter().map(|&lane| match lane {
        None => builder.function.poison(ty.scalar()),
        Some(lane) => builder.lane(if lane < count { first } else { second }, (lane % count) as u32),
    });
    let lanes: Values = lanes.collect();
    Ok(builder.make(Op::Build, ty.vector(lanes.len() as u32), &lanes))
}

pub fn check_argument_count(args: &[Value]) -> Result<()> {
    if args.len() >= Inst::MAX_OPERANDS {
        return Err(Diagnostic::new(format!("a call must have fewer than {} arguments", Inst::MAX_OPERANDS)));
    }
    Ok(())
}

/// The signature is the one that the call states, which need not be the callee's own.
pub fn call(builder: &mut Builder, callee: Value, args: &[Value], signature: &Signature) -> Value {
    let op = Op::Call(builder.context.signature(signature));
    let operands: Values = [callee].iter().chain(args).copied().collect();
    builder.make(op, signature.result.ty, &operands)
}

pub fn alloca(
    builder: &mut Builder,
    ty: Type,
    count: Option<Value>,
    align: Option<Align>,
    space: Space,
) -> Result<Value> {
    let types = &builder.context.types;
    let size = types.size(ty);
    let align = align.unwrap_or(types.preferred_align(ty));
    let pointer = types.pointer(space);
    let own = if types.target.vendor == Vendor::Amd { types.pointer_to(MemoryKind::Stack) } else { pointer };
    let bytes = match count.map(|count| (count, builder.function.bits(count))) {
        Some((count, _)) if !builder.ty(count).is_int() => {
            return Err(Diagnostic::new("alloca's count must be an integer"));
        }
        None => builder.constant(Type::I64, size),
        Some((_, Some(count))) => builder.constant(Type::I64, size.saturating_mul(count).min(Types::MAX_SIZE)),
        Some((count, None)) => {
            let count = builder.resize(Op::Zext, count, Type::I64);
            builder.binary_const(Op::Mul, count, size as i64)
        }
    };
    let slot = builder.make(Op::Alloca(align), own, &[bytes]);
    Ok(builder.cast(Op::SpaceCast, slot, pointer))
}

/// That of an access that states none.
#[inline]
pub fn implied_align(types: &Types, ty: Type, ordering: Ordering) -> Align {
    if ordering == Ordering::NotAtomic { types.align(ty) } else { types.preferred_align(ty) }
}

const MAX_LEAVES_TO_CLEAR_BY_STORES: u64 = 64;

/// Front ends clear whole arrays with one store; as a value, such an array would be far too large.
pub fn store(builder: &mut Builder, pointer: Value, value: Value, access: Access, flags: Flags) -> Value {
    let types = &builder.context.types;
    let ty = builder.ty(value);
    let is_blank = builder.function.bits(value).is_some() || builder.function.is_undefined(value);
    if is_blank && types.leaf_count(ty) > MAX_LEAVES_TO_CLEAR_BY_STORES && access.ordering == Ordering::NotAtomic {
        let size = types.size(ty);
        let args = [pointer, builder.constant(Type::I8, 0), builder.constant(Type::I64, size)];
        return builder.emit(Op::MemSet(access.align), Type::VOID, &args, flags);
    }
    builder.emit(Op::Store(access), Type::VOID, &[pointer, value], flags)
}

/// `cmpxchg`: the operands are the pointer, the expected value and the new one.
pub fn compare_exchange(
    builder: &mut Builder,
    operands: [Value; 3],
    mut access: Access,
    on_failure: Ordering,
    flags: Flags,
) -> Result<Value> {
    access.ordering = match (access.ordering, on_failure) {
        (_, Ordering::Sequential) | (Ordering::Relaxed, _) => on_failure,
        (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
        (on_success, _) => on_success,
    };
    let ty = builder.ty(operands[1]);
    let old = builder.emit(Op::CompareExchange(access), ty, &operands, flags);
    let succeeded = builder.icmp(IntCond::Eq, old, operands[1]);
    pair(builder, old, succeeded)
}

/// The struct of two values.
pub(super) fn pair(builder: &mut Builder, first: Value, second: Value) -> Result<Value> {
    let fields = [builder.ty(first), builder.ty(second)];
    let ty = builder.context.types.structure(&fields, false)?;
    Ok(builder.make(Op::Build, ty, &[first, second]))
}

/// `va_arg`. A list is a pointer into a buffer that holds the arguments one after another.
pub fn variadic_arg(builder: &mut Builder, list: Value, ty: Type) -> Value {
    let size = builder.context.types.size(ty);
    let align = builder.context.types.variadic_align(ty);
    let next = builder.load(Type::PTR, list, Align::of(8), Flags::empty());
    let address = builder.make(Op::PtrToInt, Type::I64, &[next]);
    let negated = builder.negate(address);
    let padding = builder.binary_const(Op::And, negated, align.bytes() as i64 - 1);
    let slot = builder.binary(Op::PtrAdd, next, padding);
    let after = builder.offset(slot, size as i64);
    builder.store(list, after, Align::of(8), Flags::empty());
    builder.load(ty, slot, align, Flags::empty())
}

/// Our switch takes at most 64 bits, so a wider one switches on the number of the case that matches.
pub fn switch(builder: &mut Builder, value: Value, default: Block, cases: &[(Value, Block)]) -> Result<Exit> {
    let ty = builder.ty(value);
    let faulty = || Diagnostic::new("a switch takes an integer, and constant cases of the same type");
    if !ty.is_int() || ty.is_vector() || cases.iter().any(|&(case, _)| builder.ty(case) != ty) {
        return Err(faulty());
    }
    let (value, numbers) = if ty.bits() <= 64 {
        (value, cases.iter().map(|&(case, _)| builder.function.bits(case)).collect::<Option<_>>().ok_or_else(faulty)?)
    } else {
        let mut chosen = builder.constant(Type::I32, 0);
        for (number, &(case, _)) in (1..).zip(cases) {
            let matches = builder.icmp(IntCond::Eq, value, case);
            let number = builder.constant(Type::I32, number);
            chosen = builder.select(matches, number, chosen);
        }
        (chosen, (1..=cases.len() as u64).collect())
    };
    let targets = std::iter::once(default).chain(cases.iter().map(|&(_, target)| target));
    let edges = targets.map(|target| Edge::new(target, &[])).collect();
    Ok(Exit { kind: ExitKind::Switch(numbers), value: Some(value), edges, loc: builder.loc })
}
