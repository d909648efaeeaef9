//! Instructions.

use warpsmith_ir::{Flags, Op};

use super::attributes::Groups;
use super::constants::cast_code;
use super::function::Field::{self, Absolute, Back, Block, Number, Signed};
use super::function::{Instruction, Operand};
use super::stream::{Record, letters, signed};
use super::{SCOPE_NAMES, Writer};
use crate::bitcode::codes::{self, alloca, attribute, call, constant, inst, ty};
use crate::names;

impl<'a> Writer<'a> {
    pub(super) fn instruction(&mut self) -> Instruction<'a> {
        let (opcode, is_atomic, mut flags) = (self.take(), self.eat("atomic"), Flags::empty());
        while let Some(flag) = names::flag(self.peek()) {
            flags |= flag;
            self.take();
        }
        match opcode {
            "ret" | "br" | "switch" | "unreachable" => self.exit(opcode),
            "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => self.access(opcode, is_atomic, flags),
            "call" => (inst::CALL, self.call(flags)),
            "alloca" => (inst::ALLOCA, self.alloca()),
            "phi" => (inst::PHI, self.phi()),
            "getelementptr" => {
                let (source, [base, offset]) = (self.ty(), self.values());
                (inst::ELEMENT, vec![flag_field(codes::flag_bits(Op::PtrAdd), flags), Number(source), base, offset])
            }
            "freeze" => (inst::FREEZE, self.values::<1>().into()),
            "extractelement" => (inst::EXTRACT_LANE, self.values::<2>().into()),
            "insertelement" => (inst::INSERT_LANE, self.values::<3>().into()),
            "extractvalue" => (inst::EXTRACT_MEMBER, self.member::<1>()),
            "insertvalue" => (inst::INSERT_MEMBER, self.member::<2>()),
            _ => {
                let (op, (code, mut fields)) = self.computation(opcode);
                fields.extend((!flags.is_empty()).then(|| flag_field(codes::flag_bits(op), flags)));
                (code, fields)
            }
        }
    }

    /// Operands that each have a type.
    fn values<const N: usize>(&mut self) -> [Field<'a>; N] {
        std::array::from_fn(|_| {
            self.eat(",");
            Back(self.typed_operand().1)
        })
    }

    /// The instructions that may end in flags.
    fn computation(&mut self, opcode: &str) -> (Op, Instruction<'a>) {
        if let (Some(op), Some(code)) = (names::cast_op(opcode), cast_code(opcode)) {
            let ([value], to) = (self.values(), self.after("to", Self::ty));
            return (op, (inst::CAST, vec![value, Number(to), Number(code)]));
        }
        let op = match opcode {
            "fneg" => return (Op::Fneg, (inst::UNARY, vec![self.values::<1>()[0], Number(0)])),
            "select" => {
                let [condition, then, otherwise] = self.values();
                return (Op::Select, (inst::SELECT, vec![then, otherwise, condition]));
            }
            "icmp" => names::int_cond(self.take()).map(Op::Icmp),
            "fcmp" => names::float_cond(self.take()).map(Op::Fcmp),
            _ => names::binary_op(opcode),
        };
        let op = self.known(op);
        let (code, operation) = match op {
            Op::Icmp(_) | Op::Fcmp(_) => (inst::COMPARE, codes::code_of(op, codes::comparison)),
            _ => (inst::BINARY, codes::code_of(op, |code| codes::binary_op(code, opcode.starts_with('f')))),
        };
        let (ty, first) = self.before(",", Self::typed_operand);
        (op, (code, vec![Back(first), Back(self.operand(ty)), Number(self.known(operation))]))
    }

    fn member<const N: usize>(&mut self) -> Vec<Field<'a>> {
        let operands = self.values::<N>();
        operands.into_iter().chain(std::iter::from_fn(|| self.eat(",").then(|| Number(self.number())))).collect()
    }

    fn phi(&mut self) -> Vec<Field<'a>> {
        let ty = self.ty();
        let mut fields = vec![Number(ty)];
        while self.eat("[") {
            let (value, from) = (self.before(",", |writer| writer.operand(ty)), self.before("]", Self::take));
            fields.extend([Signed(value), Block(from)]);
            self.eat(",");
        }
        fields
    }

    fn alloca(&mut self) -> Vec<Field<'a>> {
        let ty = self.ty();
        let (count_ty, count) = if self.eat(",") {
            self.typed_operand()
        } else {
            let ty = self.types.number(Record::new(ty::INTEGER, [32]));
            (ty, Operand::Constant(self.add_constant(ty, Record::new(constant::INTEGER, [signed(1)]))))
        };
        let (align, space) = (self.alignment(), if self.eat_option("addrspace") { self.number() } else { 0 });
        let bits = align & 31 | alloca::EXPLICIT_TYPE | align >> 5 << 8;
        vec![Number(ty), Number(count_ty), Absolute(count), Number(bits), Number(space)]
    }

    fn ordering(&mut self) -> Field<'a> {
        let ordering = names::ordering(self.take());
        // Of the two codes for a relaxed access, the first is `unordered`.
        Number(self.known(ordering.and_then(|ordering| codes::code_of(ordering, codes::ordering))).max(2))
    }

    /// The ordering and the scope.
    fn atomicity(&mut self) -> [Field<'a>; 2] {
        let name = if self.eat("syncscope") { self.enclosed(Self::string) } else { Default::default() };
        let scope = self.known(SCOPE_NAMES.iter().position(|known| known.as_bytes() == &*name));
        [self.ordering(), Number(scope as u64)]
    }

    fn access(&mut self, opcode: &str, is_atomic: bool, flags: Flags) -> Instruction<'a> {
        let volatile = Number(flags.contains(Flags::VOLATILE).into());
        let (code, operands) = match opcode {
            "fence" => return (inst::FENCE, self.atomicity().into()),
            "atomicrmw" => {
                let update = names::atomic_op(self.take()).and_then(|update| codes::code_of(update, codes::atomic_op));
                let ([pointer, value], [ordering, scope]) = (self.values(), self.atomicity());
                let (update, align) = (Number(self.known(update)), Number(self.alignment()));
                return (inst::ATOMIC, vec![pointer, value, update, volatile, ordering, scope, align]);
            }
            "cmpxchg" => {
                let ([pointer, expected, new], [ordering, scope]) = (self.values(), self.atomicity());
                let (on_failure, is_weak, align) = (self.ordering(), Number(0), Number(self.alignment()));
                let fields = vec![pointer, expected, new, volatile, ordering, scope, on_failure, is_weak, align];
                return (inst::COMPARE_EXCHANGE, fields);
            }
            "load" => {
                let (ty, [pointer]) = (self.ty(), self.values());
                (if is_atomic { inst::ATOMIC_LOAD } else { inst::LOAD }, [pointer, Number(ty)])
            }
            _ => {
                let [value, pointer] = self.values();
                (if is_atomic { inst::ATOMIC_STORE } else { inst::STORE }, [pointer, value])
            }
        };
        let atomicity = is_atomic.then(|| self.atomicity());
        let fields = operands.into_iter().chain([Number(self.alignment()), volatile]);
        (code, fields.chain(atomicity.into_iter().flatten()).collect())
    }

    fn call(&mut self, flags: Flags) -> Vec<Field<'a>> {
        let mut groups = Groups::default();
        self.attributes(0, &mut groups);
        let (space, result) = (self.address_space(), self.ty());
        let fixed = self.eat("(").then(|| self.list(")", |writer| (!writer.eat("...")).then(|| writer.ty())));
        let pointer = self.types.number(Record::new(ty::POINTER, [space]));
        let callee = if self.eat("asm") { Err(self.asm()) } else { Ok(self.operand(pointer)) };
        self.expect("(");
        let mut params = Vec::new();
        let args = self.list(")", |writer| {
            params.push(writer.ty());
            writer.attributes(params.len() as u64, &mut groups);
            Back(writer.operand(params[params.len() - 1]))
        });
        self.attributes(attribute::FUNCTION_SLOT, &mut groups);
        params.truncate(fixed.as_ref().map_or(params.len(), |fixed| fixed.iter().flatten().count()));
        let ty = self.function_type(result, &params, fixed.is_some());
        let callee = callee.unwrap_or_else(|asm| {
            Operand::Constant(self.add_constant(pointer, Record::new(constant::ASM, [ty].into_iter().chain(asm))))
        });
        let flags = (!flags.is_empty()).then(|| flag_field(codes::FAST_MATH_BITS, flags));
        let marks = call::EXPLICIT_TYPE | flags.map_or(0, |_| call::HAS_FLAGS);
        let fields = [Number(self.attribute_list(groups)), Number(marks)].into_iter().chain(flags);
        fields.chain([Number(ty), Back(callee)]).chain(args).collect()
    }

    /// The fields of inline assembly, after its type.
    fn asm(&mut self) -> Vec<u64> {
        let has_side_effects = self.eat("sideeffect").into();
        let (template, constraints) = (letters(self.string()), letters(self.after(",", Self::string)));
        [&[has_side_effects, template.len() as u64], &template[..], &[constraints.len() as u64], &constraints].concat()
    }

    fn label(&mut self) -> Field<'a> {
        self.eat(",");
        self.expect("label");
        Block(self.take())
    }

    fn exit(&mut self, opcode: &str) -> Instruction<'a> {
        match opcode {
            "unreachable" => (inst::UNREACHABLE, vec![]),
            "ret" if self.eat("void") => (inst::RETURN, vec![]),
            "ret" => (inst::RETURN, self.values::<1>().into()),
            "br" if self.peek() == "label" => (inst::BRANCH, vec![self.label()]),
            "br" => {
                let [condition] = self.values();
                (inst::BRANCH, vec![self.label(), self.label(), condition])
            }
            _ => {
                let (ty, value) = self.typed_operand();
                let mut fields = vec![Number(ty), Back(value), self.before("[", Self::label)];
                fields.extend(self.list("]", |writer| [Absolute(writer.typed_operand().1), writer.label()]).concat());
                (inst::SWITCH, fields)
            }
        }
    }
}

fn flag_field<'a>(meanings: &[Flags], flags: Flags) -> Field<'a> {
    Number((0..).zip(meanings).map(|(bit, &flag)| u64::from(flags.contains(flag)) << bit).sum())
}
