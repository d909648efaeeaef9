//! What `-lto` does to the calls between modules, as edits of the linked text.
//!
//! Small functions are inlined, such as those behind each of Numba's operations on halves. And a call of a function that
//! returns nothing may name a result, as Numba's calls of C do: LLVM's linker lets it, but PTX does not.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::{Source, Span};
use warpsmith_ptx::syntax::{Function, Instruction, Module, Name, Operand, Statement};
use warpsmith_ptx::{Space, Type};

use crate::lto_ir;

const MAX_INLINED_STATEMENTS: usize = 128;

type Edit = (Range<usize>, String);

pub fn optimize(source: Source<'_>, module: &Module) -> Vec<u8> {
    let defined = module.functions.iter().filter(|function| function.body.is_some() && !function.is_kernel);
    let functions = defined.map(|function| (function.name, function)).collect();
    let program = Program { source, module, functions, always_inlined: lto_ir::always_inlined(source.bytes).collect() };
    let mut edits = Vec::new();
    for function in &module.functions {
        let widths = Widths::of(module, function);
        for scope in function.statements().split(|statement| matches!(statement, Statement::Open)).skip(1) {
            let Some(end) = scope.iter().position(|statement| matches!(statement, Statement::Close)) else { continue };
            let Some(site) = program.call_site(&scope[..end]) else { continue };
            edits.extend(program.inline(&site, &widths).unwrap_or_else(|| program.drop_missing_result(&site)));
        }
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut text = Vec::new();
    let mut copied = 0;
    for (range, replacement) in edits {
        text.extend(&source.bytes[copied..range.start]);
        text.extend(replacement.bytes());
        copied = range.end;
    }
    text.extend(&source.bytes[copied..]);
    text
}

struct Program<'a> {
    source: Source<'a>,
    module: &'a Module,
    functions: FxHashMap<Name, &'a Function>,
    always_inlined: FxHashSet<&'a [u8]>,
}

/// A call in a scope of its own, as compilers write it, with the stores of its arguments and the loads of its result.
struct CallSite<'a> {
    instructions: Vec<&'a Instruction>,
    call: &'a Instruction,
    callee: &'a Function,
    result: Option<Name>,
    arguments: Vec<Name>,
}

/// The register that stands for a `.param` variable, and its bits.
type Homes = FxHashMap<Name, (String, u32)>;

impl<'a> Program<'a> {
    fn range(&self, span: Span) -> Range<usize> {
        let base = self.source.span(0..0).start;
        (span.start - base) as usize..(span.end - base) as usize
    }

