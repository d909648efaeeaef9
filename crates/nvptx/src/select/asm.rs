//! Inline assembly and intrinsics. Both are text with `$N` where operands go.

use smallvec::SmallVec;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_intrinsics::{self as intrinsics, Constraint, Piece, next_piece};
use warpsmith_ir::{AsmId, IntrinsicId, MemoryKind, Op, Type, Value, signed};

use super::Selector;
use super::address::{Address, Base};
use crate::features::Since;
use crate::parts::{Class, Operand, Operands};
use crate::text::Text;

/// What a placeholder stands for.
#[derive(Clone)]
enum Filling<'a> {
    Registers(Operands),
    Number(i64),
    Address(Address<'a>),
    /// In brackets, as an `m` constraint has it.
    Memory(Address<'a>),
}

impl<'a> Selector<'a> {
    pub(super) fn intrinsic(&mut self, value: Value, id: IntrinsicId) {
        let function = self.function;
        let types = &self.context.types;
        let features = self.emitter.features;
        let args = function.args(value);
        let constant = |arg: Value| function.bits(arg).filter(|_| function.ty(arg).is_int());
        let operands: SmallVec<[_; 8]> =
            args.iter().map(|&arg| intrinsics::Operand { ty: function.ty(arg), constant: constant(arg) }).collect();
        let leaves: SmallVec<[Type; 8]> = types.leaves(function.ty(value)).map(|leaf| leaf.ty).collect();
        let selection =
            intrinsics::select(&self.context.intrinsics[id].name, &operands, &leaves, features.arch, features.version);
        let Some(selection) = self.or_fault(selection.map(Some)) else { return };
        self.version = self.version.max(selection.version);

        let mut results = self.results(value).into_iter();
        let results: SmallVec<[Operands; 2]> =
            leaves.iter().map(|&leaf| results.by_ref().take(self.layout(leaf).len()).collect()).collect();
        let wide_result = self.is_short_pointer(function.ty(value)).then(|| self.fresh(Class::B64));
        let filled = self.fill(&selection.template, |this, number, modifier| match results.get(number) {
            Some(result) => {
                Some(Filling::Registers(wide_result.map_or(result.clone(), |wide| Operands::from_slice(&[wide]))))
            }
            None => args.get(number - results.len()).map(|&arg| this.intrinsic_argument(arg, modifier)),
        });
        self.or_fault(filled);
        if let Some(wide) = wide_result {
            self.emit("cvt.u32.u64", (results[0][0], wide));
        }
    }

    /// Where the table uses a pointer to shared memory as a value, it takes that to have 64 bits.
    fn is_short_pointer(&self, ty: Type) -> bool {
        ty.is_pointer() && ty.bits() == 32 && self.context.types.memory_kind(ty) == MemoryKind::Shared
    }

    fn intrinsic_argument(&mut self, arg: Value, modifier: &str) -> Filling<'a> {
        let ty = self.function.ty(arg);
        match (modifier, self.function.bits(arg)) {
            ("a", _) => Filling::Address(self.plain_address(arg)),
            ("i", Some(bits)) if ty.is_int() && ty.is_small_scalar() => {
                Filling::Number(if ty.bits() < 16 { bits as i64 } else { signed(bits, ty.bits()) })
            }
            _ if self.is_short_pointer(ty) => {
                let short = self.operand(arg);
                let wide = self.extended(short, 32, Class::B64, false);
                Filling::Registers(Operands::from_slice(&[self.in_register(wide)]))
            }
            _ if ty == Type::I8 => {
                let byte = self.operand(arg);
                let clean = self.extended(byte, 8, Class::B16, false);
                Filling::Registers(Operands::from_slice(&[self.in_register(clean)]))
            }
            _ => Filling::Registers(self.parts(arg).into_iter().map(|part| self.in_register(part)).collect()),
        }
    }

    pub(super) fn inline_asm(&mut self, value: Value, id: AsmId) {
        let written = self.try_inline_asm(value, id);
        self.or_fault(written);
    }

    fn try_inline_asm(&mut self, value: Value, id: AsmId) -> Result<()> {
        let asm = &self.context.asms[id];
        let types = &self.context.types;
        let mismatch = || Diagnostic::new(format!("the constraints \"{}\" do not match the operands", asm.constraints));
        let mut args = self.function.args(value).iter();
        let mut leaves = types.leaves(self.function.ty(value));
        let mut fillings = SmallVec::<[Filling; 8]>::new();
        let mut outputs = SmallVec::<[_; 8]>::new();
        for Constraint { is_output, letters } in Constraint::each(&asm.constraints) {
            if is_output {
                let ty = leaves.next().ok_or_else(mismatch)?.ty;
                let register = self.constrained_register(letters, ty)?;
                outputs.push((register, ty));
                fillings.push(Filling::Registers(Operands::from_slice(&[register])));
                continue;
            }
            let arg = *args.next().ok_or_else(mismatch)?;
            let filling = match letters.parse::<usize>() {
                Ok(tied) => {
                    let Some(Filling::Registers(output)) = fillings.get(tied).filter(|_| tied < outputs.len()) else {
                        return Err(mismatch());
                    };
                    let initial = self.in_one_register(arg, output[0].class())?;
                    self.copy(output[0], initial);
                    Filling::Registers(output.clone())
                }
                Err(_) => self.asm_input(letters, arg)?,
            };
            fillings.push(filling);
        }
        if args.next().is_some() || leaves.next().is_some() {
            return Err(mismatch());
        }
        if self.emitter.features.version.is_none()
            && self.versioned_templates.insert(id)
            && let Some(needed) = intrinsics::inline_ptx_version(&asm.template, self.emitter.features.arch)
        {
            self.version = self.version.max(needed);
        }
        self.fill(&asm.template, |_, number, _| fillings.get(number).cloned())?;

        let mut operands = Operands::new();
        for (register, ty) in outputs {
            let pieces = if register.class() == Class::B128 {
                self.split(register, Class::B64, 2)
            } else {
                Operands::from_slice(&[register])
            };
            let pieces: SmallVec<[_; 2]> = pieces.iter().map(|&piece| (piece, piece.class().bits())).collect();
            operands.extend(self.repack(&pieces, &self.layout(ty)));
        }
        self.define(value, &operands);
        self.products.extend(asm.template.contains("wgmma.mma_async").then_some(value));
        Ok(())
    }

    fn constrained_class(&mut self, letters: &str, ty: Type) -> Result<Class> {
        let class = letters.chars().find_map(|letter| match letter {
            'b' => Some(Class::Pred),
            'c' | 'h' => Some(Class::B16),
            'r' | 'f' => Some(Class::B32),
            'l' | 'd' | 'N' => Some(Class::B64),
            'q' => Some(Class::B128),
            'X' => Some(Class::holding(ty.total_bits())),
            _ => None,
        });
        let help = "the register constraints are b, c, h, r, l, q, f and d; n and i take constants";
        let class = class.ok_or_else(|| Diagnostic::new(format!("unknown constraint `{letters}`")).with_help(help))?;
        // An integer or a pointer that is too wide is cut, and as a result it gets zeros above the register.
        let can_be_cut = ty.is_scalar() && !ty.is_float();
        if ty.is_aggregate() || ty.total_bits() > class.bits() && !can_be_cut {
            let ty = self.context.types.display(ty);
            return Err(Diagnostic::new(format!("{ty} does not fit in the register of the constraint `{letters}`")));
        }
        if class == Class::B128 {
            self.require(Since(70, 83), "the constraint `q`");
        }
        Ok(class)
    }

    fn constrained_register(&mut self, letters: &str, ty: Type) -> Result<Operand> {
        self.constrained_class(letters, ty).map(|class| self.fresh(class))
    }

    fn asm_input(&mut self, letters: &str, arg: Value) -> Result<Filling<'a>> {
        let ty = self.function.ty(arg);
        let takes_constant = letters.contains(['n', 'i', 's']);
        Ok(match (self.function.bits(arg), self.function.op(arg)) {
            (Some(bits), _) if takes_constant && ty.bits() > 1 => Filling::Number(signed(bits, ty.bits().min(64))),
            (Some(bits), _) if takes_constant => Filling::Number(bits as i64),
            (_, Op::Symbol(symbol)) if takes_constant => {
                Filling::Address(Base::Name(&self.emitter.names[symbol]).into())
            }
            _ if letters == "m" && ty.is_pointer() => Filling::Memory(self.plain_address(arg)),
            _ if takes_constant && letters.len() == 1 => {
                return Err(Diagnostic::new(format!("the constraint `{letters}` needs a constant"))
                    .with_help("if it becomes one only by inlining or unrolling, compile with -O1 or above"));
            }
            _ => {
                let class = self.constrained_class(letters, ty)?;
                Filling::Registers(Operands::from_slice(&[self.input_register(arg, class)?]))
            }
        })
    }

    /// A constant keeps its register to the end of the block. CUTLASS writes to such an input in one statement, and
    /// expects the value in the next.
    fn input_register(&mut self, arg: Value, class: Class) -> Result<Operand> {
        if let Some(register) = self.asm_constants.get(&(arg, class.bits())) {
            return Ok(*register);
        }
        let operand = self.in_one_register(arg, class)?;
        let register = self.in_register(operand);
        if self.function.bits(arg).is_some() {
            self.asm_constants.insert((arg, class.bits()), register);
        }
        Ok(register)
    }

    /// All the bits of a value, with zeros above them.
    fn in_one_register(&mut self, value: Value, class: Class) -> Result<Operand> {
        let ty = self.function.ty(value);
        let parts = self.parts(value);
        if ty.is_aggregate() {
            return Err(Diagnostic::new("inline assembly cannot take an aggregate"));
        }
        let bits = self.with_widths(&parts, ty);
        if class != Class::B128 {
            return Ok(self.repack(&bits, &[(class, class.bits())])[0]);
        }
        let limbs = self.repack(&bits, &[(Class::B64, 64); 2]);
        Ok(self.joined(&limbs, class))
    }

    /// Writes a template. Getting an operand ready may take instructions, which come out ahead of it.
    fn fill(
        &mut self,
        template: &str,
        mut operand: impl FnMut(&mut Self, usize, &str) -> Option<Filling<'a>>,
    ) -> Result<()> {
        let mut text = std::mem::take(&mut self.scratch);
        let mut rest = template.trim();
        let mut unique = None;
        while !rest.is_empty() {
            match next_piece(&mut rest)? {
                Piece::Text(plain) => text.push_str(plain),
                Piece::Unique => unique.get_or_insert_with(|| self.new_label().0).put(&mut text),
                Piece::Operand(number, modifier) => match operand(self, number, modifier) {
                    Some(Filling::Registers(registers)) => registers.put(&mut text),
                    Some(Filling::Number(number)) => {
                        if modifier == "n" { number.wrapping_neg() } else { number }.put(&mut text)
                    }
                    Some(Filling::Address(address)) => address.put(&mut text),
                    Some(Filling::Memory(address)) => ("[", address, "]").put(&mut text),
                    None => {
                        return Err(Diagnostic::new(format!(
                            "the assembly names operand ${number}, which it does not have"
                        )));
                    }
                },
            }
        }
        (!text.is_empty()).then_some(("\t", &text, "\n")).put(&mut self.out);
        text.clear();
        self.scratch = text;
        Ok(())
    }
}
