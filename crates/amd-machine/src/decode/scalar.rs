//! Scalar arithmetic.

use warpsmith_amdgpu::isa::Implicit;

use super::operands::Lowering;
use crate::arithmetic;
use crate::program::Op;
use crate::program::scalar::{ExecEffect, ScalarAlu};
use crate::scalars::{EXEC, NOWHERE, ScalarSource};

impl Lowering<'_> {
    pub fn scalar(&self) -> Option<Op> {
        let name = self.name.strip_prefix("s_")?;
        if name.contains("_f16") || name.contains("_f32") {
            return Some(Op::Vector(Box::new(self.alu()?)));
        }
        if name.starts_with("movrel") {
            return self.scalar_relative(name);
        }
        let has_result = self.effects.operands.first()?.access.writes();
        let (to, words) = if has_result { (self.scalar_register(0)?, self.words(0)) } else { (NOWHERE, 1) };
        let mut sources = [ScalarSource::constant(0); 2];
        for (source, index) in sources.iter_mut().zip(usize::from(has_result)..self.effects.operands.len()) {
            *source = self.scalar_source(index)?;
        }
        // An immediate has 16 bits, and a sign unless the instruction is unsigned.
        if name.contains("k_") && !name.ends_with("u32") && !name.starts_with("pack") && !name.starts_with("quadmask") {
            let immediate = &mut sources[usize::from(!has_result)].constant;
            *immediate = u64::from(*immediate as i16 as u32);
        }
        let exec = match name {
            _ if name.contains("_saveexec") => ExecEffect::Save,
            _ if name.contains("_wrexec") => ExecEffect::Write,
            _ => ExecEffect::None,
        };
        if exec != ExecEffect::None {
            sources[1] = ScalarSource::register(EXEC, words);
        }
        let name = match name {
            "getpc_b64" => {
                sources[0] = ScalarSource::constant(self.next);
                "mov_b64".into()
            }
            _ => name.replace("_saveexec", "").replace("_wrexec", ""),
        };
        let sets_scc = self.effects.writes.has(Implicit::SCC);
        let function = arithmetic::scalar::named(&name)?;
        Some(Op::Scalar(ScalarAlu { function, sources, to, words, exec, sets_scc }))
    }

    fn scalar_relative(&self, name: &str) -> Option<Op> {
        let shifts = match name {
            "movrels_b32" | "movrels_b64" => [Some(0), None],
            "movreld_b32" | "movreld_b64" => [None, Some(0)],
            _ => [Some(0), Some(16)],
        };
        let limit = self.declared.scalar.min(106) as u8;
        Some(Op::ScalarRelative {
            from: self.scalar_source(1)?,
            to: self.scalar_register(0)?,
            words: self.words(0),
            shifts,
            limit,
        })
    }
}
