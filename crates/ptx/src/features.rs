//! Which `.target` and `.version` an instruction, a directive or a special register needs, as ptxas 12.9 and 13.5 say.
//!
//! It is the machine's own list, apart from the back end's gates, so that a mistake in one shows against the other.

use crate::forms::is_malformed;
use crate::{Variant, Version};

/// The names that a rule is about, the modifiers that have to be there too, and the first SM and PTX version (times ten).
///
/// `a|b` is either modifier, and `a.b` is both in a row.
type Rule = (&'static str, &'static str, u8, u8);

const ACCESSES: &str = "ld st atom red";
const ATOMICS: &str = "atom red";
const HALVES: &str = "f16|f16x2";
const BFLOATS: &str = "bf16|bf16x2";

const RULES: &[Rule] = &[
    // Integers and bits.
    ("lop3", "", 50, 43),
    ("lop3", "and|or", 70, 82),
    ("add sub mad", "cc s64|u64", 0, 43),
    ("addc subc madc", "s64|u64", 0, 43),
    ("dp2a dp4a", "", 61, 50),
    ("fns", "", 0, 60),
    ("bmsk szext", "", 70, 76),
    ("add min max", "u16x2|s16x2", 90, 80),
    ("add sub", "sat u32|u16x2|s16x2", 107, 92),
    ("min max", "relu", 90, 80),
    ("mov", "b128", 70, 83),
    // Floats.
    ("add sub mul fma set setp", HALVES, 53, 42),
    ("neg", HALVES, 53, 60),
    ("abs", HALVES, 53, 65),
    ("set", "u16.f16|s16.f16|u32.f16|s32.f16|u32.f16x2|s32.f16x2", 53, 65),
    ("ex2", HALVES, 75, 70),
    ("tanh", "", 75, 70),
    ("min max", "f16|f16x2|NaN", 80, 70),
    ("min max", "xorsign", 86, 72),
    ("fma", "relu", 80, 70),
    ("fma", "oob", 90, 81),
    ("fma neg abs min max", BFLOATS, 80, 70),
    ("add sub mul set setp ex2 tanh", BFLOATS, 90, 78),
    ("add sub mul fma", "f32x2", 100, 86),
    ("add sub fma", "f32.f16|f32.bf16", 100, 86),
    // Conversions.
    ("cvt", "pack", 72, 65),
    ("cvt", "pack u4|s4|u2|s2", 75, 65),
    ("cvt", "bf16|bf16x2|f16x2|tf32|relu", 80, 70),
    ("cvt", "f32.bf16", 80, 71),
    ("cvt", "satfinite f16|bf16|f16x2.f32|bf16x2|tf32", 70, 81),
    ("cvt", "bf16 f16|f64|bf16.bf16|s8|u8|s16|u16|s32|u32|s64|u64", 90, 78),
    ("cvt", "f32.bf16 ftz", 90, 78),
    ("cvt", "tf32 rn|rz", 90, 78),
    ("cvt", "tf32 rn|rz satfinite", 100, 86),
    ("cvt", "e4m3x2|e5m2x2", 89, 78),
    // Memory.
    (ACCESSES, "weak|relaxed|acquire|release|acq_rel", 70, 60),
    (ACCESSES, "b128", 70, 83),
    (ACCESSES, "b128 sys", 70, 84),
    (ACCESSES, "L2::cache_hint", 80, 74),
    (ACCESSES, "cluster|shared::cluster", 90, 78),
    ("ld st atom red cvta isspacep cp mbarrier ldmatrix wmma", "shared::cta", 0, 78),
    ("ld st", "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate", 70, 74),
    ("ld cp", "L2::64B|L2::128B", 75, 74),
    ("ld cp", "L2::256B", 80, 74),
    ("ld st", "mmio", 70, 82),
    ("ld st", "volatile local", 0, 91),
    ("ld st", "param::entry|param::func", 0, 83),
    ("ld st", "v8.b32|v8.u32|v8.s32|v8.f32|v4.b64|v4.u64|v4.s64|v4.f64", 100, 88),
    ("st red", "async", 90, 81),
    ("st", "bulk", 100, 86),
    (ATOMICS, "cta|gpu|sys|f64", 60, 50),
    (ATOMICS, "f16x2", 60, 62),
    (ATOMICS, "f16|b16", 70, 63),
    (ATOMICS, BFLOATS, 90, 78),
    (ATOMICS, "v2|v4|v8", 90, 81),
    (ATOMICS, "b128", 90, 83),
    ("cvta isspacep", "param|param::entry", 70, 77),
    ("cvta isspacep", "shared::cluster", 90, 78),
    ("alloca stacksave stackrestore", "", 52, 73),
    ("applypriority discard createpolicy", "", 80, 74),
    ("prefetch", "L2::evict_last|L2::evict_normal", 80, 74),
    ("prefetch", "tensormap", 90, 80),
    ("fence", "", 70, 60),
    ("fence membar", "proxy", 60, 75),
    ("fence", "cluster", 90, 78),
    ("fence", "async|mbarrier_init", 90, 80),
    ("fence", "tensormap::generic", 90, 83),
    ("cp mbarrier", "", 80, 70),
    ("cp", "L2::cache_hint", 80, 74),
    ("cp", "bulk", 90, 80),
    ("cp", "bulk shared::cta.global", 90, 86),
    ("mbarrier", "parity", 80, 71),
    ("mbarrier", "try_wait", 90, 78),
    ("mbarrier", "release|acquire|cta", 80, 80),
    ("mbarrier", "expect_tx|complete_tx|cluster|shared::cluster", 90, 80),
    ("mbarrier", "arrive|arrive_drop|test_wait|try_wait relaxed", 90, 80),
    ("multimem", "", 90, 81),
    ("tensormap", "", 90, 83),
    // Control, warps, blocks and clusters.
    ("brx barrier", "", 0, 60),
    ("shfl vote", "sync", 0, 60),
    ("bar", "warp", 0, 60),
    ("bar barrier", "cta", 0, 78),
    ("activemask", "", 0, 62),
    ("match", "", 70, 60),
    ("nanosleep", "", 70, 62),
    ("redux", "", 80, 70),
    ("elect", "", 90, 80),
    ("barrier", "cluster", 90, 78),
    ("barrier", "relaxed|release|acquire", 90, 80),
    ("griddepcontrol mapa getctarank", "", 90, 78),
    ("clusterlaunchcontrol", "", 100, 86),
    (".explicitcluster .reqnctapercluster .maxclusterrank", "", 90, 78),
    // Matrices.
    ("wmma", "", 70, 60),
    ("wmma", "m8n32k16|m32n8k16", 70, 61),
    ("wmma", "aligned", 70, 63),
    ("wmma", "s8|u8|s32", 72, 63),
    ("wmma", "m8n8k32|m8n8k128", 75, 63),
    ("wmma", "bf16|m16n16k8|f64", 80, 70),
    ("mma", "", 70, 64),
    ("mma", "m16n8k8|m8n8k16|m8n8k32", 75, 65),
    ("mma", "b1", 75, 70),
    ("mma", "bf16|tf32|f64|m16n8k16|m16n8k32|m16n8k64|m16n8k128|m16n8k256", 80, 70),
    ("mma wmma", "and", 80, 71),
    ("mma", "sp", 80, 71),
    ("mma", "sp::ordered_metadata", 80, 85),
    ("mma", "e4m3|e5m2", 89, 84),
    ("mma", "e4m3|e5m2 f16|m16n8k16", 89, 87),
    ("mma", "f64 m16n8k4|m16n8k8|m16n8k16", 90, 78),
    ("ldmatrix", "", 75, 65),
    ("movmatrix", "", 75, 78),
    ("stmatrix", "", 90, 78),
    ("wgmma setmaxnreg", "", 90, 80),
    // Special registers.
    ("%total_smem_size %dynamic_smem_size", "", 0, 41),
    ("%clock_hi", "", 0, 50),
    ("%reserved_smem_offset_begin %reserved_smem_offset_end %reserved_smem_offset_cap", "", 80, 76),
    ("%clusterid %nclusterid %cluster_ctaid %cluster_nctaid %cluster_ctarank %cluster_nctarank", "", 90, 78),
    ("%is_explicit_cluster", "", 90, 78),
    ("%current_graph_exec", "", 0, 80),
    ("%aggr_smem_size", "", 90, 81),
];

