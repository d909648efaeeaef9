//! Wraps inline assembly, or the instruction of an intrinsic, in a kernel that the emulator can run for one wave.
//!
//! Each lane has a record with a word for each vector register. The kernel loads the arguments from it, and stores the
//! results back. An instruction follows the table's recipe in the plainest way, with every operand in a register.

use std::fmt::Write;
use std::ops::Range;

use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::isa::{Generation, Isa, Mnemonic};
use warpsmith_amdgpu::target::TargetId;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::{Context, Type};

use crate::{Call, Callee};

pub const RECORD_WORDS: usize = 256;
/// Lower ones hold the kernel's own values.
const FIRST_VECTOR: usize = 2;
const FIRST_SCALAR: usize = 8;

#[derive(Clone, Copy)]
pub struct Gpu {
    pub target: TargetId,
    pub isa: Isa,
}

impl Gpu {
    pub fn lanes(self) -> usize {
        if self.isa.wave64 { 64 } else { 32 }
    }

    fn vcc(self) -> &'static str {
        if self.isa.wave64 { "vcc" } else { "vcc_lo" }
    }
}

pub struct Fragment {
    gpu: Gpu,
    /// The vector registers of each argument, and of each leaf of the result.
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<(Range<usize>, Type)>,
    vectors: usize,
    scalars: usize,
    /// The statements that prepare the operands, the code itself, and those that collect its results.
    before: String,
    pub body: String,
    after: String,
}

/// The first word of each statement.
pub fn opcodes(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| !word.starts_with([';', '/']))
}

/// Those of the inputs, or of the outputs, without their marks.
fn constraints<'c>(context: &'c Context, call: &Call<'_>, of_outputs: bool) -> impl Iterator<Item = &'c str> {
    let all = if let Callee::Asm(id) = call.callee { &*context.asms[id].constraints } else { "" };
    let wanted = move |code: &&str| !code.is_empty() && !code.starts_with('~') && code.starts_with('=') == of_outputs;
    all.split(',').filter(wanted).map(|code| code.trim_start_matches(['=', '&']))
}

fn is_literal(constraint: &str) -> bool {
    matches!(constraint, "i" | "n" | "I" | "J" | "A" | "B" | "C")
}

/// The arguments that stand in the code as numbers.
pub fn literals(context: &Context, row: Option<&Row>, call: &Call<'_>) -> Vec<u64> {
    let by_row = row.iter().flat_map(|row| row.signature.split(' ').skip(1)).map(|ty| ty.starts_with('#'));
    let are_literal = by_row.chain(constraints(context, call, false).map(is_literal));
    call.arguments.iter().zip(are_literal).filter(|(_, is_literal)| *is_literal).map(|(it, _)| it.bits()).collect()
}

fn named(bank: char, registers: &Range<usize>) -> String {
    match registers.len() {
        1 => format!("{bank}{}", registers.start),
        _ => format!("{bank}[{}:{}]", registers.start, registers.end - 1),
    }
}

impl Fragment {
    /// `row` is `None` for inline assembly.
    pub fn new(gpu: Gpu, context: &Context, row: Option<&Row>, call: &Call<'_>) -> Result<Fragment> {
        let mut vectors = FIRST_VECTOR;
        let mut registers_for = |ty: Type| {
            let start = vectors.next_multiple_of(2);
            vectors = start + context.types.store_size(ty).div_ceil(4) as usize;
            start..vectors
        };
        let arguments = call.arguments.iter().map(|argument| registers_for(argument.ty)).collect();
        let results = context.types.leaves(call.result).map(|leaf| (registers_for(leaf.ty), leaf.ty)).collect();
        if vectors > RECORD_WORDS {
            return Err(Diagnostic::new("its operands have too many registers"));
        }
        let [before, body, after] = Default::default();
        let mut fragment = Fragment { gpu, arguments, results, vectors, scalars: FIRST_SCALAR, before, body, after };
        fragment.body = match row {
            Some(row) => fragment.instruction(row, call)?,
            None => fragment.assembly(context, call)?,
        };
        Ok(fragment)
    }

    fn vector(&self, position: usize) -> String {
        named('v', &self.arguments[position])
    }

    fn fresh_scalars(&mut self, count: usize) -> Range<usize> {
        let start = self.scalars.next_multiple_of(4);
        self.scalars = start + count;
        start..self.scalars
    }

    /// Scalar registers that get the first lane's value of some vector ones.
    fn scalar_copy(&mut self, from: Range<usize>) -> String {
        let scalars = self.fresh_scalars(from.len());
        scalars
            .clone()
            .zip(from)
            .for_each(|(to, from)| self.before += &format!("v_readfirstlane_b32 s{to}, v{from}\n"));
        named('s', &scalars)
    }

