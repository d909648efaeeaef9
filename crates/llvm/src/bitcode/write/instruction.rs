//! Instructions.

use warpsmith_ir::{Access, Align, Flags, Op, Ordering, Scope, Type};

use super::function::Field::{self, Absolute, Back, Block, Number, Signed};
use super::function::{PendingBody, PendingInstruction, Reference};
use super::stream::{Record, letters};
use super::{SCOPES, Writer, stored_alignment};
use crate::bitcode::codes::{self, alloca, call, code_of, constant, inst};
use crate::form::{Body, Callee, Instruction, Kind, Operand, Signature, Value};

impl Writer<'_> {
    pub(super) fn body(&mut self, body: &Body) {
        let mut pending = PendingBody { values: body.params.iter().copied().zip(0..).collect(), ..Default::default() };
        for (label, instructions) in &body.blocks {
            pending.blocks.insert(*label, pending.blocks.len() as u64);
            for instruction in instructions {
                if let Some((kind, node)) = &instruction.attachment {
                    pending.attachments.push([pending.instructions.len() as u64, *kind as u64, self.node(node)]);
                }
                let earlier = pending.values.len() as u64;
                let (code, fields) = self.instruction(instruction);
                pending.instructions.push(PendingInstruction { earlier, code, fields });
                pending.values.extend(instruction.result.map(|result| (result, earlier)));
            }
        }
        self.bodies.push(pending);
    }

    fn reference(&mut self, operand: &Operand) -> Reference {
        match operand.value {
            Value::Local(local) => Reference::Local(local),
            _ => Reference::Constant(self.typed_constant(operand)[1]),
        }
    }

    /// The operands, and then plain numbers.
    fn fields<'a>(&mut self, operands: impl IntoIterator<Item = &'a Operand<'a>>, numbers: &[u64]) -> Vec<Field> {
        let operands = operands.into_iter().map(|operand| Back(self.reference(operand)));
        operands.chain(numbers.iter().copied().map(Number)).collect()
    }

    fn instruction(&mut self, instruction: &Instruction) -> (u64, Vec<Field>) {
        let flags = instruction.flags;
        let volatile = flags.contains(Flags::VOLATILE).into();
        // Where flags come last, they are left out if there are none.
        let with_flags = |op: Op, numbers: &[u64]| {
            [numbers, (!flags.is_empty()).then(|| flag_bits(codes::flag_bits(op), flags)).as_slice()].concat()
        };
        match &instruction.kind {
            &Kind::Binary(op @ (Op::Icmp(_) | Op::Fcmp(_)), ref operands) => {
                (inst::COMPARE, self.fields(operands, &with_flags(op, &[code_of(op, codes::comparison)])))
            }
            Kind::Binary(op, operands) => {
                let is_float = matches!(op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Fdiv | Op::Frem);
                let code = code_of(*op, |code| codes::binary_op(code, is_float));
                (inst::BINARY, self.fields(operands, &with_flags(*op, &[code])))
            }
            Kind::Fneg(value) => (inst::UNARY, self.fields([value], &with_flags(Op::Fneg, &[0]))),
            Kind::Cast(op, value, to) => {
                let numbers = with_flags(*op, &[self.ir_type(*to), code_of(*op, codes::cast_op)]);
                (inst::CAST, self.fields([value], &numbers))
            }
            Kind::FloatExtend(value, to) => {
                let numbers = with_flags(Op::FloatCast, &[self.ir_type(*to), codes::FLOAT_EXTEND]);
                (inst::CAST, self.fields([value], &numbers))
            }
            Kind::Freeze(value) => (inst::FREEZE, self.fields([value], &[])),
            Kind::Select([condition, then, otherwise]) => {
                (inst::SELECT, self.fields([then, otherwise, condition], &with_flags(Op::Select, &[])))
            }
            Kind::Offset(operands) => {
                let head = [flag_bits(codes::flag_bits(Op::PtrAdd), flags), self.ir_type(Type::I8)].map(Number);
                (inst::ELEMENT, [&head[..], &self.fields(operands, &[])].concat())
            }
            Kind::ExtractLane(operands) => (inst::EXTRACT_LANE, self.fields(operands, &[])),
            Kind::InsertLane(operands) => (inst::INSERT_LANE, self.fields(operands, &[])),
            Kind::ExtractMember(whole, path) => (inst::EXTRACT_MEMBER, self.fields([whole], path)),
            Kind::InsertMember(operands, path) => (inst::INSERT_MEMBER, self.fields(operands, path)),
            Kind::Alloca { bytes, align, space } => {
                let types = [self.ir_type(Type::I8), self.ty(&bytes.ty)].map(Number);
                let rest = [Absolute(self.reference(bytes)), Number(alloca_bits(*align)), Number(space.0.into())];
                (inst::ALLOCA, [&types[..], &rest].concat())
            }
            Kind::Load(ty, pointer, access) => {
                let code = if access.ordering == Ordering::NotAtomic { inst::LOAD } else { inst::ATOMIC_LOAD };
                let numbers = [vec![self.ir_type(*ty)], access_fields(*access, volatile)].concat();
                (code, self.fields([pointer], &numbers))
            }
            Kind::Store { value, pointer, access } => {
                let code = if access.ordering == Ordering::NotAtomic { inst::STORE } else { inst::ATOMIC_STORE };
                (code, self.fields([pointer, value], &access_fields(*access, volatile)))
            }
            &Kind::Atomic(op, ref operands, Access { align, ordering, scope, .. }) => {
                let [ordering, scope] = atomicity(ordering, scope);
                let numbers = [code_of(op, codes::atomic_op), volatile, ordering, scope, stored_alignment(align)];
                (inst::ATOMIC, self.fields(operands, &numbers))
            }
            Kind::CompareExchange { operands, access, on_failure } => {
                let [ordering, scope] = atomicity(access.ordering, access.scope);
                let is_weak = 0;
                let numbers =
                    [volatile, ordering, scope, ordering_code(*on_failure), is_weak, stored_alignment(access.align)];
                (inst::COMPARE_EXCHANGE, self.fields(operands, &numbers))
            }
            Kind::Fence(ordering, scope) => (inst::FENCE, atomicity(*ordering, *scope).map(Number).into()),
            Kind::Phi(ty, cases) => {
                let mut fields = vec![Number(self.ir_type(*ty))];
                fields.extend(cases.iter().flat_map(|(value, from)| [Signed(self.reference(value)), Block(*from)]));
                (inst::PHI, fields)
            }
            Kind::Call { callee, signature, args } => (inst::CALL, self.call(callee, signature, args, flags)),
            Kind::Return(value) => (inst::RETURN, self.fields(value, &[])),
            Kind::Jump(to) => (inst::BRANCH, vec![Block(*to)]),
            Kind::Branch(condition, [then, otherwise]) => {
                (inst::BRANCH, vec![Block(*then), Block(*otherwise), Back(self.reference(condition))])
            }
            Kind::Switch { value, default, cases } => {
                let mut fields = vec![Number(self.ty(&value.ty)), Back(self.reference(value)), Block(*default)];
                fields.extend(cases.iter().flat_map(|(case, to)| [Absolute(self.reference(case)), Block(*to)]));
                (inst::SWITCH, fields)
            }
            Kind::Unreachable => (inst::UNREACHABLE, Vec::new()),
        }
    }

    fn call(&mut self, callee: &Callee, signature: &Signature, args: &[Operand], flags: Flags) -> Vec<Field> {
        let ty = self.function_type(signature);
        let callee = match *callee {
            Callee::Pointer(_, ref pointer) => self.reference(pointer),
            Callee::Asm { template, constraints, has_side_effects } => {
                let texts = [template, constraints].map(|text| [vec![text.len() as u64], letters(text)].concat());
                let asm = Record::new(constant::ASM, [ty, has_side_effects.into()].into_iter().chain(texts.concat()));
                let pointer = self.ir_type(Type::PTR);
                Reference::Constant(self.add_constant(pointer, asm))
            }
        };
        let flags = (!flags.is_empty()).then(|| flag_bits(codes::FAST_MATH_BITS, flags));
        let marks = call::EXPLICIT_TYPE | flags.map_or(0, |_| call::HAS_FLAGS);
        let head = [self.attribute_list(signature), marks].into_iter().chain(flags).chain([ty]).map(Number);
        head.chain([Back(callee)]).chain(self.fields(args, &[])).collect()
    }
}

fn flag_bits(meanings: &[Flags], flags: Flags) -> u64 {
    (0..).zip(meanings).map(|(bit, &flag)| u64::from(flags.contains(flag)) << bit).sum()
}

fn alloca_bits(align: Align) -> u64 {
    let align = stored_alignment(align);
    align & 31 | alloca::EXPLICIT_TYPE | align >> 5 << 8
}

/// What a load and a store end in.
fn access_fields(access: Access, volatile: u64) -> Vec<u64> {
    let atomicity = (access.ordering != Ordering::NotAtomic).then(|| atomicity(access.ordering, access.scope));
    [stored_alignment(access.align), volatile].into_iter().chain(atomicity.into_iter().flatten()).collect()
}

fn atomicity(ordering: Ordering, scope: Scope) -> [u64; 2] {
    [ordering_code(ordering), SCOPES.iter().position(|&known| known == scope).map_or(1, |position| 2 + position as u64)]
}

/// Of the two codes for a relaxed access, the first is `unordered`.
fn ordering_code(ordering: Ordering) -> u64 {
    code_of(ordering, codes::ordering).max(2)
}
