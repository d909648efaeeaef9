//! The steps that a watched kernel has, beside those that do its work.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::Type;
use warpsmith_ptx::notes::{EXPIRED, PADDING, SCOPE_END, SCOPE_START, UNSET};
use warpsmith_ptx::syntax::Constant;

use super::idioms::{address_register, registers};
use super::{Arg, Decoder};
use crate::Watch;
use crate::access::{Access, Address, Context, Pointer, Window};
use crate::common::Kind;
use crate::error::Outcome;
use crate::sanitize::{Cause, Data, Flow, MAX_SITES, Part, RegisterId, Rule, Sanitizer, Site, SiteId, Transfer, Usage};
use crate::step::{Step, step, vectorised};
use crate::stores::Writer;
use crate::transfer::shape::RunFinder;
use crate::warp::{LANES, Mask, Slot, Target, Warp, mask_where};

/// Runs a step, and then gives `review` all that it did to memory.
fn logged(
    action: Step,
    review: impl Fn(&Warp, &mut Context<'_>, &[Access], Mask) -> Outcome + Send + Sync + 'static,
) -> Step {
    step(move |warp, context, mask| {
        context.is_logging = true;
        let outcome = action.run(warp, context, mask);
        context.is_logging = false;
        let mut log = std::mem::take(&mut context.log);
        let outcome = outcome.and_then(|()| review(warp, context, &log, mask));
        log.clear();
        context.log = log;
        outcome
    })
}

impl Decoder<'_> {
    pub fn is_sanitized(&self) -> bool {
        self.linker.watch == Watch::Sanitize
    }

    /// Of the instruction at hand.
    pub fn site(&mut self) -> SiteId {
        if self.linker.program.sites.last().is_none_or(|site| site.origin.span != self.origin.span) {
            let site = Site::new(self.origin, self.opcode, self.usage());
            let sites = &mut self.linker.program.sites;
            sites.resize_with(sites.len().max(1), Site::default);
            sites.push(site);
        }
        self.linker.program.sites.len() as SiteId - 1
    }

    /// Of the instruction's results.
    fn usage(&self) -> Usage {
        let results = self.args.first().map(registers).unwrap_or_default();
        if results.iter().any(|result| self.idioms.kept.contains(result)) {
            Usage::Kept
        } else if results.iter().any(|result| self.idioms.read.contains(result)) {
            Usage::Tested
        } else {
            Usage::Unused
        }
    }

    /// What an atomic, or a load from its address, stands in for.
    fn part(&self) -> Option<Part> {
        let rounding = self.idioms.roundings.get(&address_register(self.args)?)?;
        let is_in_idiom = matches!(self.opcode.split('.').next(), Some("ld" | "atom" | "red"));
        is_in_idiom.then(|| Part { address: self.unrounded[&rounding.masked], size: rounding.size })
    }

    /// A step for the sanitizer, which is given the instruction's site.
    pub fn check_step(
        &mut self,
        check: impl Fn(&mut Sanitizer<'_>, &Warp, SiteId, Mask) -> Outcome + Send + Sync + 'static,
    ) -> Option<Step> {
        let site = self.is_sanitized().then(|| self.site())?;
        Some(step(move |warp, context, mask| context.sanitize(|sanitizer| check(sanitizer, warp, site, mask))))
    }

    /// Tells the sanitizer, if there is one, of something that cannot be a fault.
    pub fn emit_notice(&mut self, notice: impl Fn(&mut Sanitizer<'_>, SiteId, Mask) + Send + Sync + 'static) {
        self.emit_look(move |sanitizer, _, site, mask| notice(sanitizer, site, mask));
    }

    /// As `emit_notice`, with the warp's registers.
    fn emit_look(&mut self, look: impl Fn(&mut Sanitizer<'_>, &Warp, SiteId, Mask) + Send + Sync + 'static) {
        let step = self.check_step(move |sanitizer, warp, site, mask| {
            look(sanitizer, warp, site, mask);
            Ok(())
        });
        self.steps.extend(step);
    }

    /// Emits a step whose every access goes through `access`.
    pub fn emit_access(&mut self, action: Step) {
        let registers = self.args.iter().filter(|arg| matches!(arg, Arg::Vector(_))).flat_map(|arg| self.leaves(arg));
        let step = self.reviewed(action, Data { registers: registers.collect(), part: self.part(), ..Data::default() });
        self.emit_in_turn(step);
    }

    /// Emits a load or a store of `size` bytes. `by_lanes` makes the same step so that every lane goes through `access`.
    pub fn emit_transfer<const WRITES: bool>(
        &mut self,
        (address, size): (Address, u32),
        elements: &[Arg<'_>],
        fast: Step,
        by_lanes: impl FnOnce() -> Step,
    ) {
        if self.linker.watch == Watch::Nothing || self.linker.watch == Watch::Stores && !WRITES {
            return self.emit(fast);
        }
        let registers = elements.iter().map(|element| self.leaves(element).first().copied().flatten());
        let is_lone = self.idioms.is_lone_load(self.args);
        let data = Data { registers: registers.collect(), address: Some(address), part: self.part(), is_lone };
        let (slow, site) = (self.reviewed(by_lanes(), data.clone()), self.site());
        let is_plain =
            self.is_sanitized() && data.part.is_none() && self.linker.program.sites[site as usize].scope.is_none();
        let Some(finder) = RunFinder::new(address, None).filter(|_| is_plain) else { return self.emit(slow) };
        let transfer = Transfer { site, data, address, size: size.into() };
        self.emit(vectorised(
            #[inline(always)]
            move |warp, context, mask| {
                let runs = finder.find(warp, mask);
                let passes = match context.sanitizer() {
                    Some(mut sanitizer) => sanitizer.pass::<WRITES>(warp, &transfer, runs, mask),
                    None => true,
                };
                match if passes { &fast } else { &slow } {
                    Step::Transfer(word) => word.run(warp, context, mask),
                    other => other.run(warp, context, mask),
                }
            },
        ));
    }

    fn reviewed(&mut self, action: Step, data: Data) -> Step {
        let span = self.origin.span;
        match self.linker.watch {
            Watch::Nothing => action,
            Watch::Stores => logged(action, move |_, context, log, _| {
                let mut stores = context.job.memory.stores();
                for access in log.iter().filter(|it| it.deed.writes() && it.pointer.window == Window::Global) {
                    let thread = (context.warp * LANES + access.pointer.lane) as u32;
                    stores.record(access.pointer.address, access.size, Writer { block: context.block, thread, span });
                }
                Ok(())
            }),
            Watch::Sanitize => {
                let site = self.site();
                logged(action, move |warp, context, log, mask| {
                    context.sanitize(|sanitizer| sanitizer.review(warp, site, &data, log, mask))
                })
            }
        }
    }

    /// Before lanes wait for the `members` of a meeting.
    pub fn emit_approach(&mut self, members: Slot) {
        let step = self.check_step(move |sanitizer, warp, site, mask| {
            sanitizer.approach(site, mask);
            sanitizer.check_members(warp, members, mask)
        });
        self.steps.extend(step);
    }

    pub fn register_id(&self, arg: &Arg<'_>) -> Option<RegisterId> {
        match *arg {
            Arg::Register(id) | Arg::Not(id) | Arg::Sum(id, _) | Arg::Part { register: id, .. } => {
                Some(self.function.registers.start + id as RegisterId)
            }
            _ => None,
        }
    }

    /// The registers and the constants in an operand.
    fn leaves(&self, arg: &Arg<'_>) -> Vec<Option<RegisterId>> {
        match arg {
            Arg::Address(parts) | Arg::Vector(parts) | Arg::Pair(parts) => {
                parts.iter().flat_map(|part| self.leaves(part)).collect()
            }
            single => vec![self.register_id(single)],
        }
    }

    /// Comes before the instruction and outside its guard.
    pub(super) fn follow_guard(&mut self, guard: &Arg<'_>) {
        let needs = self.register_id(guard).map(|register| (register, "branches on")).into_iter().collect();
        self.emit_flow(Rule::Ignore, Vec::new(), Vec::new(), needs);
        self.flush();
    }

    /// Says where the taint of the instruction's operands goes. Memory has its own say, later.
    pub(super) fn follow_operands(&mut self, name: &str) -> Result<()> {
        if self.linker.program.sites.len() + 2 > MAX_SITES as usize {
            return Err(Diagnostic::new("the kernel is too large to sanitize: the limit is a million instructions"));
        }
        let has_result = match name {
            "prefetch" | "prefetchu" | "nanosleep" => return Ok(()),
            "bar" | "barrier" => self.words.contains(&"red"),
            _ => !matches!(name, "brx" | "call" | "stackrestore") && !matches!(self.args, [Arg::Address(_), ..] | []),
        };
        let (results, operands) = self.args.split_at(has_result.into());
        let results: Vec<_> = results.iter().flat_map(|arg| self.leaves(arg)).flatten().collect();
        let (mut sources, mut needs) = (Vec::new(), Vec::new());
        for operand in operands {
            let purpose = match (operand, name) {
                (Arg::Address(_), _) => "uses as an address",
                (_, "brx" | "call") => "branches on",
                (_, "atom" | "red") => "gives an atomic",
                (_, "cp" | "mbarrier" | "bar" | "barrier" | "alloca") => "uses",
                _ => "",
            };
            let registers = self.leaves(operand);
            needs.extend(registers.iter().flatten().filter(|_| !purpose.is_empty()).map(|it| (*it, purpose)));
            sources.extend(registers.into_iter().filter(|_| purpose.is_empty()));
        }
        if name == "shfl" {
            self.emit_flow(Rule::Move, sources[..sources.len().min(1)].into(), vec![Flow::OFFERED], Vec::new());
            sources.clear();
        }
        let rule = self.rule(name, operands)?;
        self.emit_flow(rule, sources, results, needs);
        Ok(())
    }

    /// Comes before the few instructions whose values matter to the sanitizer, and after `follow_operands`.
    pub(super) fn watch_values(&mut self, name: &str) -> Result<()> {
        let [Arg::Register(result), operands @ ..] = self.args else { return Ok(()) };
        let target = self.register(*result);
        let id = self.function.registers.start + *result as RegisterId;
        match (name, operands) {
            ("and", [address, _]) if let Some(&kept) = self.unrounded.get(result) => {
                let address = self.read_low(address, Type::Bits(16))?;
                self.emit(Kind::Copy.of(Target::lasting(kept), [address.with_bits(32)]));
            }
            ("div" | "rem", [_, Arg::Constant(divisor)]) if divisor.bits_as(Type::Bits(64)) != 0 => {}
            ("div" | "rem", [_, divisor]) if !self.is_float() && target.ty.bits() <= 64 => {
                let divisor = self.read(divisor, Type::Unsigned(target.ty.bits() as u8))?;
                self.emit_look(move |sanitizer, warp, site, mask| {
                    let zeros = mask_where(|lane| warp.get(divisor, lane) == 0);
                    sanitizer.spoil(site, id, Cause::ZeroDivisor, false, mask & zeros);
                });
            }
            // The notes that our compiler leaves when it compiles for the sanitizer.
            ("mov", [address]) if let SCOPE_START | SCOPE_END = target.name => {
                let (address, starts) = (self.read(address, Type::Bits(64))?, target.name == SCOPE_START);
                self.emit_look(move |sanitizer, warp, _, mask| {
                    let local = |lane| Pointer::new(Window::Local, warp.get(address, lane), lane).address;
                    sanitizer.change_scope(local, starts, mask);
                });
            }
            ("mov", [Arg::Register(source)])
                if let note @ (UNSET | PADDING | EXPIRED) = self.register(*source).name =>
            {
                let cause = if note == EXPIRED { Cause::Expired } else { Cause::Unset };
                let is_padding = note == PADDING;
                self.emit_notice(move |sanitizer, site, mask| sanitizer.spoil(site, id, cause, is_padding, mask));
            }
            _ => {}
        }
        Ok(())
    }

    fn rule(&mut self, name: &str, operands: &[Arg<'_>]) -> Result<Rule> {
        let (first, is_logic) =
            (operands.first().and_then(|arg| self.declared_type(arg)), self.words.contains(&"pred"));
        Ok(match (name, operands) {
            ("selp", [_, _, choice]) => Rule::Select(self.condition(choice)?),
            ("and", [a, b]) if is_logic => Rule::Logic([self.condition(a)?.not(), self.condition(b)?.not()]),
            ("or", [a, b]) if is_logic => Rule::Logic([self.condition(a)?, self.condition(b)?]),
            // A constant with a hole clears a bit field, which is then as good as written.
            ("and", [_, Arg::Constant(mask)]) if has_hole(*mask) => Rule::Ignore,
            ("and", [a @ Arg::Register(_), b @ Arg::Register(_)]) if let Some(ty) = first => {
                Rule::And([self.read_low(a, ty)?, self.read_low(b, ty)?])
            }
            ("or", [Arg::Register(_), Arg::Register(_)]) if let Some(ty) = first => Rule::Or(ty.bytes().into()),
            ("mov", [Arg::Vector(_)]) | ("or" | "lop3", _) | ("cvt", [_, _, ..]) => Rule::Pack,
            ("prmt" | "bfi" | "shf", [a, b, ..]) if self.register_id(a).and(self.register_id(b)).is_some() => {
                Rule::Pack
            }
            ("mov", _) => Rule::Move,
            ("cvt" | "shl" | "shr" | "shf" | "and" | "bfe" | "prmt", _) => Rule::Rearrange,
            ("mma" | "wmma" | "movmatrix", _) => {
                Rule::Matrix(operands.iter().map(|it| self.leaves(it).len()).collect())
            }
            _ => Rule::Compute,
        })
    }

    fn emit_flow(
        &mut self,
        rule: Rule,
        sources: Vec<Option<RegisterId>>,
        results: Vec<RegisterId>,
        needs: Vec<(RegisterId, &'static str)>,
    ) {
        if results.is_empty() && needs.is_empty() {
            return;
        }
        let flow = Flow { site: if needs.is_empty() { 0 } else { self.site() }, rule, sources, results, needs };
        let action = move |warp: &mut Warp, context: &mut Context<'_>, mask| {
            context.sanitize(|sanitizer| {
                sanitizer.spread(&flow, warp, mask);
                Ok(())
            })
        };
        self.emit(Step::Other { action: Box::new(action), only_if_tainted: true });
    }

    /// Rows that keep their value while the lanes wait for others.
    pub fn lasting_rows(&mut self, bits: u32) -> Slot {
        self.linker.new_rows(bits)
    }
}

/// Whether it is anything but some low bits.
fn has_hole(mask: Constant) -> bool {
    let mask = mask.bits_as(Type::Bits(64));
    mask == 0 || mask & mask.wrapping_add(1) != 0
}