const BLACKWELL: &[u8] = &[100, 101, 103, 107, 110, 120, 121];

/// What only the `a` or `f` variants of some SMs have.
const SPECIFIC: &[(&str, &str, &[u8])] = &[
    ("wgmma", "", &[90]),
    ("setmaxnreg", "", &[90, 100, 101, 103, 107, 110, 120, 121]),
    ("tcgen05", "", &[100, 101, 103, 107, 110]),
    ("tcgen05", "ld.red", &[101, 103, 107, 110]),
    ("redux", "f32", &[100, 103, 107]),
    ("cvt", "rs", &[100, 103, 107]),
    ("cvt", "e2m1x2|e2m3x2|e3m2x2|ue8m0x2|s2f6x2", BLACKWELL),
    ("ldmatrix stmatrix", "m16n16|m8n16|m16n8", BLACKWELL),
    ("mma", "block_scale", &[120, 121]),
];

/// The state spaces that an instruction has on no target.
const NEVER: &[(&str, &str)] = &[
    ("atom red wmma", "local|const|param"),
    ("atom red", "v2|v4|v8 shared|shared::cta|shared::cluster"),
    ("st", "const"),
    ("ld st", "relaxed|acquire|release local|const|param"),
    ("ld st", "volatile const|param"),
    ("ld", "nc shared|local|const|param"),
    ("mbarrier ldmatrix stmatrix", "global|local|const|param"),
];

