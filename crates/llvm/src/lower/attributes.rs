//! The attributes that decide what code does. All others are promises and hints, which are read and dropped.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{
    Align, Asm, ByValue, Context, Effects, Extension, Inlining, Param, SymbolId, SymbolKind, Target, Type, Vendor,
};

use super::subnormals::SubnormalModes;
use super::{amd, annotate, not_on_gpu};

#[derive(Clone, Copy, Debug, Default)]
pub struct ParamAttributes {
    pub sign_extend: bool,
    pub no_alias: bool,
    pub read_only: bool,
    pub grid_constant: bool,
    pub align: Option<Align>,
    pub stack_align: Option<Align>,
    pub by_value: Option<Type>,
    pub by_reference: Option<Type>,
    /// A way of passing that we cannot follow.
    pub unsupported: Option<&'static str>,
}

impl ParamAttributes {
    /// Takes note of an attribute that has no operand.
    pub fn add(&mut self, name: &str) {
        match name {
            "signext" => self.sign_extend = true,
            "noalias" => self.no_alias = true,
            "readonly" | "readnone" => self.read_only = true,
            "nvvm.grid_constant" => self.grid_constant = true,
            "inalloca" => self.unsupported = Some("an `inalloca` parameter"),
            "preallocated" => self.unsupported = Some("a `preallocated` parameter"),
            _ => {}
        }
    }

    /// Takes note of `byval`, with its type if a value can have that.
    pub fn pass_by_value(&mut self, ty: Option<Type>) {
        self.by_value = ty;
        if ty.is_none() {
            self.unsupported = Some("a `byval` parameter whose type is opaque or not supported");
        }
    }

    pub fn param(&self, context: &Context, ty: Type) -> Result<Param> {
        if let Some(what) = self.unsupported {
            return Err(not_on_gpu(what));
        }
        let types = &context.types;
        let pointee = self.by_value.filter(|_| ty.is_pointer());
        let by_value = pointee.map(|pointee| ByValue {
            size: types.size(pointee),
            align: self.align.max(self.stack_align).unwrap_or_default().max(types.align(pointee)),
            grid_constant: self.grid_constant,
        });
        let align = self.align.filter(|_| ty.is_pointer()).or(pointee.map(|pointee| types.align(pointee)));
        Ok(Param {
            ty,
            extension: if self.sign_extend { Extension::Sign } else { Extension::Zero },
            by_value,
            align: align.unwrap_or_default(),
            passed_align: self.stack_align.filter(|_| by_value.is_none()),
            no_alias: self.no_alias,
            read_only: self.read_only,
        })
    }

    /// A declaration may have a parameter that we cannot pass; only a call of it is refused.
    pub fn param_of(mut self, context: &Context, ty: Type, has_body: bool, is_kernel: bool) -> Result<Param> {
        // What a kernel gets by reference lies among its arguments.
        if is_kernel && context.target().vendor == Vendor::Amd {
            self.by_value = self.by_value.or(self.by_reference);
        }
        self.param(context, ty).or_else(|fault| if has_body { Err(fault) } else { Ok(Param::new(ty)) })
    }
}

/// Those of a function, or of one call.
#[derive(Clone, Debug, Default)]
pub struct FunctionAttributes {
    inlining: Option<Inlining>,
    never_returns: bool,
    is_cold: bool,
    convergent: bool,
    /// The most that it does to memory, where that is stated.
    pub memory: Option<Effects>,
    pub subnormals: SubnormalModes,
    strings: Vec<(String, String)>,
}

impl FunctionAttributes {
    /// Takes note of an attribute that has no operand.
    pub fn add(&mut self, name: &str) {
        match name {
            "alwaysinline" => self.inlining = Some(Inlining::Always),
            "noinline" => self.inlining = Some(Inlining::Never),
            "noreturn" => self.never_returns = true,
            "cold" => self.is_cold = true,
            "convergent" => self.convergent = true,
            "readnone" => self.memory = Some(Effects::empty()),
            "readonly" => self.memory = Some(Effects::READS),
            _ => {}
        }
    }

    /// Takes note of `"key"="value"`.
    pub fn add_string(&mut self, key: &str, value: &str) {
        let prefixes = ["nvvm.", "target-", "instrument-function-", "amdgpu-", "uniform-work-group-size"];
        if prefixes.iter().any(|prefix| key.starts_with(prefix)) && !key.starts_with("amdgpu-no-") {
            self.strings.push((key.into(), value.into()));
        }
        self.subnormals.add_string(key, value);
    }

    /// Text may give a function several groups of attributes.
    pub fn apply(sets: &[&FunctionAttributes], context: &mut Context, function: SymbolId) -> Result<()> {
        if let SymbolKind::Function(info) = &mut context.symbols[function].kind {
            info.inlining = sets.iter().rev().find_map(|set| set.inlining).unwrap_or(info.inlining);
            info.never_returns |= sets.iter().any(|set| set.never_returns);
            info.is_cold |= sets.iter().any(|set| set.is_cold);
            info.flushes_subnormals |= SubnormalModes::flushes(sets.iter().map(|set| &set.subnormals))?;
        }
        for (key, value) in sets.iter().flat_map(|set| &set.strings) {
            match (key.as_str(), key.strip_prefix("nvvm.")) {
                _ if key.starts_with("instrument-function-") => return Err(not_on_gpu(&format!("\"{key}\""))),
                _ if context.target().vendor == Vendor::Amd => amd::apply_attribute(context, function, key, value)?,
                ("target-cpu", _) if value.starts_with("sm_") => drop(context.cpu.get_or_insert_with(|| value.clone())),
                ("target-features", _) => drop(context.features.get_or_insert_with(|| value.clone())),
                (_, Some(key @ ("kernel" | "blocksareclusters"))) => annotate(context, function, key, &[1]),
                (
                    _,
                    Some(key @ ("maxntid" | "reqntid" | "cluster_dim" | "minctasm" | "maxnreg" | "maxclusterrank")),
                ) => {
                    let numbers = value.split(',').map(|number| number.trim().parse()).collect::<Result<Vec<u64>, _>>();
                    let faulty = |_| Diagnostic::new(format!("\"nvvm.{key}\" takes whole numbers, not \"{value}\""));
                    annotate(context, function, key, &numbers.map_err(faulty)?);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What is left of the effects of inline assembly, given these attributes on its call.
    pub fn restrict(&self, mut effects: Effects) -> Effects {
        if let Some(memory) = self.memory {
            effects &= memory | !(Effects::READS | Effects::WRITES);
        }
        if self.convergent { effects | Effects::CONVERGENT } else { effects }
    }
}

/// What inline assembly may do, before the attributes of its call restrict it. Front ends do not reliably mark
/// barriers in assembly as convergent, so all that has side effects counts as such.
pub fn asm_effects(target: &Target, asm: &Asm, has_side_effects: bool) -> Effects {
    let mut effects =
        Effects::MAY_TRAP | if has_side_effects { Effects::UNKNOWN } else { Effects::READS | Effects::WRITES };
    effects.set(Effects::MAY_END_THREAD, (target.assembly_may_end_thread)(&asm.template));
    effects
}
