//! Which modifiers and types go together in the scalar instructions, as ptxas 12.9 and 13.5 say.
//!
//! Without this the machine would run `div.f32`, with no rounding, or `and.u32`, though no GPU ever sees them.

use crate::Type;

/// The names that a form is about, and its groups of modifiers. They may come in any order.
///
/// `a|b` is one of the two, `[a|b]` is one or neither, and a capital stands for a line of [`SETS`].
const FORMS: &[(&str, &str)] = &[
    // Integers.
    ("add sub div rem min max sad", "U|S"),
    ("add min max", "u16x2|s16x2"),
    ("add sub", "sat s32|u32|u16x2|s16x2"),
    ("add sub", "cc u32|s32|u64|s64"),
    ("mul mad", "lo|hi U|S"),
    ("mul mad", "wide u16|s16|u32|s32"),
    ("mad", "lo|hi cc u32|s32|u64|s64"),
    ("mad mad24", "hi sat s32"),
    ("mul24 mad24", "lo|hi u32|s32"),
    ("abs neg", "S"),
    ("min max", "relu s32|s16x2"),
    // Bits.
    ("and or xor not", "B|pred"),
    ("cnot shl", "B"),
    ("shr", "B|U|S"),
    ("popc clz brev bfi", "b32|b64"),
    ("bfe", "u32|s32|u64|s64"),
    ("bfind", "[shiftamt] u32|s32|u64|s64"),
    ("selp", "B|U|S|f32|f64"),
    ("mov", "[v2|v4] B|U|S|f32|f64|pred|b128"),
    // Floats.
    ("add sub mul", "[R] [ftz] [sat] f32"),
    ("add sub mul", "[R] [ftz] f32x2"),
    ("add sub mul", "[R] f64"),
    ("add sub mul", "[rn] [ftz] [sat] f16|f16x2"),
    ("add sub mul", "[rn] bf16|bf16x2"),
    ("add sub", "[R] [sat] f32 f16|bf16"),
    ("fma mad", "R [ftz] [sat] f32"),
    ("fma mad div sqrt", "R f64"),
    ("fma", "R [ftz] f32x2"),
    ("fma", "R [sat] f32 f16|bf16"),
    ("fma", "rn [ftz] [sat|relu] [oob] f16|f16x2"),
    ("fma", "R [relu] [oob] bf16|bf16x2"),
    ("div", "R|approx|full [ftz] f32"),
    ("rcp sqrt", "R|approx [ftz] f32"),
    ("rcp", "R [ftz] f64"),
    ("rcp", "approx ftz f64"),
    ("rsqrt", "approx [ftz] f32|f64"),
    ("sin cos lg2 ex2", "approx [ftz] f32"),
    ("ex2", "approx f16|f16x2"),
    ("ex2", "approx ftz bf16|bf16x2"),
    ("tanh", "approx f32|H"),
    ("abs neg", "[ftz] f32|f16|f16x2"),
    ("abs neg min max", "f64"),
    ("abs neg", "bf16|bf16x2"),
    ("min max", "[ftz] [NaN] [xorsign] [abs] f32|f16|f16x2"),
    ("min max", "[NaN] [xorsign] [abs] bf16|bf16x2"),
    ("copysign", "f32|f64"),
    ("testp", "finite|infinite|number|notanumber|normal|subnormal f32|f64"),
    // Comparisons.
    ("setp", "eq|ne [J] B"),
    ("setp", "O [J] S"),
    ("setp", "O|lo|ls|hi|hs [J] U"),
    ("setp", "O|N [J] [ftz] f32|f16|f16x2"),
    ("setp", "O|N [J] f64|bf16|bf16x2"),
    // Atomics.
    ("atom red", "[M] [P] [W] [L2::cache_hint] and|or|xor b32|b64"),
    ("atom red", "[M] [P] [W] [L2::cache_hint] add u32|s32|u64|f64"),
    ("atom red", "[M] [P] [W] [L2::cache_hint] inc|dec u32"),
    ("atom red", "[M] [P] [W] [L2::cache_hint] min|max u32|s32|u64|s64"),
    ("atom red", "[M] [P] [W] [L2::cache_hint] add noftz H"),
    ("atom red", "[M] [P] [W] [L2::cache_hint] add [noftz] [v2|v4] f32"),
    ("atom red", "[M] [P] [W] [L2::cache_hint] add|min|max noftz v2|v4|v8 H"),
    ("atom", "[M] [P] [W] [L2::cache_hint] exch b32|b64|b128"),
    ("atom", "[M] [P] [W] cas B|b128"),
];

