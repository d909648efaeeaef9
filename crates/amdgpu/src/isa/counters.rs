//! The counters of operations in flight, and the instructions that wait for them.

use smallvec::SmallVec;
use warpsmith_amdgpu_spec::Bits;

use super::{Generation, Instruction, Isa, Operand, Value, spelling};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// Before gfx12: vector loads and atomics that return, and before gfx10 stores too.
    Vm,
    /// gfx10 and gfx11: vector stores, and atomics that return nothing.
    Vs,
    /// Before gfx12: LDS, GDS, scalar memory and messages.
    Lgkm,
    Exp,
    // From gfx12.
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
}

impl Counter {
    pub const ALL: [Counter; 10] = {
        use Counter::*;
        [Vm, Vs, Lgkm, Exp, Load, Store, Sample, Bvh, Ds, Km]
    };

    pub fn name(self) -> &'static str {
        ["vmcnt", "vscnt", "lgkmcnt", "expcnt", "loadcnt", "storecnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt"]
            [self as usize]
    }

    /// The counter that does the work of this one of gfx12's.
    pub fn on(self, generation: Generation) -> Counter {
        match self {
            _ if generation >= Generation::Gfx12 => self,
            Counter::Store if generation >= Generation::Gfx10 => Counter::Vs,
            Counter::Load | Counter::Store | Counter::Sample | Counter::Bvh => Counter::Vm,
            Counter::Ds | Counter::Km => Counter::Lgkm,
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters(u16);

impl Counters {
    /// All that a generation has.
    pub fn of(generation: Generation) -> Counters {
        Counter::ALL[Counter::Exp as usize..].iter().map(|counter| counter.on(generation)).collect()
    }

    pub fn has(self, counter: Counter) -> bool {
        self.0 >> counter as u16 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> {
        Counter::ALL.into_iter().filter(move |&counter| self.has(counter))
    }
}

impl FromIterator<Counter> for Counters {
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> Counters {
        Counters(counters.into_iter().fold(0, |set, counter| set | 1 << counter as u16))
    }
}

/// A field of `s_waitcnt_depctr` and `s_wait_alu`: work of the ALUs that may still be under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency {
    ScalarWrites,
    VectorWrites,
    VectorWritesToScalars,
    VectorWritesToVcc,
    /// Vector memory instructions that have yet to read their registers.
    MemoryReads,
}

impl Dependency {
    pub fn name(self) -> &'static str {
        ["depctr_sa_sdst", "depctr_va_vdst", "depctr_va_sdst", "depctr_va_vcc", "depctr_vm_vsrc"][self as usize]
    }

    /// The operand that waits for all of this, and for nothing else.
    pub fn operand(self, isa: Isa) -> u16 {
        let others = spelling::dependency_fields(isa).into_iter().filter(|(name, _)| *name != self.name());
        others.fold(0, |operand, (_, bits)| operand | bits.mask() as u16)
    }
}

impl Instruction {
    /// Whether it waits for all of `dependency`.
    pub fn awaits(&self, isa: Isa, dependency: Dependency) -> bool {
        let ("s_waitcnt_depctr" | "s_wait_alu", [Operand { value: Value::Int(word), .. }]) =
            (self.mnemonic.name(), &self.operands[..])
        else {
            return false;
        };
        let mut fields = spelling::dependency_fields(isa).into_iter();
        fields.any(|(name, bits)| name == dependency.name() && bits.get(*word as u128) == 0)
    }

    /// The counters that it waits for, each with the count down to which. A full field waits for nothing, and is left
    /// out. The register of `s_waitcnt_vscnt` and its kin is taken to be `null`.
    pub fn waits(&self, isa: Isa) -> SmallVec<[(Counter, u8); 3]> {
        use Counter::*;
        let name = self.mnemonic.name();
        // From gfx12, `s_waitcnt` ignores its operand and waits for everything.
        if name == "s_wait_idle" || name == "s_waitcnt" && isa.generation() >= Generation::Gfx12 {
            return Counters::of(isa.generation()).iter().map(|counter| (counter, 0)).collect();
        }
        let low = |counter, width| (counter, Bits::at(0, width));
        let fields: &[(Counter, Bits)] = match name.strip_prefix("s_wait") {
            Some("cnt") => {
                let [vm, exp, lgkm] = spelling::wait_fields(isa).map(|(_, bits)| bits);
                &[(Vm, vm), (Exp, exp), (Lgkm, lgkm)]
            }
            Some("cnt_vmcnt") => &[low(Vm, 6)],
            Some("cnt_vscnt") => &[low(Vs, 6)],
            Some("cnt_lgkmcnt") => &[low(Lgkm, 6)],
            Some("cnt_expcnt" | "_expcnt") => &[low(Exp, 3)],
            Some("_loadcnt") => &[low(Load, 6)],
            Some("_storecnt") => &[low(Store, 6)],
            Some("_samplecnt") => &[low(Sample, 6)],
            Some("_bvhcnt") => &[low(Bvh, 3)],
            Some("_dscnt") => &[low(Ds, 6)],
            Some("_kmcnt") => &[low(Km, 5)],
            Some("_loadcnt_dscnt") => &[(Load, Bits::at(8, 6)), low(Ds, 6)],
            Some("_storecnt_dscnt") => &[(Store, Bits::at(8, 6)), low(Ds, 6)],
            _ => &[],
        };
        let Some(Value::Int(word)) = self.operands.last().map(|operand| operand.value) else { return SmallVec::new() };
        let counts = fields.iter().filter(|(_, bits)| !(word as u128) & bits.mask() != 0);
        counts.map(|&(counter, bits)| (counter, bits.get(word as u128) as u8)).collect()
    }
}
