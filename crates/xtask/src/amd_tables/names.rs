//! The names of hardware registers, messages and buffer formats, and older names of instructions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use warpsmith_amdgpu_spec::{Generation, InstructionSet, stem};

use super::forms::Form;
use super::oracle::{Code, Oracle};

/// A kind of name: a mnemonic that shows it, the field that holds it, what starts it, and how many there are.
struct Kind(&'static str, &'static str, &'static str, &'static str, u32);

const KINDS: [Kind; 3] = [
    Kind("HardwareRegister", "s_getreg_b32", "simm16", "HW_REG_", 64),
    Kind("Message", "s_sendmsg", "simm16", "MSG_", 256),
    Kind("Format", "tbuffer_load_format_x", "format", "BUF_FMT_", 128),
];

/// Lines such as `name Message 1 MSG_INTERRUPT`.
pub fn symbolic(oracle: &mut Oracle, set: InstructionSet, forms: &[Form]) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for Kind(kind, mnemonic, field, start, count) in KINDS {
        let Some(form) = forms.iter().find(|form| form.text.mnemonic == mnemonic) else { continue };
        let Some(place) = form.job.layout.place(field) else { continue };
        // Before gfx11, a message has four bits, and some are named only with an operation above those.
        let has_operations = kind == "Message" && set.generation() < Generation::Gfx11;
        let values: Vec<u32> = (0..if has_operations { 16 } else { count }).collect();
        let names = oracle.run(&values, |oracle, &value| {
            // The default format is never printed, so its name is not found by disassembling.
            if kind == "Format" && value == 1 && set.generation() >= Generation::Gfx10 {
                return Some("BUF_FMT_8_UNORM".to_owned());
            }
            [value, if has_operations { value | 0x10 } else { value }].into_iter().find_map(|value| {
                let text = oracle.disassemble(Code { bits: place.set(form.code.bits, value), ..form.code })?;
                text.split(['(', ')', '[', ']', ',']).find(|word| word.starts_with(start)).map(str::to_owned)
            })
        })?;
        lines.extend(
            values.iter().zip(names).filter_map(|(value, name)| Some(format!("name {kind} {value:3} {}", name?))),
        );
    }
    Ok(lines)
}

/// Lines for the hardware registers that the set takes under a name from `others`, though it prints another.
pub fn older_registers(oracle: &mut Oracle, own: &[String], others: &BTreeSet<String>) -> Result<Vec<String>> {
    let is_own = |name: &&String| own.iter().any(|line| line.ends_with(&format!(" {name}")));
    let shorter: BTreeSet<String> = others.iter().map(|name| name.replacen("_WAVE_", "_", 1)).collect();
    let foreign: Vec<&String> =
        others.union(&shorter).filter(|name| name.starts_with("HW_REG_") && !is_own(name)).collect();
    let lines = oracle.run(&foreign, |oracle, name| {
        let code = oracle.assemble(&format!("s_getreg_b32 s0, hwreg({name})"))?;
        Some(format!("synonym HardwareRegister {:3} {name}", code.bits & 63))
    })?;
    Ok(lines.into_iter().flatten().filter(|_| own.iter().any(|line| line.contains("HW_REG_"))).collect())
}

/// Parts of names, and what stands for them in AMD's earlier manuals and tools.
const RESPELLINGS: [(&str, &str); 17] = [
    ("accvgpr_read_b32", "accvgpr_read"),
    ("accvgpr_write_b32", "accvgpr_write"),
    ("accvgpr_mov_b32", "accvgpr_mov"),
    ("_t_", "_tru_"),
    ("_rsub_", "_subrev_"),
    ("_nc_u64", "_u64"),
    ("_sub_clamp_", "_csub_"),
    ("_add3_", "_add3_nc_"),
    ("_xad_", "_xor_add_"),
    ("_p2_f32", "_p2_new_f32"),
    ("_flt", "_num_flt"),
    ("image_bvh", "bvh"),
    ("bf16_1k", "bf16"),
    ("_bf8_bf8", "bf8bf8"),
    ("_bf8_fp8", "bf8fp8"),
    ("_fp8_bf8", "fp8bf8"),
    ("_fp8_fp8", "fp8fp8"),
];

/// Names that may stand for an instruction, each with the operands to try it with.
#[derive(Default)]
pub struct Candidates(BTreeMap<String, BTreeSet<String>>);

impl Candidates {
    pub fn add(&mut self, form: &Form) {
        let name = stem(&form.text.mnemonic);
        let mut spellings = vec![name.to_owned()];
        spellings.extend(
            RESPELLINGS.iter().filter(|(part, _)| name.contains(part)).map(|(part, other)| name.replace(part, other)),
        );
        if name.contains("mfma") {
            // The older style has no underscore before the types of the sources.
            let older = ["f32", "f64", "f16", "bf16", "xf32", "i8"]
                .iter()
                .filter_map(|kind| name.strip_suffix(&format!("_{kind}")).map(|start| format!("{start}{kind}")));
            spellings.extend(older);
        }
        let halved = form.text.to_string().split_off(form.text.mnemonic.len());
        // Some sets take a name only without the halves of registers.
        let mut operands = halved.replace(".l", "");
        // gfx12 has another name for this wait, and `unorm` only with a sampler.
        operands = operands.replace("wait_vdst:0", "").replace("unorm", "");
        // From gfx12 on, a buffer's last operand cannot be a constant.
        if let Some((first, last)) =
            operands.rsplit_once(", ").filter(|_| name.trim_start_matches('t').starts_with("buffer_"))
        {
            operands = format!("{first}, s0 {}", last.split_once(' ').unwrap_or_default().1);
        }
        for spelling in spellings.into_iter().filter(|_| !operands.contains("::") && !name.starts_with("v_dual")) {
            self.0.entry(spelling).or_default().extend([operands.clone(), halved.clone()]);
        }
    }

    /// Lines such as `alias s_load_dword s_load_b32`.
    pub fn aliases(&self, oracle: &mut Oracle, forms: &[Form]) -> Result<Vec<String>> {
        let own: BTreeSet<&str> = forms.iter().map(|form| stem(&form.text.mnemonic)).collect();
        let foreign: Vec<_> = self.0.iter().filter(|(name, _)| !own.contains(name.as_str())).collect();
        let lines = oracle.run(&foreign, |oracle, (name, samples)| {
            let shortest_first = samples.iter().map(|operands| (operands.len(), operands)).collect::<BTreeSet<_>>();
            // The shortest may all use something that this set lacks, so some of every length are tried.
            let spread = shortest_first.iter().skip(3).step_by(samples.len().div_ceil(12));
            let mut tried = shortest_first.iter().take(3).chain(spread);
            let code = tried.find_map(|sample| oracle.assemble(&format!("{name}{}", sample.1)))?;
            let meant = stem(oracle.disassemble(code)?.split(' ').next()?);
            own.contains(meant).then(|| format!("alias {name} {meant}"))
        })?;
        Ok(lines.into_iter().flatten().collect())
    }
}
