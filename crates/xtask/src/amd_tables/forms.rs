//! Every form of every opcode of one instruction set.

use anyhow::{Result, bail};
use warpsmith_amdgpu_spec::{Encoding, Extension, Generation, InstructionSet, Layout};

use super::oracle::{Code, Oracle};
use super::sample::{OpcodeForm, Sample, choices};
use super::text::{Register, Text};
use super::{graphics, modifiers, operands};

const WAVE64: &str = "wavefrontsize64";
const HALVES: &str = "real-true16";

/// One way to write an opcode.
pub struct Form<'a> {
    pub job: OpcodeForm<'a>,
    pub text: Text,
    pub code: Code,
    pub operands: Vec<String>,
    pub modifiers: Vec<String>,
    pub pins: Vec<String>,
    free: u128,
}

impl<'a> Form<'a> {
    /// With no operands, modifiers or pins.
    pub fn plain(job: OpcodeForm<'a>, text: Text, code: Code) -> Form<'a> {
        Form { job, text, code, operands: Vec::new(), modifiers: Vec::new(), pins: Vec::new(), free: 0 }
    }

    /// Its line in the table.
    pub fn line(&self) -> String {
        let parts = [&self.operands, &self.modifiers, &self.pins].map(|words| words.join(" "));
        let line = format!("form {}", parts.join(" | "));
        line.trim_end_matches([' ', '|']).replace("  ", " ")
    }

    pub fn same_opcode(&self, other: &Form) -> bool {
        std::ptr::eq(self.job.layout, other.job.layout) && self.job.opcode == other.job.opcode
    }
}

pub fn discover<'a>(oracle: &mut Oracle, set: InstructionSet, layouts: &'a [Layout]) -> Result<Vec<Form<'a>>> {
    let mut jobs = Vec::new();
    for layout in layouts {
        let choices = choices(set.generation(), layout);
        for opcode in (0..1 << layout.opcode.width()).filter(|&opcode| is_own(layouts, layout, opcode)) {
            jobs.extend(choices.iter().map(|chosen| OpcodeForm { set, layout, opcode, chosen: chosen.clone() }));
        }
    }
    let mut forms = distinct(oracle, &jobs)?;
    if (Generation::Gfx10..=Generation::Gfx12).contains(&set.generation()) {
        add_wave64(&mut Oracle::new(set.name(), &[WAVE64]), &mut forms)?;
    }
    // llc sets these bits, and llvm-mc drops them.
    if let Some(form) =
        forms.iter_mut().find(|form| set == InstructionSet::Gfx90a && form.text.mnemonic == "buffer_wbl2")
    {
        form.modifiers.extend(["glc", "scc"].map(str::to_owned));
    }
    if set.generation() == Generation::Gfx12 {
        add_halves(set, layouts, jobs, &mut forms)?;
    }
    Ok(forms)
}

/// For gfx12, llvm-mc names the halves of registers only when asked to. An opcode gets its forms in both spellings.
fn add_halves<'a>(
    set: InstructionSet,
    layouts: &[Layout],
    mut jobs: Vec<OpcodeForm<'a>>,
    forms: &mut Vec<Form<'a>>,
) -> Result<()> {
    use Encoding::{Vinterp, Vop1, Vop2, Vop3, Vopc};
    jobs.retain(|job| matches!(job.layout.encoding, Vop1 | Vop2 | Vopc | Vop3 | Vinterp));
    let mut halved = distinct(&mut Oracle::new(set.name(), &[HALVES]), &jobs)?;
    add_wave64(&mut Oracle::new(set.name(), &[HALVES, WAVE64]), &mut halved)?;
    for mut form in halved {
        if let Some(whole) = forms.iter_mut().find(|whole| whole.same_opcode(&form)) {
            if whole.line() == form.line() {
                continue;
            }
            whole.pins.push("whole".to_owned());
            form.pins.push("halves".to_owned());
        }
        forms.push(form);
    }
    let place = |form: &Form| layouts.iter().position(|layout| std::ptr::eq(layout, form.job.layout));
    forms.sort_by_key(|form| (place(form), form.job.opcode));
    Ok(())
}

/// The highest opcodes of some layouts are the prefixes of others.
fn is_own(layouts: &[Layout], layout: &Layout, opcode: u32) -> bool {
    let bits = layout.value | layout.opcode.spread(opcode);
    let mut plain = layouts.iter().filter(|other| other.extension == Extension::Plain);
    let first = plain.find(|other| other.matches(bits));
    layout.encoding == Encoding::VopdY || first.is_some_and(|first| first.encoding == layout.encoding)
}

