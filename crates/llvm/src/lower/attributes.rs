//! The attributes that matter to us. All others are read and dropped, so that newer ones do no harm.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Align, ByValue, Context, Effects, Extension, Inlining, Param, SymbolId, SymbolKind, Type};

use super::annotate;

#[derive(Clone, Copy, Debug, Default)]
pub struct ParamAttributes {
    pub sign_extend: bool,
    pub no_alias: bool,
    pub read_only: bool,
    pub grid_constant: bool,
    pub align: Option<Align>,
    pub stack_align: Option<Align>,
    pub by_value: Option<Type>,
}

impl ParamAttributes {
    /// Takes note of an attribute that has no operand.
    pub fn add(&mut self, name: &str) {
        match name {
            "signext" => self.sign_extend = true,
            "noalias" => self.no_alias = true,
            "readonly" | "readnone" => self.read_only = true,
            "nvvm.grid_constant" => self.grid_constant = true,
            _ => {}
        }
    }

    pub fn param(&self, context: &Context, ty: Type) -> Param {
        let types = &context.types;
        let pointee = self.by_value.filter(|_| ty.is_pointer());
        let align = match pointee {
            Some(pointee) => self.align.max(self.stack_align).unwrap_or_default().max(types.align(pointee)),
            None if ty.is_pointer() => self.align.unwrap_or_default(),
            None => self.stack_align.unwrap_or_default(),
        };
        Param {
            ty,
            extension: if self.sign_extend { Extension::Sign } else { Extension::Zero },
            by_value: pointee.map(|pointee| ByValue { size: types.size(pointee), grid_constant: self.grid_constant }),
            align,
            no_alias: self.no_alias,
            read_only: self.read_only,
        }
    }
}

/// Those of a function, or of one call.
#[derive(Clone, Debug, Default)]
pub struct FunctionAttributes {
    inlining: Option<Inlining>,
    never_returns: bool,
    convergent: bool,
    /// The most that it does to memory, where that is stated.
    pub memory: Option<Effects>,
    pub flushes_subnormals: bool,
    strings: Vec<(String, String)>,
}

impl FunctionAttributes {
    /// Takes note of an attribute that has no operand.
    pub fn add(&mut self, name: &str) {
        match name {
            "alwaysinline" => self.inlining = Some(Inlining::Always),
            "noinline" => self.inlining = Some(Inlining::Never),
            "noreturn" => self.never_returns = true,
            "convergent" => self.convergent = true,
            "readnone" => self.memory = Some(Effects::empty()),
            "readonly" => self.memory = Some(Effects::READS),
            _ => {}
        }
    }

    /// Takes note of `"key"="value"`.
    pub fn add_string(&mut self, key: &str, value: &str) {
        match key {
            "denormal-fp-math-f32" | "denormal-fp-math" => {
                self.flushes_subnormals |= value.starts_with("preserve-sign")
            }
            "nvptx-f32ftz" => self.flushes_subnormals |= value == "true",
            _ if key.starts_with("nvvm.") || key.starts_with("target-") => {
                self.strings.push((key.into(), value.into()))
            }
            _ => {}
        }
    }

    pub fn apply(&self, context: &mut Context, function: SymbolId) -> Result<()> {
        if let SymbolKind::Function(info) = &mut context.symbols[function].kind {
            info.inlining = self.inlining.unwrap_or(info.inlining);
            info.never_returns |= self.never_returns;
            info.flushes_subnormals |= self.flushes_subnormals;
        }
        for (key, value) in &self.strings {
            match (key.as_str(), key.strip_prefix("nvvm.")) {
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
pub fn asm_effects(has_side_effects: bool) -> Effects {
    Effects::MAY_TRAP | if has_side_effects { Effects::UNKNOWN } else { Effects::READS | Effects::WRITES }
}