    /// Where the code leaves a leaf of the result.
    fn result(&mut self, leaf: usize, is_scalar: bool) -> String {
        let (vectors, ty) = self.results[leaf].clone();
        if ty == Type::I1 {
            self.after += &format!("v_cndmask_b32_e64 v{}, 0, 1, {}\n", vectors.start, self.gpu.vcc());
            return self.gpu.vcc().to_owned();
        }
        if !is_scalar {
            return named('v', &vectors);
        }
        let scalars = self.fresh_scalars(vectors.len());
        vectors.zip(scalars.clone()).for_each(|(to, from)| self.after += &format!("v_mov_b32 v{to}, s{from}\n"));
        named('s', &scalars)
    }

    fn start_as(&mut self, result: &str, position: usize) {
        let first = result.trim_start_matches(['s', 'v', '[']).split(':').next().and_then(|it| it.parse().ok());
        let opcode = if result.starts_with('s') { "v_readfirstlane_b32 s" } else { "v_mov_b32 v" };
        for (to, from) in (first.unwrap_or(0usize)..).zip(self.arguments[position].clone()) {
            self.before += &format!("{opcode}{to}, v{from}\n");
        }
    }

    fn instruction(&mut self, row: &Row, call: &Call<'_>) -> Result<String> {
        let float = call.arguments.iter().map(|argument| argument.ty).find(|ty| ty.is_float());
        let float = float.map_or(String::new(), |ty| format!("f{}", ty.bits()));
        let is_here = |name: &&str| {
            Mnemonic::named(name.as_bytes()).is_some_and(|it| it.sets().any(|set| set == self.gpu.isa.set))
        };
        let spellings = row.spellings(&float).unwrap_or_default();
        let lacking = || Diagnostic::new(format!("{} does not have it", self.gpu.target.processor));
        let opcode = spellings.split('|').find(is_here).ok_or_else(lacking)?;
        let results: Vec<String> = (0..self.results.len()).map(|leaf| self.result(leaf, row.has("scalar"))).collect();
        if row.name.ends_with(".tied") {
            self.start_as(&results[0], 2);
        }
        let number = |position: usize| call.arguments[position].bits();
        let recipe = match row.handler() {
            None => row.recipe.split_once(' ').unwrap_or_default().1.to_owned(),
            Some("div_scale") => format!("${} $1 $0", 1 - number(2)),
            Some("div_fmas") => {
                self.before += &format!("v_cmp_ne_u32 {}, 0, {}\n", self.gpu.vcc(), self.vector(3));
                "$0 $1 $2".to_owned()
            }
            Some("scaled_matrix") => {
                for (factor, format) in [(0, number(3)), (1, number(4))] {
                    let words = [8, 8, 6, 6].get(format as usize).copied().unwrap_or(4);
                    self.arguments[factor].end = self.arguments[factor].end.min(self.arguments[factor].start + words);
                }
                let bits = |bit: u32| number(5) >> bit & 1 | (number(7) >> bit & 1) << 1;
                format!("$0 $1 $2 $6 $8 op_sel={} op_sel_hi={} cbsz=$3 blgp=$4", bits(0), bits(1))
            }
            Some(_) => return Err(Diagnostic::new("it is no single instruction")),
        };
        let generation = match self.gpu.isa.generation() {
            Generation::Gfx9 => "gfx9:",
            Generation::Gfx10 => "gfx10:",
            Generation::Gfx11 => "gfx11:",
            _ => "gfx12:",
        };
        let position = |word: &str| usize::from(word.as_bytes()[1] - b'0');
        let mut sources = Vec::new();
        let mut modifiers: Vec<(&str, u64)> = Vec::new();
        for word in recipe.split_whitespace().map(|word| word.strip_prefix(generation).unwrap_or(word)) {
            match (word.split_once('='), word.split_once('/')) {
                _ if word.starts_with("gfx") => {}
                (Some(("keep", kept)), _) => self.start_as(&results[0], position(kept)),
                (Some((name, setting)), _) => {
                    let (value, shift) = setting.split_once("<<").unwrap_or((setting, "0"));
                    let value = value.parse().unwrap_or_else(|_| number(position(value))) << shift.parse().unwrap_or(0);
                    match modifiers.iter_mut().find(|(known, _)| *known == name) {
                        Some((_, known)) => *known |= value,
                        None => modifiers.push((name, value)),
                    }
                }
                (_, Some((shifted, distance))) => {
                    let (step, steps) = distance.split_at(distance.len() - 2);
                    let bits = step.parse().unwrap_or(0) * number(position(steps)) % 32;
                    let register = self.vector(position(shifted));
                    self.before += &format!("v_lshrrev_b32 {register}, {bits}, {register}\n");
                    sources.push(register);
                }
                _ if row.has("scalar") => sources.push(self.scalar_copy(self.arguments[position(word)].clone())),
                _ => sources.push(self.vector(position(word))),
            }
        }
        let modifiers: String = modifiers.iter().map(|&(name, value)| modifier(name, value, sources.len())).collect();
        Ok(format!("{opcode} {}{modifiers}", [results, sources].concat().join(", ")))
    }