/// The jobs' forms, without those that an earlier form of the same opcode covers.
fn distinct<'a>(oracle: &mut Oracle, jobs: &[OpcodeForm<'a>]) -> Result<Vec<Form<'a>>> {
    let mut forms: Vec<Form> = Vec::new();
    for form in oracle.run(jobs, probe)?.into_iter().flatten() {
        let form = form?;
        let mut siblings = forms.iter().rev().take_while(|earlier| earlier.same_opcode(&form));
        if !siblings.any(|earlier| (earlier.code.bits ^ form.code.bits) & !earlier.free == 0) {
            forms.push(form);
        }
    }
    Ok(forms)
}

fn probe<'a>(oracle: &Oracle, job: &OpcodeForm<'a>) -> Option<Result<Form<'a>>> {
    if matches!(job.layout.encoding, Encoding::Image | Encoding::Sample | Encoding::Export) {
        return graphics::probe(oracle, job).map(Ok);
    }
    let Some(sample) = job.sample(oracle) else { return without_operands(oracle, job).map(Ok) };
    let operands: Vec<_> = (0..sample.fields.len()).map(|position| operands::describe(&sample, position)).collect();
    let modifiers = modifiers::find(&sample)?;
    let operands: Vec<_> = operands.into_iter().collect::<Option<_>>()?;
    let all = operands.iter().chain(modifiers.iter().map(|found| &found.described));
    let free = all.fold(job.layout.foreign, |free, described| free | described.free);
    let locked = modifiers.iter().fold(0, |locked, found| locked | found.locked);
    Some(pins(&sample, free, locked).map(|pins| Form {
        job: job.clone(),
        text: sample.text.clone(),
        code: sample.code,
        operands: operands.into_iter().map(|described| described.words).collect(),
        modifiers: modifiers.into_iter().map(|found| found.described.words).collect(),
        pins,
        free,
    }))
}

/// `v_nop_e64` and its kin, which llvm-mc takes, but prints without their suffix.
fn without_operands<'a>(oracle: &Oracle, job: &OpcodeForm<'a>) -> Option<Form<'a>> {
    let suffix = match (job.layout.encoding, job.layout.extension) {
        (Encoding::Vop3, Extension::Plain) => "_e64",
        (Encoding::Vop1, Extension::Sdwa) => "_sdwa",
        _ => return None,
    };
    let code = Code { bits: job.opcode_bits(), words: job.layout.words.into() };
    let name = format!("{}{suffix}", oracle.disassemble(code).filter(|text| !text.contains(' '))?);
    (oracle.assemble(&name)? == code).then(|| Form::plain(job.clone(), Text::new(&name, job.layout.encoding), code))
}

/// Names the bits that are always set, and those of a modifier that are always clear: `saddr=127`, `op_sel_hi.2=1`.
fn pins(sample: &Sample, free: u128, locked: u128) -> Result<Vec<String>> {
    let layout = sample.job.layout;
    let bits = sample.code.bits;
    let mut left = bits & !(free | layout.mask | layout.opcode.mask()) | locked;
    let mut pins = Vec::new();
    let (unused, shared): (Vec<_>, Vec<_>) = layout.places().partition(|(_, place)| place.mask() & free == 0);
    for (name, place) in unused {
        if place.mask() & left != 0 {
            pins.push(format!("{name}={}", place.get(bits)));
            left &= !place.mask();
        }
    }
    for (name, place) in shared {
        for (index, at) in place.places().enumerate() {
            if left >> at & 1 == 1 {
                pins.push(format!("{name}.{index}={}", bits >> at & 1));
                left &= !(1 << at);
            }
        }
    }
    if left != 0 {
        bail!("no field of {} holds the bits {left:#x} of `{}`", layout.name(), sample.text);
    }
    Ok(pins)
}

/// Finds the lane masks, which are twice as wide in wave64, and gives matrix instructions a form for each wave size.
fn add_wave64(oracle: &mut Oracle, forms: &mut Vec<Form>) -> Result<()> {
    let wide = oracle.run(forms, |oracle, form| {
        oracle.disassemble(form.code).map(|line| Text::new(line, form.job.layout.encoding).operands)
    })?;
    let mut jobs = Vec::new();
    for (form, wide) in forms.iter_mut().zip(wide) {
        let is_dual = matches!(form.job.layout.encoding, Encoding::VopdX | Encoding::VopdY);
        let pairs = form.text.operands.iter().zip(wide.iter().flatten()).zip(&mut form.operands);
        let mut reshaped = false;
        for ((narrow, _), words) in pairs.filter(|((narrow, wide), _)| narrow != wide) {
            match Register::parse(narrow) {
                Some(Register { file: 's', .. }) => *words = words.replacen(":1:", ":mask:", 1),
                register => reshaped |= register.is_some(),
            }
        }
        if is_dual || reshaped {
            form.pins.push("wave32".to_owned());
            jobs.extend(reshaped.then(|| form.job.clone()));
        }
    }
    for mut form in distinct(oracle, &jobs)? {
        form.pins.push("wave64".to_owned());
        let sibling = forms.iter().rposition(|other| other.same_opcode(&form));
        forms.insert(sibling.map_or(0, |at| at + 1), form);
    }
    Ok(())
}
