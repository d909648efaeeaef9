//! The first walk over a function: resolves names through their scopes, and lays out the frame.

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, Span};
use warpsmith_device::{Kernel, Launch, LineEntry, Origin, Watch};
use warpsmith_ptx::syntax::{Constant, Function, Instruction, Name, Operand, Statement, Variable};
use warpsmith_ptx::{Space, Type};
use warpsmith_sanitizer::Local;

use crate::image::{Image, Item};
use crate::program::Field;

/// An operand whose names are resolved. A register is an index into [`Body::registers`].
#[derive(Clone, Debug)]
pub enum Arg<'a> {
    Register(usize),
    Not(usize),
    /// `-%r.b0`, in a video instruction.
    Part {
        register: usize,
        selector: &'a str,
        negated: bool,
    },
    /// A register plus a constant.
    Sum(usize, i64),
    Symbol(Symbol<'a>, i64),
    Label(usize),
    /// What a call through a pointer takes its callee to be.
    Prototype(&'a Function),
    Constant(Constant),
    Sink,
    /// Not declared: a special register or a mistake.
    Unknown(&'a str),
    Address(Vec<Arg<'a>>),
    Vector(Vec<Arg<'a>>),
    List(Vec<Arg<'a>>),
    Pair(Vec<Arg<'a>>),
}

#[derive(Clone, Copy, Debug)]
pub enum Symbol<'a> {
    /// Global, constant or shared.
    Stored(&'a Variable),
    /// Local, or a parameter of a function or of a call.
    InFrame(Field),
    KernelParameter(u64),
    Function(usize),
}

pub struct Register<'a> {
    pub name: &'a str,
    pub ty: Type,
    /// At least the number of instructions that write it.
    pub writes: u32,
}

pub enum Line<'a> {
    Label(usize),
    Instruction { origin: Origin, guard: Option<Arg<'a>>, opcode: &'a str, args: Vec<Arg<'a>> },
}

/// A function's parameter or result. One declared `.reg` passes through the frame like the others.
pub struct Parameter<'a> {
    pub field: Field,
    register: Option<Arg<'a>>,
}

impl<'a> Parameter<'a> {
    pub fn in_register(&self) -> Option<(&Arg<'a>, Field)> {
        self.register.as_ref().map(|register| (register, self.field))
    }
}

#[derive(Default)]
pub struct Body<'a> {
    pub lines: Vec<Line<'a>>,
    pub registers: Vec<Register<'a>>,
    pub parameters: Vec<Parameter<'a>>,
    pub results: Vec<Parameter<'a>>,
    pub locals: Vec<Local>,
    pub gaps: u64,
    pub frame_size: u32,
    pub frame_align: u32,
}

#[derive(Clone, Copy)]
enum Binding<'a> {
    Registers(&'a Variable),
    Symbol(Symbol<'a>, Type),
    Label(usize),
    Targets(&'a [Name]),
    Prototype(&'a Function),
}

/// A name, and whether it is the stem of numbered registers.
type Key<'a> = (&'a str, bool);

#[derive(Default)]
struct Scope<'a> {
    declared: Vec<Key<'a>>,
    /// Where the frame will end after this scope.
    frame_end: u32,
}

struct Resolver<'a> {
    module: &'a Image,
    body: Body<'a>,
    /// For each name, its bindings from the outermost, with the depth of their scopes.
    bindings: FxHashMap<Key<'a>, Vec<(usize, Binding<'a>)>>,
    scopes: Vec<Scope<'a>>,
    /// By declaration, number and component.
    register_ids: FxHashMap<(Span, u32, u32), usize>,
    frame_end: u32,
    has_gaps: bool,
    /// Whether the operand at hand may be written.
    may_write: bool,
}

/// `kernel` is the function's signature, if it is one.
pub fn body<'a>(module: &'a Image, function: &'a Function, kernel: Option<&Kernel>, watch: Watch) -> Result<Body<'a>> {
    let mut resolver = Resolver {
        module,
        body: Body { frame_align: 16, ..Body::default() },
        bindings: FxHashMap::default(),
        scopes: vec![Scope::default()],
        register_ids: FxHashMap::default(),
        frame_end: 0,
        has_gaps: watch == Watch::Sanitize,
        may_write: true,
    };
    if let Some(kernel) = kernel {
        for (variable, parameter) in function.parameters.iter().zip(&kernel.parameters) {
            resolver.bind(
                variable.name,
                false,
                Binding::Symbol(Symbol::KernelParameter(parameter.offset), variable.ty),
            );
        }
    } else {
        resolver.body.results = resolver.parameters(&function.results)?;
        resolver.body.parameters = resolver.parameters(&function.parameters)?;
    }
    resolver.statements(function.statements())?;
    Ok(resolver.body)
}

/// The labels of each scope, by the index of its first statement. They may be used before they are declared.
fn labels_by_scope(statements: &[Statement]) -> FxHashMap<usize, Vec<usize>> {
    let mut labels = FxHashMap::<usize, Vec<usize>>::default();
    let mut open = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        match statement {
            Statement::Open => open.push(index + 1),
            Statement::Close => drop(open.pop()),
            Statement::Label(..) | Statement::Targets(..) => {
                labels.entry(open.last().copied().unwrap_or(0)).or_default().push(index);
            }
            _ => {}
        }
    }
    labels
}

impl<'a> Resolver<'a> {
    fn statements(&mut self, statements: &'a [Statement]) -> Result<()> {
        let labels = labels_by_scope(statements);
        let mut line = None;
        for (index, statement) in statements.iter().enumerate() {
            for &label in labels.get(&index).into_iter().flatten() {
                self.bind_label(label, &statements[label])?;
            }
            match statement {
                Statement::Open => self.scopes.push(Scope { declared: Vec::new(), frame_end: self.frame_end }),
                Statement::Close => {
                    let scope = self.scopes.pop().unwrap_or_default();
                    for key in scope.declared {
                        self.bindings.get_mut(&key).and_then(Vec::pop);
                    }
                    self.frame_end = scope.frame_end;
                }
                Statement::Declare(variable) => self.declare(variable)?,
                Statement::Label(..) => {
                    self.body.lines.push(Line::Label(index));
                }
                Statement::Targets(..) => {}
                Statement::Prototype(prototype) => self.bind(prototype.name, false, Binding::Prototype(prototype)),
                Statement::Loc(loc) => {
                    line = (loc.line != 0).then_some(LineEntry { file: loc.file, line: loc.line, column: loc.column })
                }
                Statement::Instruction(instruction) => {
                    self.instruction(instruction, Origin { span: instruction.span, line })
                }
            }
        }
        Ok(())
    }

    fn bind(&mut self, name: Name, numbered: bool, binding: Binding<'a>) {
        let key = (&self.module.syntax[name], numbered);
        let depth = self.scopes.len() - 1;
        self.bindings.entry(key).or_default().push((depth, binding));
        self.scopes[depth].declared.push(key);
    }

    fn bind_label(&mut self, index: usize, statement: &'a Statement) -> Result<()> {
        match statement {
            Statement::Targets(name, targets) => self.bind(*name, false, Binding::Targets(targets)),
            Statement::Label(name, span) => {
                let text = &self.module.syntax[*name];
                if self.innermost((text, false)).is_some_and(|(depth, _)| depth == self.scopes.len() - 1) {
                    return Err(Diagnostic::at(*span, format!("`{text}` is defined twice")));
                }
                self.bind(*name, false, Binding::Label(index));
            }
            _ => {}
        }
        Ok(())
    }

    fn parameters(&mut self, variables: &'a [Variable]) -> Result<Vec<Parameter<'a>>> {
        let parameter = |variable: &'a Variable| {
            let field = self.allocate(variable)?;
            let register = (variable.space == Space::Reg)
                .then(|| self.registers(variable, &self.module.syntax[variable.name], 0, ""));
            let in_frame = Binding::Symbol(Symbol::InFrame(field), variable.ty);
            self.bind(variable.name, false, if register.is_some() { Binding::Registers(variable) } else { in_frame });
            Ok(Parameter { field, register })
        };
        variables.iter().map(parameter).collect()
    }

    fn declare(&mut self, variable: &'a Variable) -> Result<()> {
        let binding = match variable.space {
            Space::Reg => Binding::Registers(variable),
            Space::Local | Space::Param => Binding::Symbol(Symbol::InFrame(self.allocate(variable)?), variable.ty),
            _ => Binding::Symbol(Symbol::Stored(variable), variable.ty),
        };
        if variable.space == Space::Local {
            // Its address may outlive its scope.
            self.scopes.iter_mut().for_each(|scope| scope.frame_end = self.frame_end);
        }
        self.bind(variable.name, variable.numbered.is_some(), binding);
        Ok(())
    }

    fn allocate(&mut self, variable: &Variable) -> Result<Field> {
        let mut offset = u64::from(self.frame_end).next_multiple_of(variable.align.into());
        let mut end = (offset + variable.size).next_multiple_of(4);
        if self.has_gaps && variable.space == Space::Local {
            // Its gaps must not lie where the arguments of an earlier call do.
            let label = format!("the local variable `{}`", &self.module.syntax[variable.name]);
            let local = Local::after(self.body.frame_size.into(), label, variable.size, variable.align.into());
            let guarded_end = local.with_gaps().end.next_multiple_of(4);
            self.body.gaps += guarded_end - end;
            offset = local.offset;
            end = guarded_end;
            self.body.locals.push(local);
        }
        if (end - self.body.gaps).max(variable.align.into()) > u64::from(Launch::MAX_LOCAL_BYTES) {
            return Err(Diagnostic::at(variable.span, "this takes the frame over the limit of 512 KiB for a thread"));
        }
        self.frame_end = end as u32;
        self.body.frame_size = self.body.frame_size.max(self.frame_end);
        self.body.frame_align = self.body.frame_align.max(variable.align);
        Ok(Field { offset: offset as u32, size: variable.size as u32, align: variable.align })
    }

    fn instruction(&mut self, instruction: &'a Instruction, origin: Origin) {
        let opcode = &self.module.syntax[instruction.opcode];
        let mut args = Vec::with_capacity(instruction.operands.len());
        // Only the first operand is written, but for the total of a load from tensor memory.
        let results = 1 + usize::from(opcode.starts_with("tcgen05.ld"));
        for (index, operand) in instruction.operands.iter().enumerate() {
            self.may_write = index < results && !matches!(operand, Operand::Address(_));
            args.push(self.operand(operand));
        }
        self.may_write = false;
        let guard = instruction.guard.as_ref().map(|guard| self.operand(guard));
        self.body.lines.push(Line::Instruction { origin, guard, opcode, args });
    }

    fn operand(&mut self, operand: &Operand) -> Arg<'a> {
        let mut each = |parts: &[Operand]| parts.iter().map(|part| self.operand(part)).collect();
        let name = match operand {
            Operand::Constant(constant) => return Arg::Constant(*constant),
            Operand::Sink => return Arg::Sink,
            Operand::Address(parts) => return Arg::Address(each(parts)),
            Operand::Vector(parts) => return Arg::Vector(each(parts)),
            Operand::List(parts) => return Arg::List(each(parts)),
            Operand::Pair(parts) => return Arg::Pair(each(&parts[..])),
            Operand::Name(name) | Operand::Not(name) | Operand::Negated(name) => *name,
            Operand::Offset(name, _) | Operand::Element(name, _) => *name,
        };
        let (arg, element) = self.name(name);
        match (operand, arg) {
            (Operand::Name(_), arg) => arg,
            (Operand::Not(_), Arg::Register(register)) => Arg::Not(register),
            (Operand::Negated(_), Arg::Register(register)) => Arg::Part { register, selector: "", negated: true },
            (Operand::Negated(_), Arg::Part { register, selector, .. }) => {
                Arg::Part { register, selector, negated: true }
            }
            (Operand::Offset(_, offset), Arg::Register(register)) => Arg::Sum(register, *offset),
            (Operand::Offset(_, offset), Arg::Symbol(symbol, _)) => Arg::Symbol(symbol, *offset),
            (Operand::Element(_, index), Arg::Symbol(symbol, _)) => {
                Arg::Symbol(symbol, index.wrapping_mul(element.into()))
            }
            (_, Arg::Unknown(text)) => Arg::Unknown(text),
            (_, arg) => Arg::List(vec![arg]),
        }
    }

    /// What a name stands for, and for a variable the size of its elements.
    fn name(&mut self, name: Name) -> (Arg<'a>, u32) {
        let module = self.module;
        let text = &self.module.syntax[name];
        let (stem, suffix) = text.split_once('.').unwrap_or((text, ""));
        let arg = match self.lookup(stem) {
            Some((Binding::Registers(variable), number)) => self.registers(variable, text, number, suffix),
            Some((Binding::Symbol(symbol, ty), _)) if suffix.is_empty() => return (Arg::Symbol(symbol, 0), ty.bytes()),
            Some((Binding::Label(index), _)) => Arg::Label(index),
            Some((Binding::Prototype(prototype), _)) => Arg::Prototype(prototype),
            Some((Binding::Targets([first, ..]), _))
                if self.lookup(&module.syntax[*first]).is_none()
                    && let Some(&Item::Function(index)) = module.items.get(first) =>
            {
                Arg::Prototype(&module.syntax.functions[index])
            }
            Some((Binding::Targets(names), _)) => {
                let target = |name: &Name| match self.lookup(&module.syntax[*name]) {
                    Some((Binding::Label(index), _)) => Arg::Label(index),
                    _ => Arg::Unknown(&module.syntax[*name]),
                };
                Arg::List(names.iter().map(target).collect())
            }
            _ => match module.items.get(&name) {
                Some(&Item::Function(index)) => Arg::Symbol(Symbol::Function(index), 0),
                Some(&Item::Variable(index)) => {
                    let variable = &module.syntax.variables[index];
                    return (Arg::Symbol(Symbol::Stored(variable), 0), variable.ty.bytes());
                }
                None => Arg::Unknown(text),
            },
        };
        (arg, 0)
    }

    fn innermost(&self, key: Key<'a>) -> Option<(usize, Binding<'a>)> {
        self.bindings.get(&key)?.last().copied()
    }

    /// The binding of a name, and its number if it is one of a numbered range.
    fn lookup(&self, text: &'a str) -> Option<(Binding<'a>, u32)> {
        let mut best = self.innermost((text, false)).map(|(depth, binding)| (depth, binding, 0));
        let digits = text.bytes().rev().take_while(u8::is_ascii_digit).take(10).count();
        for split in text.len() - digits..text.len() {
            let (Some(ranges), Ok(number)) = (self.bindings.get(&(&text[..split], true)), text[split..].parse()) else {
                continue;
            };
            let has_number =
                |binding: &Binding<'_>| matches!(binding, Binding::Registers(all) if all.numbered > Some(number));
            if let Some(&(depth, binding)) = ranges.iter().rfind(|(_, binding)| has_number(binding))
                && best.is_none_or(|(other, ..)| depth > other)
            {
                best = Some((depth, binding, number));
            }
        }
        best.map(|(_, binding, number)| (binding, number))
    }

    fn registers(&mut self, variable: &Variable, text: &'a str, number: u32, suffix: &'a str) -> Arg<'a> {
        let mut component = |index| self.mention(variable, text, number, index);
        match (variable.vector, suffix) {
            (1, "") => Arg::Register(component(0)),
            (1, selector) => Arg::Part { register: component(0), selector, negated: false },
            (length, "") => Arg::Vector((0..length).map(component).map(Arg::Register).collect()),
            (length, _) => match ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|known| *known == suffix) {
                Some(index) if (index as u32) % 4 < length => Arg::Register(component(index as u32 % 4)),
                _ => Arg::Unknown(text),
            },
        }
    }

    fn mention(&mut self, variable: &Variable, name: &'a str, number: u32, component: u32) -> usize {
        let registers = &mut self.body.registers;
        let id = *self.register_ids.entry((variable.span, number, component)).or_insert_with(|| {
            registers.push(Register { name, ty: variable.ty, writes: 0 });
            registers.len() - 1
        });
        registers[id].writes += u32::from(self.may_write);
        id
    }
}