    fn assembly(&mut self, context: &Context, call: &Call<'_>) -> Result<String> {
        let only_computes = |opcode: &str| {
            let others = ["global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_", "ds_", "s_load", "s_buffer"];
            let stays_in_wave = opcode.contains("permute") || opcode.contains("swizzle");
            stays_in_wave || !others.iter().chain(&["s_barrier", "s_endpgm"]).any(|start| opcode.starts_with(start))
        };
        if !opcodes(call.name).all(only_computes) {
            return Err(Diagnostic::new("it uses memory, ends its wave, or holds a barrier among other instructions"));
        }
        let [inputs, outputs] = [false, true].map(|it| constraints(context, call, it).collect::<Vec<_>>());
        if inputs.len() != self.arguments.len() || outputs.len() != self.results.len() {
            return Err(Diagnostic::new("its constraints do not match its operands"));
        }
        let unknown = |code: &str| Diagnostic::new(format!("it has the constraint `{code}`"));
        let mut operands = Vec::new();
        for (leaf, &code) in outputs.iter().enumerate() {
            matches!(code, "v" | "a" | "s").then_some(()).ok_or_else(|| unknown(code))?;
            operands.push(self.result(leaf, code == "s"));
        }
        for ((position, code), argument) in inputs.into_iter().enumerate().zip(&call.arguments) {
            operands.push(match (code, code.parse::<usize>()) {
                _ if is_literal(code) => argument.signed().to_string(),
                _ if argument.ty == Type::I1 => return Err(Diagnostic::new("it takes a mask of lanes")),
                ("v" | "a", _) => self.vector(position),
                ("s", _) => self.scalar_copy(self.arguments[position].clone()),
                (_, Ok(tied)) if tied < outputs.len() => {
                    self.start_as(&operands[tied], position);
                    operands[tied].clone()
                }
                _ => return Err(unknown(code)),
            });
        }
        // From the last, so that `$1` is not taken for the start of `$10`.
        let fill = |text: String, (number, operand): (usize, &String)| {
            text.replace(&format!("${{{number}}}"), operand).replace(&format!("${number}"), operand)
        };
        Ok(operands.iter().enumerate().rev().fold(call.name.replace("${:uid}", "0"), fill))
    }

    /// The kernel `fragment` takes the address of the records, and the mask of the active lanes.
    pub fn kernel(&self, flushes_subnormals: bool) -> String {
        let isa = self.gpu.isa;
        // This is more than any instruction needs before or after it.
        let settle = match isa.generation() {
            Generation::Gfx9 => "s_waitcnt 0\n.rept 5\ns_nop 7\n.endr\n",
            Generation::Gfx12 => "s_wait_loadcnt_dscnt 0\ns_wait_kmcnt 0\nv_nop\ns_wait_alu 0\n",
            _ => "s_waitcnt 0\nv_nop\ns_waitcnt_depctr 0\n",
        };
        let mut text = String::from(".text\n.globl fragment\n.p2align 8\n.type fragment,@function\nfragment:\n");
        let _ = write!(text, "s_load_dwordx4 s[4:7], s[0:1], 0\nv_mul_u32_u24 v0, {}, v0\n{settle}", 4 * RECORD_WORDS);
        for register in self.arguments.iter().cloned().flatten() {
            let _ = writeln!(text, "global_load_dword v{register}, v0, s[4:5] offset:{}", 4 * register);
        }
        let activate = if isa.wave64 { "s_mov_b64 exec, s[6:7]" } else { "s_mov_b32 exec_lo, s6" };
        let steps = [activate, &self.before, &self.body, &self.after];
        steps.into_iter().for_each(|step| _ = writeln!(text, "{settle}{step}"));
        text += settle;
        for register in self.results.iter().flat_map(|(registers, _)| registers.clone()) {
            let _ = writeln!(text, "global_store_dword v0, v{register}, s[4:5] offset:{}", 4 * register);
        }
        let vectors = self.vectors.next_multiple_of(8);
        let accumulators =
            if isa.set.has_unified_registers() { format!(".amdhsa_accum_offset {vectors}") } else { String::new() };
        let _ = write!(
            text,
            "s_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel fragment
            .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 16
            .amdhsa_next_free_vgpr {vectors}\n.amdhsa_next_free_sgpr 96\n{accumulators}
            .amdhsa_float_denorm_mode_32 {}\n.end_amdhsa_kernel\n",
            if flushes_subnormals { 0 } else { 3 }
        );
        text
    }
}

/// With the space before it. A list has an element for each of the `sources`, and may have one for the result.
fn modifier(name: &str, value: u64, sources: usize) -> String {
    let list = |length: usize| (0..length).map(|at| (value >> at & 1).to_string()).collect::<Vec<_>>().join(",");
    match name {
        "op_sel_hi" => format!(" {name}:[{}]", list(3)),
        _ if value == 0 => String::new(),
        "clamp" => " clamp".to_owned(),
        "op_sel" | "neg_lo" => format!(" {name}:[{}]", list(sources.min(3).max(value.ilog2() as usize + 1))),
        _ => format!(" {name}:{value}"),
    }
}
