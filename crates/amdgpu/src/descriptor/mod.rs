//! Kernel descriptors: the 64 bytes that tell the hardware how to start a kernel. One table drives both directions.

mod fields;

use std::ops::Range;

use warpsmith_amdgpu_spec::Generation;
use warpsmith_base::{Diagnostic, Result, nearest};

use crate::target::{Processor, TargetId};
use fields::{FIELDS, Field};

pub const SIZE: usize = 64;
/// The distance from the descriptor to its kernel, which a relocation fills in.
pub const ENTRY: Range<usize> = 16..24;

/// The values of the directives that a descriptor is written with, by their names after `.amdhsa_`.
#[derive(Clone, Debug)]
pub struct Directives {
    target: TargetId,
    pub values: Vec<(&'static str, i64)>,
}

/// Why directives give no descriptor.
#[derive(Debug)]
pub struct Fault {
    pub directive: &'static str,
    pub message: String,
}

fn fields(processor: Processor) -> impl Iterator<Item = &'static Field> {
    FIELDS.iter().filter(move |field| field.is_on(processor))
}

pub fn has_directive(name: &str, processor: Processor) -> bool {
    fields(processor).any(|field| field.name == name)
}

/// The directive `.amdhsa_{name}`, if the processor has it.
pub fn directive(name: &str, processor: Processor) -> Result<&'static str> {
    if let Some(field) = fields(processor).find(|field| field.name == name) {
        return Ok(field.name);
    }
    let has_it = |other: &Processor| has_directive(name, *other);
    let others: Vec<String> = Processor::all().filter(has_it).map(|other| other.to_string()).collect();
    if !others.is_empty() {
        let error = Diagnostic::new(format!("{processor} does not have `.amdhsa_{name}`"));
        return Err(error.with_help(format!("it is for {}", others.join(", "))));
    }
    let error = Diagnostic::new(format!("unknown directive `.amdhsa_{name}`"));
    let meant = nearest(name, fields(processor).map(|field| field.name));
    Err(error.with_suggestion(meant.map(|meant| format!(".amdhsa_{meant}"))))
}

fn require(holds: bool, directive: &'static str, rule: impl FnOnce() -> String) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault { directive, message: format!("`.amdhsa_{directive}` {}", rule()) }) }
}

