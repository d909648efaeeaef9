//! How blocks and instructions are spelt.

use std::fmt::{self, Display, Formatter, from_fn};

use warpsmith_ir::{Access, Op, Ordering, Scope, Space, Vendor};

use super::spelling::{Quoted, Speller, list};
use crate::form::{Body, Callee, Instruction, Kind, Operand, Signature};
use crate::names;

impl Speller<'_> {
    pub(super) fn body(self, f: &mut Formatter, body: &Body) -> fmt::Result {
        writeln!(f, " {{")?;
        for (label, instructions) in &body.blocks {
            writeln!(f, "{label}:")?;
            for instruction in instructions {
                f.write_str("  ")?;
                instruction.result.iter().try_for_each(|result| write!(f, "{result} = "))?;
                self.instruction(f, instruction)?;
                if let Some((kind, node)) = &instruction.attachment {
                    write!(f, ", !{} {}", kind.name(), self.node(node))?;
                }
                writeln!(f)?;
            }
        }
        writeln!(f, "}}")
    }

    fn instruction(self, f: &mut Formatter, instruction: &Instruction) -> fmt::Result {
        let vendor = self.0.target.vendor;
        let flags = from_fn(|f| {
            instruction.flags.iter().filter_map(names::flag_name).try_for_each(|name| write!(f, " {name}"))
        });
        let path = |path: &[u64]| path.iter().map(|index| format!(", {index}")).collect::<String>();
        let atomic = |access: &Access| if access.ordering == Ordering::NotAtomic { "" } else { " atomic" };
        match &instruction.kind {
            Kind::Binary(op, [left, right]) => {
                match *op {
                    Op::Icmp(cond) => write!(f, "icmp {}", names::int_cond_name(cond).unwrap_or_default())?,
                    Op::Fcmp(cond) => write!(f, "fcmp{flags} {}", names::float_cond_name(cond))?,
                    op => write!(f, "{}{flags}", names::binary_op_name(op).unwrap_or_default())?,
                }
                write!(f, " {}, {}", self.typed(left), self.untyped(right))
            }
            Kind::Fneg(value) => write!(f, "fneg{flags} {}", self.typed(value)),
            Kind::Cast(op, value, to) => {
                write!(f, "{}{flags} {} to {to}", names::cast_op_name(*op).unwrap_or_default(), self.typed(value))
            }
            Kind::FloatExtend(value, to) => write!(f, "fpext{flags} {} to {to}", self.typed(value)),
            Kind::Freeze(value) => write!(f, "freeze {}", self.typed(value)),
            Kind::Select(operands) => write!(f, "select{flags} {}", self.all_typed(operands)),
            Kind::Offset(operands) => write!(f, "getelementptr{flags} i8, {}", self.all_typed(operands)),
            Kind::ExtractLane(operands) => write!(f, "extractelement {}", self.all_typed(operands)),
            Kind::InsertLane(operands) => write!(f, "insertelement {}", self.all_typed(operands)),
            Kind::ExtractMember(whole, indices) => write!(f, "extractvalue {}{}", self.typed(whole), path(indices)),
            Kind::InsertMember(both, indices) => write!(f, "insertvalue {}{}", self.all_typed(both), path(indices)),
            Kind::Alloca { bytes, align, space } => {
                write!(f, "alloca i8, {}, align {}, addrspace({})", self.typed(bytes), align.bytes(), space.0)
            }
            Kind::Load(ty, pointer, access) => {
                write!(
                    f,
                    "load{}{flags} {}, {}{}",
                    atomic(access),
                    self.0.display(*ty),
                    self.typed(pointer),
                    end(vendor, access)
                )
            }
            Kind::Store { value, pointer, access } => {
                write!(
                    f,
                    "store{}{flags} {}, {}{}",
                    atomic(access),
                    self.typed(value),
                    self.typed(pointer),
                    end(vendor, access)
                )
            }
            Kind::Atomic(op, operands, access) => {
                let op = names::atomic_op_name(*op).unwrap_or_default();
                write!(f, "atomicrmw{flags} {op} {}{}", self.all_typed(operands), end(vendor, access))
            }
            Kind::CompareExchange { operands, access, on_failure } => {
                write!(
                    f,
                    "cmpxchg{flags} {}{}",
                    self.all_typed(operands),
                    atomicity(vendor, access.ordering, access.scope)
                )?;
                write!(f, "{}, align {}", atomicity(vendor, *on_failure, Scope::System), access.align.bytes())
            }
            Kind::Fence(ordering, scope) => write!(f, "fence{}", atomicity(vendor, *ordering, *scope)),
            Kind::Phi(ty, cases) => {
                let cases = list(cases, |(value, from)| format!("[ {}, %{from} ]", self.untyped(value)));
                write!(f, "phi {} {cases}", self.0.display(*ty))
            }
            Kind::Call { callee, signature, args } => {
                write!(f, "call{flags}")?;
                self.call(f, callee, signature, args)
            }
            Kind::Return(None) => f.write_str("ret void"),
            Kind::Return(Some(value)) => write!(f, "ret {}", self.typed(value)),
            Kind::Jump(to) => write!(f, "br label %{to}"),
            Kind::Branch(condition, [then, otherwise]) => {
                write!(f, "br {}, label %{then}, label %{otherwise}", self.typed(condition))
            }
            Kind::Switch { value, default, cases } => {
                writeln!(f, "switch {}, label %{default} [", self.typed(value))?;
                cases.iter().try_for_each(|(case, to)| writeln!(f, "    {}, label %{to}", self.typed(case)))?;
                f.write_str("  ]")
            }
            Kind::Unreachable => f.write_str("unreachable"),
        }
    }

    fn call(self, f: &mut Formatter, callee: &Callee, signature: &Signature, args: &[Operand]) -> fmt::Result {
        write!(f, "{}", self.attributes(&signature.result.attributes))?;
        if let Callee::Pointer(space, _) = callee
            && *space != Space::GENERIC
        {
            write!(f, " addrspace({})", space.0)?;
        }
        write!(f, " {}", self.ty(&signature.result.ty))?;
        if let Some(fixed) = signature.fixed {
            let fixed = signature.params[..fixed].iter().map(|param| format!("{}, ", self.ty(&param.ty)));
            write!(f, " ({}...)", fixed.collect::<String>())?;
        }
        match callee {
            Callee::Pointer(_, pointer) => write!(f, " {}", self.untyped(pointer))?,
            Callee::Asm { template, constraints, has_side_effects } => {
                let side_effect = if *has_side_effects { " sideeffect" } else { "" };
                write!(f, " asm{side_effect} {}, {}", Quoted(template.as_bytes()), Quoted(constraints.as_bytes()))?;
            }
        }
        let args: Vec<_> = signature.params.iter().zip(args).collect();
        let args = list(&args, |(param, arg)| format!("{} {}", self.slot(param), self.untyped(arg)));
        write!(f, "({args}){}", self.attributes(&signature.attributes))
    }
}

/// What follows the operands of an access.
fn end(vendor: Vendor, access: &Access) -> impl Display {
    from_fn(move |f| write!(f, "{}, align {}", atomicity(vendor, access.ordering, access.scope), access.align.bytes()))
}

fn atomicity(vendor: Vendor, ordering: Ordering, scope: Scope) -> impl Display {
    from_fn(move |f| match (names::ordering_name(ordering), names::scope_name(vendor, scope)) {
        (None, _) => Ok(()),
        (Some(ordering), None | Some("")) => write!(f, " {ordering}"),
        (Some(ordering), Some(scope)) => write!(f, " syncscope(\"{scope}\") {ordering}"),
    })
}
