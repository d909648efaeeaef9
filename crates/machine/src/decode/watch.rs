//! The steps that a watched kernel has, beside those that do its work.

use warpsmith_device::{Outcome, Watch, Window, Writer};
use warpsmith_sanitizer::{Access, Data, RegisterId, Sanitizer, Site, SiteId, Transfer, Usage};

use super::usages::registers;
use super::{Arg, Decoder};
use crate::access::{Address, Context, Part};
use crate::step::{Step, step, vectorised};
use crate::transfer::shape::RunFinder;
use crate::warp::{LANES, Mask, Slot, Warp, first_lane, lanes_of};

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
            let site = super::site::describe(self.origin, self.opcode, self.usage());
            let sites = &mut self.linker.program.sites;
            sites.resize_with(sites.len().max(1), Site::default);
            sites.push(site);
        }
        self.linker.program.sites.len() as SiteId - 1
    }

    /// Of the instruction's results.
    fn usage(&self) -> Usage {
        let results = self.args.first().map(registers).unwrap_or_default();
        if results.iter().any(|result| self.usages.kept.contains(result)) {
            Usage::Kept
        } else if results.iter().any(|result| self.usages.read.contains(result)) {
            Usage::Tested
        } else {
            Usage::Unused
        }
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
    pub fn emit_notice(&mut self, notice: impl Fn(&mut Sanitizer<'_>, SiteId, u64) + Send + Sync + 'static) {
        self.emit_look(move |sanitizer, _, site, mask| notice(sanitizer, site, mask.into()));
    }

    /// As `emit_notice`, with the warp's registers.
    pub(super) fn emit_look(&mut self, look: impl Fn(&mut Sanitizer<'_>, &Warp, SiteId, Mask) + Send + Sync + 'static) {
        let step = self.check_step(move |sanitizer, warp, site, mask| {
            look(sanitizer, warp, site, mask);
            Ok(())
        });
        self.steps.extend(step);
    }

    /// Emits a step whose every access goes through `access`.
    pub fn emit_access(&mut self, action: Step) {
        let registers = self.args.iter().filter(|arg| matches!(arg, Arg::Vector(_))).flat_map(|arg| self.leaves(arg));
        let step =
            self.reviewed(self.narrowed(action), Data { registers: registers.collect(), ..Data::default() }, None);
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
            return self.emit(self.narrowed(fast));
        }
        let registers = elements.iter().map(|element| self.leaves(element).first().copied().flatten());
        let is_lone = self.usages.is_lone_load(self.args);
        let data = Data { registers: registers.collect(), is_elementwise: true, is_lone };
        let (slow, site) =
            (self.reviewed(self.narrowed(by_lanes()), data.clone(), (!WRITES).then_some(address.base)), self.site());
        let is_plain =
            self.is_sanitized() && self.part().is_none() && self.linker.program.sites[site as usize].scope.is_none();
        let Some(finder) = RunFinder::new(address, None).filter(|_| is_plain) else { return self.emit(slow) };
        self.emit(vectorised(
            #[inline(always)]
            move |warp, context, mask| {
                let runs = finder.find(warp, mask);
                let passes = match context.sanitizer() {
                    Some(mut sanitizer) => {
                        let first = address.of_lane(warp, first_lane(mask));
                        // A generic address becomes one of its own space.
                        let shift = first.address.wrapping_sub(warp.get(address.base, first.lane));
                        let runs = runs.moved(shift.wrapping_sub(address.offset as u64));
                        let stack_end = warp.get(Slot::STACK, first.lane);
                        let transfer = Transfer {
                            site,
                            data: &data,
                            size: size.into(),
                            mask: mask.into(),
                            first,
                            stack_end,
                            runs,
                        };
                        sanitizer.pass::<WRITES>(transfer, |lane| warp.get(address.base, lane).wrapping_add(shift))
                    }
                    None => true,
                };
                match if passes { &fast } else { &slow } {
                    Step::Transfer(word) => word.run(warp, context, mask),
                    other => other.run(warp, context, mask),
                }
            },
        ));
    }

    fn reviewed(&mut self, action: Step, data: Data, base: Option<Slot>) -> Step {
        let span = self.origin.span;
        match self.linker.watch {
            Watch::Nothing => action,
            Watch::Stores => logged(action, move |_, context, log, _| {
                let mut stores = context.job.dispatch.memory.stores();
                for access in log.iter().filter(|it| it.deed.writes() && it.pointer.window == Window::Global) {
                    let thread = (context.warp * LANES + access.pointer.lane) as u32;
                    stores.record(access.pointer.address, access.size, Writer { block: context.block, thread, span });
                }
                Ok(())
            }),
            Watch::Sanitize => {
                let site = self.site();
                let part = self.part();
                logged(action, move |warp, context, log, mask| {
                    let narrow = |part: Part, access: &Access| {
                        let (pointer, size) = part.of(warp, access.pointer, access.size);
                        Access { pointer, size, ..*access }
                    };
                    let narrowed: Option<Vec<_>> =
                        part.map(|part| log.iter().map(|access| narrow(part, access)).collect());
                    let log = narrowed.as_deref().unwrap_or(log);
                    let bases = base.map_or(0, |base| lanes_of(mask).fold(0, |bits, lane| bits | warp.get(base, lane)));
                    context.sanitize(|sanitizer| sanitizer.review(site, &data, log, bases, mask.into()))
                })
            }
        }
    }

    /// Before lanes wait for the `members` of a meeting.
    pub fn emit_approach(&mut self, members: Slot) {
        let step = self.check_step(move |sanitizer, warp, site, mask| {
            sanitizer.approach(site, mask.into());
            let members = warp.row(members);
            let mut rest = mask;
            while rest != 0 {
                let (named, namers) = members.leading_group(rest);
                sanitizer.check_members(named.into(), namers.into(), mask.into(), |lane| members.0[lane].into())?;
                rest &= !namers;
            }
            Ok(())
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
    pub(super) fn leaves(&self, arg: &Arg<'_>) -> Vec<Option<RegisterId>> {
        match arg {
            Arg::Address(parts) | Arg::Vector(parts) | Arg::Pair(parts) => {
                parts.iter().flat_map(|part| self.leaves(part)).collect()
            }
            single => vec![self.register_id(single)],
        }
    }

    /// Rows that keep their value while the lanes wait for others.
    pub fn lasting_rows(&mut self, bits: u32) -> Slot {
        self.linker.new_rows(bits)
    }
}