const SETS: &[(&str, &str)] = &[
    ("B", "b16|b32|b64"),
    ("U", "u16|u32|u64"),
    ("S", "s16|s32|s64"),
    ("H", "f16|f16x2|bf16|bf16x2"),
    ("R", "rn|rz|rm|rp"),
    ("O", "eq|ne|lt|le|gt|ge"),
    ("N", "equ|neu|ltu|leu|gtu|geu|num|nan"),
    ("J", "and|or|xor"),
    ("M", "relaxed|acquire|release|acq_rel"),
    ("P", "cta|cluster|gpu|sys"),
    ("W", "global|shared|shared::cta|shared::cluster"),
];

/// Whether these modifiers cannot go together. One that no form has is left for the machine to judge.
pub(crate) fn is_malformed(name: &str, modifiers: &[&str]) -> bool {
    if name == "cvt" {
        return is_malformed_conversion(modifiers).unwrap_or(false);
    }
    if matches!(name, "ld" | "st" | "ldu") {
        return modifiers.iter().any(|modifier| holds("H|pred", modifier));
    }
    let mut forms = FORMS.iter().filter(|(names, _)| names.split(' ').any(|known| known == name)).peekable();
    let is_known = |modifier: &&str| {
        holds("u8|s8", modifier) || FORMS.iter().any(|(_, form)| form.split(' ').any(|group| holds(group, modifier)))
    };
    forms.peek().is_some() && !forms.any(|(_, form)| fits(form, modifiers)) && modifiers.iter().all(is_known)
}

fn fits(form: &str, modifiers: &[&str]) -> bool {
    let mut used = 0;
    let has_all_groups = form.split(' ').all(|group| {
        let is_there = modifiers.iter().any(|modifier| holds(group, modifier));
        used += usize::from(is_there);
        is_there || group.starts_with('[')
    });
    has_all_groups && used == modifiers.len()
}

fn holds(group: &str, modifier: &str) -> bool {
    group.trim_matches(['[', ']']).split('|').any(|choice| match SETS.iter().find(|(name, _)| *name == choice) {
        Some((_, members)) => holds(members, modifier),
        None => choice == modifier,
    })
}

/// `None` for all but plain conversions between two scalars.
fn is_malformed_conversion(modifiers: &[&str]) -> Option<bool> {
    let (options, &[to, from]) = modifiers.split_last_chunk()?;
    let is_plain = |name| holds("B|U|S|u8|s8|f16|bf16|f32|f64", name);
    if !is_plain(to) || !is_plain(from) || !options.iter().all(|option| holds("R|rni|rzi|rmi|rpi|ftz|sat", option)) {
        return None;
    }
    let has = |group| options.iter().any(|option| holds(group, option));
    let is_either = |name| to == name || from == name;
    let [to, from] = [Type::from_name(to)?, Type::from_name(from)?];
    let to_whole = has("rni|rzi|rmi|rpi");
    let rounds_well = match (to, from) {
        (Type::Bits(_), _) | (_, Type::Bits(_)) => false,
        (Type::Float(_), Type::Float(_)) if to == from => !has("R"),
        (Type::Float(_), Type::Float(_)) if to.bits() < from.bits() => has("R"),
        (Type::Float(_), Type::Float(_)) => !to_whole && (!has("R") || is_either("bf16")),
        (Type::Float(_), _) => has("R"),
        (_, Type::Float(_)) => to_whole,
        _ => !has("R") && !to_whole,
    };
    let holds_every_value = match (to, from) {
        (Type::Signed(to), Type::Unsigned(from)) => to > from,
        (Type::Signed(to), Type::Signed(from)) | (Type::Unsigned(to), Type::Unsigned(from)) => to >= from,
        _ => false,
    };
    Some(!rounds_well || has("ftz") && !is_either("f32") || has("sat") && (holds_every_value || is_either("bf16")))
}

#[cfg(test)]
mod tests {
    fn is_malformed(opcode: &str) -> bool {
        let words: Vec<&str> = opcode.split('.').collect();
        super::is_malformed(words[0], &words[1..])
    }

    #[test]
    fn modifiers_go_together_as_for_ptxas() {
        let good = "div.full.ftz.f32 add.ftz.rn.f32 atom.add.relaxed.gpu.global.u64 cvt.rzi.sat.u8.f32 cvt.f32.f16 \
                    cvt.rn.relu.f16x2.f32 setp.lo.and.u16 ld.global.f32";
        let bad = "div.f32 fma.f64 and.u32 add.b32 add.rn.rz.f32 atom.add.s64 setp.lt.b32 sin.approx.f64 cvt.f32.u32 \
                   ld.global.f16 cvt.s32.f32 cvt.rn.f64.f32 cvt.sat.s32.u16 cvt.rzi.ftz.s32.f64";
        good.split(' ').for_each(|opcode| assert!(!is_malformed(opcode), "{opcode}"));
        bad.split(' ').for_each(|opcode| assert!(is_malformed(opcode), "{opcode}"));
    }
}
