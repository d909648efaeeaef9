//! Describes a sanitized kernel's accesses and events, in the terms of the PTX's own registers.

use warpsmith_device::Watch;
use warpsmith_sanitizer::{Data, RegisterId, RegisterUse, Site, SiteId, Usage};

use super::Decoder;
use crate::decode::resolve::Arg;
use crate::decode::site::describe;
use crate::decode::usages::registers;
use crate::operand::{Address, Destination};
use crate::program::{AccessNote, Event, Instruction, Operation, Transfer};

impl Decoder<'_> {
    pub fn is_sanitized(&self) -> bool {
        self.linker.watch == Watch::Sanitize
    }

    /// Of the instruction at hand.
    pub(super) fn site(&mut self) -> SiteId {
        if self.linker.program.sites.last().is_none_or(|site| site.origin.span != self.origin.span) {
            let site = describe(self.origin, self.opcode, self.usage());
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

    /// What tells the sanitizer of an event, if the kernel is sanitized.
    pub fn notice(&mut self, event: Event) -> Option<Operation> {
        self.is_sanitized().then(|| Operation::Notify { site: self.site(), event })
    }

    pub fn emit_notice(&mut self, event: Event) {
        if let Some(notice) = self.notice(event) {
            self.emit(notice);
        }
    }

    /// Tells the sanitizer of an instruction that has a register which an asynchronous product may be using.
    pub(super) fn watch_product_registers(&mut self, name: &str) {
        if name == "wgmma" || self.usages.in_products.is_empty() {
            return;
        }
        let (results, operands) = self.args.split_at(self.has_result(name).into());
        let [writes, reads] = [results, operands].map(|args| -> Vec<_> {
            let watched = args.iter().flat_map(registers).filter(|it| self.usages.in_products.contains(it));
            watched.map(|id| self.function.registers.start + id as RegisterId).collect()
        });
        let is_move = name == "mov" && !matches!(operands, [Arg::Constant(_)]);
        if !(writes.is_empty() && reads.is_empty()) {
            self.emit_notice(Event::UseRegisters(Box::new(RegisterUse { reads, writes, is_move })));
        }
    }

    /// Emits any access but a plain load or store.
    pub fn emit_access(&mut self, access: Operation) {
        self.emit_described(access, |decoder| {
            let vectors = decoder.args.iter().filter(|arg| matches!(arg, Arg::Vector(_)));
            Data { registers: vectors.flat_map(|arg| decoder.leaves(arg)).collect(), ..Data::default() }
        });
    }

    /// Emits a load or a store of `size` bytes, with a register for each word. `elements` are its operands in the PTX.
    pub fn emit_transfer(
        &mut self,
        address: Address,
        size: u32,
        stores: bool,
        registers: Vec<Destination>,
        elements: &[Arg<'_>],
    ) {
        let transfer = Transfer { address, index: None, size, stores, registers, trail: self.linker.new_trail() };
        self.emit_described(transfer.into(), |decoder| Data {
            registers: elements.iter().map(|element| decoder.leaves(element).first().copied().flatten()).collect(),
            is_elementwise: true,
            is_lone: decoder.usages.is_lone_load(decoder.args),
        });
    }

    /// Emits an access that moves registers. `is_elementwise` says that `elements` are the parts of its bytes, unconverted.
    pub fn emit_access_with(&mut self, access: Operation, elements: &[Arg<'_>], is_elementwise: bool) {
        self.emit_described(access, |decoder| Data {
            registers: elements.iter().map(|element| decoder.register_id(element)).collect(),
            is_elementwise,
            is_lone: true,
        });
    }

    fn emit_described(&mut self, access: Operation, data: impl FnOnce(&Self) -> Data) {
        let note = self.is_sanitized().then(|| Box::new(AccessNote { site: self.site(), data: data(self) }));
        self.pending.push(Instruction { note, ..Instruction::new(access, self.origin) });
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
}
