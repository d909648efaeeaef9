//! `nvvm.inline_ptx` becomes `llvm.inline_asm`.
//!
//! The operands are numbered `rw`, results, `ro`, predicate. An `rw` operand is an output and an input tied to it, and
//! each use of its value that the op dominates gets the output instead.

use std::io::Write;
use warpsmith_intrinsics::space;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::Result;
use warpsmith_ir::Space;

use crate::{Attr, Document, Op, Region, Type, Value, ValueList, Values};

/// PTX takes a pointer into one of these in a 32-bit register.
const SHORT_SPACES: [Space; 3] = [space::SHARED, space::TENSOR, space::CLUSTER];

pub fn convert_inline_ptx(document: &mut Document) -> Result<()> {
    convert(&mut document.root, &mut document.values)
}

pub(super) fn convert(root: &mut Op, values: &mut Values) -> Result<()> {
    let mut constants = FxHashSet::default();
    let mut is_needed = false;
    root.walk(&mut |op| {
        is_needed |= op.is("nvvm.inline_ptx");
        constants.extend(op.results.first().filter(|_| op.is("llvm.mlir.constant")));
    });
    if !is_needed {
        return Ok(());
    }
    let mut converter = Converter { values, constants, current: FxHashMap::default(), log: Vec::new() };
    root.regions.iter_mut().try_for_each(|region| converter.region(region))
}

struct Converter<'a> {
    values: &'a mut Values,
    constants: FxHashSet<Value>,
    /// The latest value of each `rw` operand.
    current: FxHashMap<Value, Value>,
    /// The changes to `current`, each with what it replaced.
    log: Vec<(Value, Value)>,
}

impl Converter<'_> {
    fn region(&mut self, region: &mut Region) -> Result<()> {
        let mut order = region.dominance_order();
        let reached: FxHashSet<usize> = order.iter().map(|&(block, _)| block).collect();
        order.extend((0..region.blocks.len()).filter(|block| !reached.contains(block)).map(|block| (block, 0)));
        let mut marks = vec![self.log.len()];
        for (block, depth) in order {
            marks.truncate(depth + 1);
            self.undo(marks[depth]);
            let ops = &mut region.blocks[block].ops;
            for op in std::mem::take(ops) {
                self.op(op, ops)?;
            }
            marks.push(self.log.len());
        }
        self.undo(marks[0]);
        Ok(())
    }

    fn undo(&mut self, mark: usize) {
        self.current.extend(self.log.drain(mark..).rev());
    }

    fn op(&mut self, mut op: Op, out: &mut Vec<Op>) -> Result<()> {
        let written = op.is("nvvm.inline_ptx").then(|| op.group("rw").to_vec());
        op.operands.iter_mut().for_each(|operand| *operand = *self.current.get(operand).unwrap_or(operand));
        op.regions.iter_mut().try_for_each(|region| self.region(region))?;
        let Some(written) = written else {
            out.push(op);
            return Ok(());
        };
        let updated: ValueList = written.iter().map(|&old| self.values.add(self.values[old].clone())).collect();
        self.emit(&op, &[&updated[..], &op.results].concat(), out)?;
        for (old, new) in written.into_iter().zip(updated) {
            self.log.push((old, self.current.insert(old, new).unwrap_or(old)));
        }
        Ok(())
    }

    fn emit(&mut self, op: &Op, outputs: &[Value], out: &mut Vec<Op>) -> Result<()> {
        let mut asm = Op::new("llvm.inline_asm", op.span);
        asm.operands = ["ro", "predicate", "rw"].iter().flat_map(|group| op.group(group)).copied().collect();
        asm.set("constraints", Attr::string(&self.constraints(op, outputs)?));
        asm.set("asm_string", Attr::String(template(op)?.into()));
        asm.set("has_side_effects", Attr::Unit);
        asm.set("asm_dialect", Attr::Int(0, Type::Int(64)));
        if outputs.len() <= 1 {
            asm.results.extend_from_slice(outputs);
            out.push(asm);
            return Ok(());
        }
        let whole = self.values.add(Type::structure(self.values.types(outputs)));
        asm.results.push(whole);
        out.push(asm);
        for (position, &output) in (0..).zip(outputs) {
            let mut extract = Op::new("llvm.extractvalue", op.span);
            extract.set("position", Attr::Ints(64, [position].into()));
            extract.operands.push(whole);
            extract.results.push(output);
            out.push(extract);
        }
        Ok(())
    }

    fn constraints(&self, op: &Op, outputs: &[Value]) -> Result<String> {
        let register = |value: Value| {
            let ty = &self.values[value];
            let help = "use an integer of 1, 16, 32, 64 or 128 bits, a float, a pointer, or a vector of such a size";
            constraint(ty).ok_or_else(|| op.fault(format!("cannot put {ty} in a PTX register")).with_help(help))
        };
        let mut all = Vec::new();
        for &output in outputs {
            all.push(format!("={}", register(output)?));
        }
        for &input in op.group("ro").iter().chain(op.group("predicate")) {
            let is_immediate = self.constants.contains(&input) && matches!(self.values[input], Type::Int(2..=64));
            all.push(if is_immediate { 'n' } else { register(input)? }.to_string());
        }
        all.extend((0..op.group("rw").len()).map(|output| output.to_string()));
        Ok(all.join(","))
    }
}