impl Directives {
    pub fn new(target: TargetId, values: Vec<(&'static str, i64)>) -> Directives {
        Directives { target, values }
    }

    /// What a descriptor's fields say. Register counts are stored rounded up, so these are the largest that fit.
    pub fn decode(target: TargetId, bytes: &[u8; SIZE]) -> Directives {
        let bit = |at: u16| i64::from(bytes[usize::from(at / 8)] >> (at % 8) & 1);
        let stored = |field: &Field| (0..field.width).map(|index| bit(field.low + u16::from(index)) << index).sum();
        let values = fields(target.processor).filter(|field| field.width > 0).map(|field| (field.name, stored(field)));
        let mut directives = Directives { target, values: values.collect() };
        let granule = directives.vgpr_granule();
        let (extra, most) = directives.sgpr_limits();
        for (name, value) in &mut directives.values {
            *value = match *name {
                "next_free_vgpr" => (*value + 1) * granule,
                "next_free_sgpr" if target.processor.generation() >= Generation::Gfx10 => 0,
                "next_free_sgpr" => ((*value + 1) * 8 - extra).min(most),
                "accum_offset" => (*value + 1) * 4,
                _ => *value,
            };
        }
        directives
    }

    /// The directives that give exactly `bytes`, or why there are none.
    pub fn exactly(target: TargetId, bytes: &[u8; SIZE]) -> Result<Directives, String> {
        let directives = Directives::decode(target, bytes);
        let again = directives.encode().map_err(|fault| fault.message)?;
        match (0..SIZE).find(|&at| again[at] != bytes[at]) {
            None => Ok(directives),
            Some(at) => {
                let bit = 8 * at + (again[at] ^ bytes[at]).trailing_zeros() as usize;
                Err(format!("no directive gives bit {bit} this value on {}", target.processor))
            }
        }
    }

    fn given(&self, name: &str) -> Option<i64> {
        self.values.iter().find(|value| value.0 == name).map(|value| value.1)
    }

    /// A directive's value or default. Zero if the processor lacks it.
    pub fn get(&self, name: &str) -> i64 {
        let default =
            || fields(self.target.processor).find(|field| field.name == name).map_or(0, |field| field.default.into());
        self.given(name).unwrap_or_else(default)
    }

    pub fn is_wave32(&self) -> bool {
        self.get("wavefront_size32") == 1
    }

    /// How many scalar registers a wave gets before gfx10, the special ones included.
    pub fn allocated_sgprs(bytes: &[u8; SIZE]) -> usize {
        8 * (usize::from(u16::from_le_bytes([bytes[48], bytes[49]]) >> 6 & 15) + 1)
    }

    fn vgpr_granule(&self) -> i64 {
        let set = self.target.processor.set();
        let in_wave64 = if set.has_unified_registers() || set.generation() == Generation::Gfx125 { 8 } else { 4 };
        if self.is_wave32() { 2 * in_wave64 } else { in_wave64 }
    }

    /// How many scalar registers are reserved, and how many may be numbered.
    fn sgpr_limits(&self) -> (i64, i64) {
        let processor = self.target.processor;
        let [vcc, flat_scratch] = ["reserve_vcc", "reserve_flat_scratch"].map(|name| self.get(name) != 0);
        let extra = processor.extra_sgprs(vcc, flat_scratch, self.target.may_replay()).into();
        let most = match processor.generation() {
            _ if processor.has_fixed_sgprs() => 96 - extra,
            Generation::Gfx7 => 104 - extra,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => u32::MAX.into(),
        };
        (extra, most)
    }

    fn implied_user_sgprs(&self) -> i64 {
        let asking = fields(self.target.processor).filter(|field| field.user_sgprs > 0);
        asking.map(|field| i64::from(field.user_sgprs) * self.get(field.name)).sum()
    }

    fn most(&self, field: &Field) -> i64 {
        match field.name {
            "next_free_vgpr" => 64 * self.vgpr_granule(),
            "next_free_sgpr" => self.sgpr_limits().1,
            "accum_offset" => 256,
            "user_sgpr_kernarg_preload_length" if self.target.processor.generation() == Generation::Gfx125 => 32,
            "user_sgpr_kernarg_preload_length" => 16,
            _ => (1 << field.width.max(1)) - 1,
        }
    }

    /// The bits that the descriptor holds for a directive.
    fn stored(&self, name: &str) -> i64 {
        let blocks = |count: i64, granule: i64| (count.max(1) - 1) / granule;
        match name {
            "next_free_vgpr" => blocks(self.get(name), self.vgpr_granule()),
            "next_free_sgpr" if self.target.processor.generation() >= Generation::Gfx10 => 0,
            "next_free_sgpr" if self.target.processor.has_fixed_sgprs() => blocks(96, 8),
            "next_free_sgpr" => {
                // Preloaded arguments are written into the user SGPRs, so those must exist even if nothing reads them.
                let preloads = self.get("user_sgpr_kernarg_preload_length") > 0;
                let least = if preloads { self.stored("user_sgpr_count") } else { 0 };
                blocks(self.get(name).max(least) + self.sgpr_limits().0, 8)
            }
            "accum_offset" => blocks(self.get(name), 4),
            "user_sgpr_count" => self.given(name).unwrap_or_else(|| self.implied_user_sgprs()),
            _ => self.get(name),
        }
    }

    /// The descriptor, with zero for the distance to the kernel.
    pub fn encode(&self) -> Result<[u8; SIZE], Fault> {
        for field in fields(self.target.processor) {
            let value = self.given(field.name);
            let most = self.most(field);
            let is_required = matches!(field.name, "next_free_vgpr" | "next_free_sgpr" | "accum_offset");
            require(value.is_some() || !is_required, field.name, || "is required".to_owned())?;
            let value = value.unwrap_or(0);
            require((0..=most).contains(&value), field.name, || format!("must be from 0 to {most}, not {value}"))?;
        }
        self.check_registers()?;
        self.check_user_sgprs()?;
        let mut bytes = [0; SIZE];
        for field in fields(self.target.processor) {
            let value = self.stored(field.name);
            for index in 0..field.width {
                let at = field.low + u16::from(index);
                bytes[usize::from(at / 8)] |= ((value >> index & 1) as u8) << (at % 8);
            }
        }
        Ok(bytes)
    }

    fn check_registers(&self) -> Result<(), Fault> {
        if let Some(offset) = self.given("accum_offset") {
            let vgprs = (self.get("next_free_vgpr").max(1) + 3) & !3;
            require(offset >= 4 && offset % 4 == 0, "accum_offset", || "must be a multiple of 4, from 4".to_owned())?;
            require(offset <= vgprs, "accum_offset", || format!("lies past the kernel's {vgprs} vector registers"))?;
        }
        let replays = i64::from(self.target.may_replay());
        let agrees = self.given("reserve_xnack_mask").is_none_or(|reserved| reserved == replays);
        require(agrees, "reserve_xnack_mask", || format!("must be {replays} for {}", self.target))?;
        let shared = self.get("shared_vgpr_count");
        require(shared == 0 || !self.is_wave32(), "shared_vgpr_count", || "must be 0 in wave32".to_owned())?;
        let fits = 2 * shared + self.stored("next_free_vgpr") <= 63;
        require(fits, "shared_vgpr_count", || "and `.amdhsa_next_free_vgpr` together exceed 256 registers".to_owned())
    }

    fn check_user_sgprs(&self) -> Result<(), Fault> {
        let implied = self.implied_user_sgprs();
        let enough = self.stored("user_sgpr_count") >= implied;
        require(enough, "user_sgpr_count", || format!("is less than the {implied} that the other directives ask for"))?;
        let (length, size) = (self.get("user_sgpr_kernarg_preload_length"), self.get("kernarg_size"));
        let inside = length == 0 || size == 0 || 4 * (length + self.get("user_sgpr_kernarg_preload_offset")) <= size;
        require(inside, "user_sgpr_kernarg_preload_length", || format!("reaches past the {size} bytes of arguments"))
    }
}