/// What a module says that it is written for. It may be older than any [`PtxTarget`](crate::PtxTarget).
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub sm: u8,
    pub variant: Variant,
    pub version: Version,
}

impl Header {
    /// What is wrong with using `word` here, in words that follow its name.
    pub fn lacks(self, word: &str) -> Option<String> {
        // A directive starts with a dot.
        let first_modifier = word.match_indices('.').map(|(at, _)| at).find(|at| *at > 0);
        let (name, modifiers) = word.split_at(first_modifier.unwrap_or(word.len()));
        let applies = |names: &str, wanted: &str| {
            names.split(' ').any(|known| known == name)
                && wanted.split_whitespace().all(|choices| choices.split('|').any(|choice| has(modifiers, choice)))
        };
        if NEVER.iter().any(|(names, wanted)| applies(names, wanted)) {
            return Some("names a state space that it cannot be used with".to_owned());
        }
        // Before PTX 3.2, roundings had defaults.
        if self.version >= Version::new(3, 2) && is_malformed(name, &modifiers.split('.').skip(1).collect::<Vec<_>>()) {
            return Some(
                "lacks a modifier that it needs, or has one or a type that does not go with the rest".to_owned(),
            );
        }
        let is_one_of = |sms: &[u8]| self.variant != Variant::Base && sms.contains(&self.sm);
        if let Some((.., sms)) = SPECIFIC.iter().find(|(names, wanted, sms)| !is_one_of(sms) && applies(names, wanted))
        {
            let targets: Vec<String> = sms.iter().map(|sm| format!("sm_{sm}a")).collect();
            return Some(format!("needs .target {}", targets.join(" or ")));
        }
        let has_lockstep_warps = self.sm < 70 || self.version < Version::new(6, 4);
        if !has_lockstep_warps && matches!(name, "shfl" | "vote") && !has(modifiers, "sync") {
            return Some("needs `.sync` from sm_70 and PTX 6.4 on".to_owned());
        }
        // Ada got its 8-bit floats three versions after Hopper.
        if self.sm == 89 && self.version < Version::new(8, 1) && applies("cvt", "e4m3x2|e5m2x2") {
            return Some("needs .version 8.1 or later".to_owned());
        }
        let version_of = |tenfold: u8| Version::new(tenfold / 10, tenfold % 10);
        let unmet = RULES.iter().filter(|&&(names, wanted, sm, version)| {
            (self.sm < sm || self.version < version_of(version)) && applies(names, wanted)
        });
        let (sm, version) = unmet.map(|rule| (rule.2, rule.3)).reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))?;
        Some(match self.sm < sm {
            true => format!("needs .target sm_{sm} or later"),
            false => format!("needs .version {} or later", version_of(version)),
        })
    }
}

/// Whether `wanted` is one of the modifiers, each of which has its dot, or several of them in a row.
fn has(modifiers: &str, wanted: &str) -> bool {
    let mut tails = modifiers.match_indices('.').filter_map(|(at, _)| modifiers[at + 1..].strip_prefix(wanted));
    tails.any(|rest| rest.is_empty() || rest.starts_with('.'))
}