fn constraint(ty: &Type) -> Option<char> {
    let bits = match ty {
        Type::Int(1) => return Some('b'),
        Type::Pointer(space) if SHORT_SPACES.iter().any(|short| u32::from(short.0) == *space) => 32,
        Type::Pointer(_) => 64,
        Type::Vector(vector) if vector.shape.len() == 1 && vector.element != Type::Int(1) => {
            vector.shape[0].checked_mul(vector.element.bits()?.into())?
        }
        _ => ty.bits()?.into(),
    };
    match (bits, ty.element().is_float()) {
        (16, _) => Some('h'),
        (32, false) => Some('r'),
        (32, true) => Some('f'),
        (64, true) if ty.element().bits() == Some(64) => Some('d'),
        (64, _) => Some('l'),
        (128, _) => Some('q'),
        _ => None,
    }
}

/// The PTX with LLVM's `$N` for every placeholder, and the predicate in front.
fn template(op: &Op) -> Result<Vec<u8>> {
    let rw = op.group("rw").len();
    let results = op.results.len();
    let ro = op.group("ro").len();
    let total = rw + results + ro + op.group("predicate").len();
    let kinds = [("{$rw", "}", 0, rw), ("{$w", "}", rw, results), ("{$r", "}", rw + results, ro)];
    let kinds = [&kinds[..], &[("${", "}", 0, total), ("$", "", 0, total), ("%", "", 0, total)]].concat();
    let mut out = if total > rw + results + ro { format!("@${} ", total - 1).into_bytes() } else { Vec::new() };
    let mut rest = op.require("ptxCode", Attr::bytes)?;
    while !rest.is_empty() {
        let found = kinds.iter().find_map(|&(open, close, first, count)| {
            let digits = rest.strip_prefix(open.as_bytes())?;
            let (digits, after) = digits.split_at(digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let number = str::from_utf8(digits).ok().filter(|digits| !digits.is_empty())?.parse().unwrap_or(usize::MAX);
            Some((after.strip_prefix(close.as_bytes())?, (number < count).then(|| first + number)))
        });
        let (after, number) = match (found, rest) {
            (Some(found), _) => found,
            (None, [b'$', b'$', after @ ..]) | (None, [_, after @ ..]) => {
                out.extend(&rest[..rest.len() - after.len()]);
                rest = after;
                continue;
            }
            (None, []) => break,
        };
        let Some(number) = number else {
            let written = String::from_utf8_lossy(&rest[..rest.len() - after.len()]);
            let help = format!("it has {rw} rw operands, {results} results and {ro} ro operands, each counted from 0");
            return Err(op.fault(format!("has no operand for `{written}`")).with_help(help));
        };
        let needs_braces = after.first().is_some_and(u8::is_ascii_digit);
        // Writing to a vector cannot fail.
        let _ = if needs_braces { write!(out, "${{{number}}}") } else { write!(out, "${number}") };
        rest = after;
    }
    Ok(out)
}