    fn text(&self, span: Span) -> Option<&'a str> {
        str::from_utf8(&self.source.bytes[self.range(span)]).ok()
    }

    fn is_call(&self, instruction: &Instruction) -> bool {
        matches!(&self.module[instruction.opcode], "call" | "call.uni")
    }

    fn call_site(&self, scope: &'a [Statement]) -> Option<CallSite<'a>> {
        let mut instructions = Vec::new();
        let mut variables = Vec::new();
        for statement in scope {
            match statement {
                Statement::Instruction(instruction) => instructions.push(instruction),
                Statement::Declare(variable) if variable.space == Space::Param => variables.push(variable.name),
                _ => {}
            }
        }
        let calls: Vec<_> = instructions.iter().copied().filter(|it| self.is_call(it)).collect();
        let [call @ Instruction { guard: None, .. }] = calls[..] else { return None };
        let (results, callee, arguments) = match &call.operands[..] {
            [Operand::List(results), Operand::Name(callee), Operand::List(arguments)] => {
                (&results[..], callee, arguments)
            }
            [Operand::Name(callee), Operand::List(arguments)] => (&[][..], callee, arguments),
            _ => return None,
        };
        let variable = |operand: &Operand| match operand {
            Operand::Name(name) if variables.contains(name) => Some(*name),
            _ => None,
        };
        let result = match results {
            [] => None,
            [only] => Some(variable(only)?),
            _ => return None,
        };
        let arguments = arguments.iter().map(variable).collect::<Option<_>>()?;
        Some(CallSite { instructions, call, callee: self.functions.get(callee)?, result, arguments })
    }

    fn drop_missing_result(&self, site: &CallSite<'_>) -> Vec<Edit> {
        let Some(result) = site.result.filter(|_| site.callee.results.is_empty()) else { return Vec::new() };
        let arguments: Vec<&str> = site.arguments.iter().map(|name| &self.module[*name]).collect();
        let call = format!("call.uni {}, ({});", &self.module[site.callee.name], arguments.join(", "));
        let uses = site.instructions.iter().filter(|it| mentions(it, |name| name == result));
        uses.map(|it| (self.range(it.span), if self.is_call(it) { call.clone() } else { String::new() })).collect()
    }

    /// None unless the callee is small or asks for it, calls nothing, has only registers, and passes only scalars.
    fn inline(&self, site: &CallSite<'_>, widths: &Widths<'_>) -> Option<Vec<Edit>> {
        let callee = site.callee;
        let fits = callee.parameters.len() == site.arguments.len() && callee.results.len() <= 1;
        let is_small = callee.statements().len() <= MAX_INLINED_STATEMENTS;
        let is_wanted = is_small || self.always_inlined.contains(self.module[callee.name].as_bytes());
        if !fits || !is_wanted || !callee.directives.is_empty() {
            return None;
        }
        let tag = format!("inlined{}", site.call.span.start);
        let mut declarations = String::new();
        let mut inner = Homes::default();
        let mut outer = Homes::default();
        let passed = callee.parameters.iter().zip(site.arguments.iter().copied().map(Some));
        for (index, (own, callers)) in passed.chain(callee.results.iter().zip([site.result])).enumerate() {
            let bits =
                Some(own.ty.bits()).filter(|bits| matches!(bits, 32 | 64) && u64::from(*bits) == 8 * own.size)?;
            let register = format!("%{tag}_{index}");
            declarations += &format!(".reg .b{bits} {register}; ");
            outer.extend(callers.map(|name| (name, (register.clone(), bits))));
            inner.insert(own.name, (register, bits));
        }
        let start = self.range(site.instructions.first()?.span).start;
        let mut edits = vec![(start..start, declarations)];
        for instruction in &site.instructions {
            let replacement = match site.result {
                _ if self.is_call(instruction) => self.body(callee, &inner, &format!("$L__{tag}"))?,
                Some(result) if callee.results.is_empty() && mentions(instruction, |name| name == result) => {
                    String::new()
                }
                _ => self.in_registers(instruction, &outer, widths)?,
            };
            edits.push((self.range(instruction.span), replacement));
        }
        Some(edits)
    }

    /// In a scope, so that its registers hide the caller's. Its labels start with `end`, which is the label after it.
    fn body(&self, callee: &Function, homes: &Homes, end: &str) -> Option<String> {
        let widths = Widths::of(self.module, callee);
        let mut text = String::from("{\n");
        for statement in callee.statements() {
            let line = match statement {
                Statement::Open => "{".to_owned(),
                Statement::Close => "}".to_owned(),
                Statement::Label(name, _) => format!("{end}{}:", &self.module[*name]),
                Statement::Declare(it) if it.space == Space::Reg && it.vector == 1 && !it.is_array => {
                    let ty = if it.ty == Type::Pred { "pred".to_owned() } else { format!("b{}", it.ty.bits()) };
                    let count = it.numbered.map(|count| format!("<{count}>")).unwrap_or_default();
                    format!(".reg .{ty} {}{count};", &self.module[it.name])
                }
                Statement::Instruction(it) if self.module[it.opcode].starts_with("ret") => {
                    Some(format!("bra {end};")).filter(|_| it.guard.is_none())?
                }
                Statement::Instruction(it) if self.module[it.opcode].starts_with("bra") => {
                    let [Operand::Name(label)] = it.operands[..] else { return None };
                    format!("{}{end}{};", self.text(it.span)?.rsplit_once(&self.module[label])?.0, &self.module[label])
                }
                Statement::Instruction(it) if self.stands_alone(it, &widths, homes) => {
                    self.in_registers(it, homes, &widths)?
                }
                // With a line table, reports and profilers would take the caller's next lines for the callee's.
                _ => return None,
            };
            text += &format!("\t{line}\n");
        }
        Some(format!("{text}{end}:\n\t}}"))
    }

    /// Whether it means the same in another function: it needs no frame, and names only registers and its parameters.
    fn stands_alone(&self, instruction: &Instruction, widths: &Widths<'_>, homes: &Homes) -> bool {
        let root = self.module[instruction.opcode].split('.').next();
        let is_foreign = |name| {
            let text = &self.module[name];
            !(homes.contains_key(&name) || widths.of_register(text).is_some() || text.starts_with('%'))
        };
        !matches!(root, Some("call" | "alloca" | "stacksave" | "stackrestore")) && !mentions(instruction, is_foreign)
    }

    /// The instruction, but a move if it loads or stores one of `homes`. None if it uses one in another way.
    fn in_registers(&self, instruction: &Instruction, homes: &Homes, widths: &Widths<'_>) -> Option<String> {
        let text = self.text(instruction.span)?;
        if !mentions(instruction, |name| homes.contains_key(&name)) {
            return Some(text.to_owned());
        }
        let home = |address: &[Operand]| match address {
            [Operand::Name(name) | Operand::Offset(name, 0)] => homes.get(name),
            _ => None,
        };
        let (access, type_name) =
            self.module[instruction.opcode].rsplit_once('.').filter(|_| instruction.guard.is_none())?;
        let ty = Type::from_name(type_name)?;
        let bits = ty.bits();
        // Like `ld` and `st`, `cvt` takes registers that are wider than its type.
        let copy = |to: &str, from: &str, widths: [u32; 2]| {
            let letter = if ty.is_signed() { 's' } else { 'u' };
            match widths == [bits; 2] && bits >= 16 {
                true => Some(format!("mov.b{bits} {to}, {from};")),
                false => ty.is_integer().then(|| format!("cvt.{letter}{bits}.{letter}{bits} {to}, {from};")),
            }
        };
        match (access, &instruction.operands[..]) {
            ("ld.param", [Operand::Name(to), Operand::Address(address)]) => {
                let (from, width) = home(address).filter(|(_, width)| bits <= *width)?;
                copy(&self.module[*to], from, [widths.of_register(&self.module[*to])?, *width])
            }
            ("st.param", [Operand::Address(address), value]) => {
                let (to, _) = home(address).filter(|(_, width)| bits == *width)?;
                match value {
                    Operand::Name(from) => {
                        copy(to, &self.module[*from], [bits, widths.of_register(&self.module[*from])?])
                    }
                    Operand::Constant(constant) => Some(format!("mov.b{bits} {to}, {};", constant.bits_as(ty) as i64)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

fn mentions(instruction: &Instruction, is_sought: impl Fn(Name) -> bool) -> bool {
    let mut found = false;
    instruction.operands.iter().for_each(|operand| operand.for_each_name(&mut |name| found |= is_sought(name)));
    found
}

/// The bits of each register of a function, or of each numbered series. None where its scopes disagree.
struct Widths<'a>(FxHashMap<&'a str, Option<u32>>);

impl<'a> Widths<'a> {
    fn of(module: &'a Module, function: &Function) -> Widths<'a> {
        let mut widths = FxHashMap::default();
        for register in function.variables().filter(|variable| variable.space == Space::Reg) {
            let bits = Some(register.ty.bits());
            widths
                .entry(&module[register.name])
                .and_modify(|known| *known = bits.filter(|_| *known == bits))
                .or_insert(bits);
        }
        Widths(widths)
    }

    fn of_register(&self, name: &str) -> Option<u32> {
        *self.0.get(name).or_else(|| self.0.get(name.trim_end_matches(|letter: char| letter.is_ascii_digit())))?
    }
}
