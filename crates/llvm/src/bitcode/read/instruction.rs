//! Instructions, but for calls. Operands are made in the order of the text format, which is not always the record's.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Access, Build, Edge, Exit, Flags, Op, Ordering, Scope, Type, Value, Values};

use super::Reader;
use super::function::{Current, Operand};
use super::stream::{Fields, damaged};
use super::symbols::alignment;
use super::types::space;
use crate::bitcode::codes::{self, alloca, inst};
use crate::lower::{self, not_on_gpu};

impl Reader<'_> {
    #[inline]
    pub(super) fn instruction(&mut self, current: &mut Current, code: u64, mut fields: Fields) -> Result<Value> {
        match code {
            inst::LOAD | inst::ATOMIC_LOAD => self.load(current, fields),
            inst::STORE | inst::ATOMIC_STORE => self.store(current, fields),
            inst::ELEMENT => self.element_pointer(current, fields),
            inst::PHI => self.phi(current, fields),
            inst::ALLOCA => self.alloca(current, fields),
            inst::ATOMIC | inst::ATOMIC_OLD => self.atomic(current, code, fields),
            inst::COMPARE_EXCHANGE => self.compare_exchange(current, fields),
            inst::FENCE => {
                let (ordering, scope) = self.atomicity(&mut fields)?;
                Ok(self.build(current, |builder| builder.make(Op::Fence(ordering, scope), Type::VOID, &[])))
            }
            inst::CAST => {
                let value = self.typed_value(current, &mut fields)?;
                let to = self.types.value(fields.next()?)?;
                let op = known(codes::cast_op(fields.next()?))?;
                let flags = codes::flags(codes::flag_bits(op), fields.peek(0));
                Ok(self.build(current, |builder| lower::cast(builder, op, value, to, flags)))
            }
            inst::EXTRACT_MEMBER | inst::INSERT_MEMBER => {
                let whole = self.typed_value(current, &mut fields)?;
                let part = (code == inst::INSERT_MEMBER).then(|| self.typed_value(current, &mut fields)).transpose()?;
                self.build(current, |builder| lower::member(builder, whole, fields.0, part))
            }
            inst::SHUFFLE => {
                let first = self.typed_value(current, &mut fields)?;
                let second = self.next_value(current, &mut fields, current.ty(first))?;
                let mask = self.constant(current.operand(fields.next()?, None).id)?.shuffle_mask();
                self.build(current, |builder| lower::shuffle(builder, first, second, &mask))
            }
            inst::VARIADIC_ARG => {
                let list_ty = self.types.value(fields.next()?)?;
                let list = self.next_value(current, &mut fields, list_ty)?;
                let ty = self.types.value(fields.next()?)?;
                Ok(self.build(current, |builder| lower::variadic_arg(builder, list, ty)))
            }
            inst::SELECT => self.select(current, fields),
            inst::BINARY | inst::COMPARE | inst::UNARY | inst::FREEZE | inst::EXTRACT_LANE | inst::INSERT_LANE => {
                self.computation(current, code, fields)
            }
            inst::INVOKE | inst::RESUME | inst::LANDING_PAD..=inst::CATCH_SWITCH => {
                Err(not_on_gpu("exception handling").with_help("build with exceptions turned off"))
            }
            inst::INDIRECT_BRANCH | inst::CALL_BRANCH => Err(not_on_gpu("a computed jump")),
            _ => Err(Diagnostic::new(format!("unknown instruction, with the code {code}"))
                .with_help("the bitcode is damaged, or newer than LLVM 22; text from a newer LLVM may still be read")),
        }
    }

    /// The instructions that are a list of values, an operation and flags.
    fn computation(&mut self, current: &mut Current, code: u64, mut fields: Fields) -> Result<Value> {
        let first = self.typed_value(current, &mut fields)?;
        let ty = current.ty(first);
        let (op, ty, args): (_, _, &[Value]) = match code {
            inst::BINARY => {
                let second = self.next_value(current, &mut fields, ty)?;
                (known(codes::binary_op(fields.next()?, ty.is_float()))?, ty, &[first, second])
            }
            inst::COMPARE => {
                let second = self.next_value(current, &mut fields, ty)?;
                (known(codes::comparison(fields.next()?))?, ty.with_scalar(Type::I1), &[first, second])
            }
            inst::UNARY => (known((fields.next()? == 0).then_some(Op::Fneg))?, ty, &[first]),
            inst::FREEZE => (Op::Freeze, ty, &[first]),
            inst::EXTRACT_LANE => (Op::ExtractLane, ty.scalar(), &[first, self.typed_value(current, &mut fields)?]),
            _ => {
                let scalar = self.next_value(current, &mut fields, ty.scalar())?;
                (Op::InsertLane, ty, &[first, scalar, self.typed_value(current, &mut fields)?])
            }
        };
        let flags = codes::flags(codes::flag_bits(op), fields.peek(0));
        Ok(self.build(current, |builder| builder.emit(op, ty, args, flags)))
    }

    fn select(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let then = self.typed_operand(current, &mut fields)?;
        let otherwise = fields.next()?;
        let condition = self.typed_value(current, &mut fields)?;
        let then = self.value(current, then)?;
        let ty = current.ty(then);
        let args = [condition, then, self.value(current, current.operand(otherwise, Some(ty)))?];
        let flags = codes::flags(codes::FAST_MATH_BITS, fields.peek(0));
        Ok(self.build(current, |builder| builder.emit(Op::Select, ty, &args, flags)))
    }

    fn element_pointer(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let flags = codes::flags(codes::flag_bits(Op::PtrAdd), fields.next()?);
        let source = self.types.value(fields.next()?)?;
        let mut operands = Values::new();
        while !fields.is_empty() {
            operands.push(self.typed_value(current, &mut fields)?);
        }
        self.build(current, |builder| lower::element_pointer(builder, source, &operands, flags))
    }

    fn atomicity(&self, fields: &mut Fields) -> Result<(Ordering, Scope)> {
        let ordering = atomic_ordering(fields.next()?)?;
        let name = self.scope_names.get(fields.next()? as usize).ok_or_else(|| damaged("a scope is undefined"))?;
        Ok((ordering, lower::scope(self.context.target(), name)?))
    }

    fn access(&self, (ordering, scope): (Ordering, Scope), align: u64, ty: Type) -> Result<Access> {
        let implied = || lower::implied_align(&self.context.types, ty, ordering);
        Ok(Access::new(alignment(align)?.unwrap_or_else(implied), ordering, scope))
    }

    /// What ends a load or a store.
    fn plain_access(&self, mut fields: Fields, ty: Type) -> Result<(Access, Flags)> {
        let [align, is_volatile] = fields.array()?;
        let atomicity =
            if fields.is_empty() { (Ordering::NotAtomic, Scope::System) } else { self.atomicity(&mut fields)? };
        Ok((self.access(atomicity, align, ty)?, volatile(is_volatile)))
    }

    fn load(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let pointer = self.typed_value(current, &mut fields)?;
        let ty = self.types.value(fields.next()?)?;
        let (access, flags) = self.plain_access(fields, ty)?;
        Ok(self.build(current, |builder| builder.emit(Op::Load(access), ty, &[pointer], flags)))
    }

    fn store(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let pointer = self.typed_operand(current, &mut fields)?;
        let value = self.typed_value(current, &mut fields)?;
        let pointer = self.value(current, pointer)?;
        let (access, flags) = self.plain_access(fields, current.ty(value))?;
        Ok(self.build(current, |builder| lower::store(builder, pointer, value, access, flags)))
    }

    fn atomic(&mut self, current: &mut Current, code: u64, mut fields: Fields) -> Result<Value> {
        let pointer = self.typed_value(current, &mut fields)?;
        if code == inst::ATOMIC_OLD && current.operand(fields.peek(0), None).id >= current.next_id() {
            // This old record has no type of its own, and we keep none with a pointer.
            let why =
                "in bitcode before LLVM 13, an `atomicrmw` of a value that is defined further on is not supported";
            return Err(Diagnostic::new(why).with_help("give the module as text"));
        }
        let value = self.typed_value(current, &mut fields)?;
        let update = known(codes::atomic_op(fields.next()?))?;
        let flags = volatile(fields.next()?);
        let ty = current.ty(value);
        let atomicity = self.atomicity(&mut fields)?;
        let op = Op::Atomic(update, self.access(atomicity, fields.peek(0), ty)?);
        Ok(self.build(current, |builder| builder.emit(op, ty, &[pointer, value], flags)))
    }

    fn compare_exchange(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let pointer = self.typed_value(current, &mut fields)?;
        let expected = self.typed_value(current, &mut fields)?;
        let ty = current.ty(expected);
        let operands = [pointer, expected, self.next_value(current, &mut fields, ty)?];
        let flags = volatile(fields.next()?);
        let atomicity = self.atomicity(&mut fields)?;
        let on_failure = atomic_ordering(fields.next()?)?;
        let access = self.access(atomicity, fields.peek(1), ty)?;
        self.build(current, |builder| lower::compare_exchange(builder, operands, access, on_failure, flags))
    }

    fn alloca(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let [ty, count_ty, count, bits] = fields.array()?;
        let ty =
            self.types.value(self.types.pointee(ty).filter(|_| bits & alloca::EXPLICIT_TYPE == 0).unwrap_or(ty))?;
        // The alignment has five bits, and three more above the flags.
        let align = alignment(bits & 31 | (bits >> 8 & 7) << 5)?;
        let space = if fields.is_empty() { self.stack_space } else { space(fields.peek(0))? };
        let count = Operand { id: count, ty: Some(self.types.value(count_ty)?) };
        let count = (self.integer(count.id) != Some(1)).then(|| self.value(current, count)).transpose()?;
        self.build(current, |builder| lower::alloca(builder, ty, count, align, space))
    }

    fn phi(&mut self, current: &mut Current, mut fields: Fields) -> Result<Value> {
        let ty = self.types.value(fields.next()?)?;
        let phi = current.body.phi(ty, current.loc)?;
        for case in fields.0.chunks_exact(2) {
            let value = self.value_in(current, current.operand(codes::signed(case[0]), Some(ty)), true)?;
            let from = current.block(case[1])?;
            current.body.phi_incoming(from, value);
        }
        Ok(phi)
    }

    pub(super) fn exit(&mut self, current: &mut Current, code: u64, mut fields: Fields) -> Result<Exit> {
        let loc = current.loc;
        let edge = |current: &mut Current, number| current.block(number).map(|to| Edge::new(to, &[]));
        Ok(match (code, fields.0) {
            (inst::UNREACHABLE, _) => Exit::unreachable(loc),
            (inst::RETURN, []) => Exit::ret(None, loc),
            (inst::RETURN, _) => Exit::ret(Some(self.typed_value(current, &mut fields)?), loc),
            (inst::BRANCH, &[to]) => Exit::jump(edge(current, to)?, loc),
            (inst::BRANCH, _) => {
                let [then, otherwise] = fields.array()?;
                let condition = self.next_value(current, &mut fields, Type::I1)?;
                Exit::branch(condition, edge(current, then)?, edge(current, otherwise)?, loc)
            }
            _ => {
                let ty = self.types.value(fields.next()?)?;
                let value = self.next_value(current, &mut fields, ty)?;
                let default = current.block(fields.next()?)?;
                let cases = fields.0.chunks_exact(2).map(|case| {
                    Ok((self.value(current, Operand { id: case[0], ty: Some(ty) })?, current.block(case[1])?))
                });
                let cases = cases.collect::<Result<Vec<_>>>()?;
                self.build(current, |builder| lower::switch(builder, value, default, &cases))?
            }
        })
    }
}

fn known<T>(operation: Option<T>) -> Result<T> {
    operation.ok_or_else(|| damaged("an instruction has an unknown operation"))
}

fn atomic_ordering(field: u64) -> Result<Ordering> {
    known(codes::ordering(field).filter(|&ordering| ordering != Ordering::NotAtomic))
}

fn volatile(field: u64) -> Flags {
    if field == 0 { Flags::empty() } else { Flags::VOLATILE }
}
