//! Says how undefined values arise in, and pass through, a sanitized kernel's registers.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::Type;
use warpsmith_ptx::notes::{EXPIRED, PADDING, SCOPE_END, SCOPE_START, UNSET, UNSET_INTEGER};
use warpsmith_ptx::syntax::Constant;
use warpsmith_sanitizer::{Cause, Flow, MAX_SITES, RegisterId, Rule};

use super::Decoder;
use crate::decode::resolve::Arg;
use crate::operand::Predicate;
use crate::program::{Conditions, Event, Operation, Spread};

impl Decoder<'_> {
    /// Comes before the instruction and outside its guard.
    pub(super) fn follow_guard(&mut self, guard: &Arg<'_>) {
        let needs = self.register_id(guard).map(|register| (register, "branches on")).into_iter().collect();
        self.emit_flow(Rule::Ignore, Conditions::None, Vec::new(), Vec::new(), needs);
        self.flush();
    }

    /// Whether the instruction writes its first operand.
    pub(super) fn has_result(&self, name: &str) -> bool {
        match name {
            _ if matches!(self.args, [Arg::Address(_), ..] | []) => false,
            "bar" | "barrier" => self.words.contains(&"red"),
            "tcgen05" => self.words.contains(&"ld"),
            _ => !matches!(name, "brx" | "call" | "stackrestore" | "nanosleep"),
        }
    }

    /// For `wgmma`. Its sums stay undefined only where it adds to them.
    pub fn follow_product(&mut self, accumulates: Predicate) {
        let ([sums, a, ..], true) = (self.args, self.is_sanitized()) else { return };
        let registers = [sums, a].map(|arg| match arg {
            Arg::Vector(_) => self.leaves(arg).into_iter().flatten().collect(),
            _ => Vec::new(),
        });
        for &sum in &registers[0] {
            self.emit_flow(Rule::Select, Conditions::Hold([accumulates; 2]), vec![Some(sum)], vec![sum], Vec::new());
        }
        self.emit_notice(Event::StartProduct(Box::new(registers)));
    }

    /// Says where the taint of the instruction's operands goes. The taint of what it loads is added when that is reviewed.
    pub(super) fn follow_operands(&mut self, name: &str) -> Result<()> {
        if self.linker.program.sites.len() + 2 > MAX_SITES as usize {
            return Err(Diagnostic::new("the kernel is too large to sanitize: the limit is a million instructions"));
        }
        if matches!(name, "prefetch" | "prefetchu" | "nanosleep") {
            return Ok(());
        }
        let (results, operands) = self.args.split_at(self.has_result(name).into());
        // What becomes of a product's sums is said by `follow_product`.
        let results = if name == "wgmma" { &[] } else { results };
        let results: Vec<_> = results.iter().flat_map(|arg| self.leaves(arg)).flatten().collect();
        let mut sources = Vec::new();
        let mut needs = Vec::new();
        for operand in operands {
            let purpose = match (operand, name) {
                (Arg::Address(_), _) => "uses as an address",
                (_, "brx" | "call") => "branches on",
                (Arg::Vector(_), "wgmma" | "tcgen05") => "",
                (_, "wgmma") => "uses",
                (_, "tcgen05") if !self.words.contains(&"ld") && !self.words.contains(&"st") => "uses",
                (_, "atom" | "red" | "sured") => "gives an atomic",
                (_, "cp" | "tensormap" | "mbarrier" | "bar" | "barrier" | "alloca") => "uses",
                _ => "",
            };
            let registers = self.leaves(operand);
            needs.extend(registers.iter().flatten().filter(|_| !purpose.is_empty()).map(|it| (*it, purpose)));
            sources.extend(registers.into_iter().filter(|_| purpose.is_empty()));
        }
        if name == "shfl" {
            self.emit_flow(
                Rule::Move,
                Conditions::None,
                sources[..sources.len().min(1)].into(),
                vec![Flow::OFFERED],
                Vec::new(),
            );
            sources.clear();
        }
        let (rule, conditions) = self.rule(name, operands)?;
        self.emit_flow(rule, conditions, sources, results, needs);
        Ok(())
    }

    /// Says where taint arises, other than from memory. It comes after `follow_operands`.
    pub(super) fn follow_origins(&mut self, name: &str) -> Result<()> {
        let [Arg::Register(result), operands @ ..] = self.args else { return Ok(()) };
        let target = self.register(*result);
        let register = self.function.registers.start + *result as RegisterId;
        match (name, operands) {
            ("div" | "rem", [_, Arg::Constant(divisor)]) if divisor.bits_as(Type::Bits(64)) != 0 => {}
            ("div" | "rem", [_, divisor]) if !self.is_float() && target.ty.bits() <= 64 => {
                let divisor = self.read(divisor, Type::Unsigned(target.ty.bits() as u8))?;
                self.emit_notice(Event::Divide { register, divisor });
            }
            // The notes that our compiler leaves when it compiles for the sanitizer.
            ("mov", [address]) if let SCOPE_START | SCOPE_END = target.name => {
                let address = self.read(address, Type::Bits(64))?;
                self.emit_notice(Event::ChangeScope { address, starts: target.name == SCOPE_START });
            }
            ("mov", [Arg::Register(source)])
                if let note @ (UNSET | UNSET_INTEGER | PADDING | EXPIRED) = self.register(*source).name =>
            {
                let cause =
                    if note == EXPIRED { Cause::Expired } else { Cause::Unset { is_integer: note == UNSET_INTEGER } };
                self.emit_notice(Event::Spoil { register, cause, is_padding: note == PADDING });
            }
            _ => {}
        }
        Ok(())
    }

    fn rule(&mut self, name: &str, operands: &[Arg<'_>]) -> Result<(Rule, Conditions)> {
        let first = operands.first().and_then(|arg| self.declared_type(arg));
        let is_logic = self.words.contains(&"pred");
        let rule = match (name, operands) {
            ("selp", [_, _, choice]) => return Ok((Rule::Select, Conditions::Hold([self.condition(choice)?; 2]))),
            ("and", [a, b]) if is_logic => {
                return Ok((Rule::Logic, Conditions::Hold([self.condition(a)?.not(), self.condition(b)?.not()])));
            }
            ("or", [a, b]) if is_logic => {
                return Ok((Rule::Logic, Conditions::Hold([self.condition(a)?, self.condition(b)?])));
            }
            // A constant with a hole clears a bit field, which is then as good as written.
            ("and", [_, Arg::Constant(mask)]) if has_hole(*mask) => Rule::ClearField,
            ("and", [a @ Arg::Register(_), b @ Arg::Register(_)]) if let Some(ty) = first => {
                return Ok((Rule::And, Conditions::AreZero([self.read_low(a, ty)?, self.read_low(b, ty)?])));
            }
            ("or", [Arg::Register(_), Arg::Register(_)]) if let Some(ty) = first => Rule::Or(Some(ty.bytes().into())),
            ("or", _) => Rule::Or(None),
            ("sub", [_, _]) if !self.is_float() => Rule::Subtract,
            ("mov", [Arg::Vector(_)]) | ("lop3", _) | ("cvt", [_, _, ..]) => Rule::Pack,
            ("prmt" | "bfi" | "shf", [a, b, ..]) if self.register_id(a).and(self.register_id(b)).is_some() => {
                Rule::Pack
            }
            ("mov", _) => Rule::Move,
            ("cvt" | "shl" | "shr" | "shf" | "and" | "bfe" | "prmt", _) => Rule::Rearrange,
            ("tcgen05", _) => Rule::Ignore,
            ("mma" | "wmma" | "movmatrix", _) => {
                Rule::Matrix(operands.iter().map(|it| self.leaves(it).len()).collect())
            }
            _ => Rule::Compute,
        };
        Ok((rule, Conditions::None))
    }

    fn emit_flow(
        &mut self,
        rule: Rule,
        conditions: Conditions,
        sources: Vec<Option<RegisterId>>,
        results: Vec<RegisterId>,
        needs: Vec<(RegisterId, &'static str)>,
    ) {
        if results.is_empty() && needs.is_empty() {
            return;
        }
        let flow = Flow { site: if needs.is_empty() { 0 } else { self.site() }, rule, sources, results, needs };
        self.emit(Operation::Spread(Box::new(Spread { flow, conditions })));
    }
}

/// Whether a mask is anything other than a run of ones at the low end.
fn has_hole(mask: Constant) -> bool {
    let mask = mask.bits_as(Type::Bits(64));
    mask == 0 || mask & mask.wrapping_add(1) != 0
}
