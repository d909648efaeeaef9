//! `call`: matches arguments and results with their declarations, and passes those in registers through the frame.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ptx::Type;
use warpsmith_ptx::syntax::{Function, Variable};

use super::compare::select;
use super::memory::{load_elements, store_elements};
use super::{U64, system};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::{Arg, Parameter, Symbol};
use crate::image::Item;
use crate::operand::{Address, Destination};
use crate::program::{Call, Callee, Exit, Field, Kind, Operation, Transfer};

pub fn call(d: &mut Decoder<'_>) -> Result<()> {
    d.take("uni");
    let mut index = 0;
    let results = list(d, &mut index)?;
    let target = d.arg(index)?;
    index += 1;
    let arguments = list(d, &mut index)?;
    let declaration = declaration(d, target, index)?;
    let name = &d.module.syntax[declaration.name];
    if declaration.is_kernel {
        return Err(Diagnostic::new(format!("`{name}` is a kernel, and cannot be called")));
    }
    let argument_fields = fields(d, name, "parameter", arguments, &declaration.parameters)?;
    let result_fields = fields(d, name, "result", results, &declaration.results)?;
    for ((argument, field), declared) in arguments.iter().zip(&argument_fields).zip(&declaration.parameters) {
        match argument {
            _ if is_in_frame(argument) => {}
            Arg::Constant(_) if declared.ty.format().is_some() => {
                store_elements(d, field.address(), declared.ty, std::slice::from_ref(argument))?;
            }
            _ => store_field(d, argument, *field)?,
        }
    }
    enter(d, target, argument_fields, result_fields.clone())?;
    let mut in_registers = results.iter().zip(result_fields).filter(|(result, _)| !is_in_frame(result));
    in_registers.try_for_each(|(result, field)| load_field(d, result, field))
}

/// Loads those of a function's own parameters that are declared as registers.
pub fn receive_parameters(d: &mut Decoder<'_>) -> Result<()> {
    let mut in_registers = d.body.parameters.iter().filter_map(Parameter::in_register);
    in_registers.try_for_each(|(register, field)| load_field(d, register, field))
}

pub fn emit_return(d: &mut Decoder<'_>) -> Result<()> {
    for (register, field) in d.body.results.iter().filter_map(Parameter::in_register) {
        store_field(d, register, field)?;
    }
    d.end_block(|_| Exit::Return);
    Ok(())
}

fn is_in_frame(arg: &Arg<'_>) -> bool {
    matches!(arg, Arg::Symbol(Symbol::InFrame(_), 0))
}

/// The list in parentheses at `*index`, if there is one.
fn list<'a>(d: &mut Decoder<'a>, index: &mut usize) -> Result<&'a [Arg<'a>]> {
    if *index < d.arg_count()
        && let Arg::List(items) = d.arg(*index)?
    {
        *index += 1;
        return Ok(items);
    }
    Ok(&[])
}

/// The callee, or what the operand at `last` says that it is like.
fn declaration<'a>(d: &mut Decoder<'a>, target: &Arg<'_>, last: usize) -> Result<&'a Function> {
    let module = d.module;
    match *target {
        Arg::Symbol(Symbol::Function(index), 0) => return Ok(&module.syntax.functions[index]),
        Arg::Unknown(_) => return Err(d.expected("a function", target)),
        _ => {}
    }
    match d.arg(last)? {
        Arg::Prototype(prototype) => Ok(prototype),
        Arg::Symbol(Symbol::Stored(table), 0)
            if let Some(first) = table.relocations.first()
                && let Some(&Item::Function(index)) = module.items.get(&first.symbol) =>
        {
            Ok(&module.syntax.functions[index])
        }
        other => Err(d.expected("a `.callprototype` or a list of functions", other)),
    }
}

/// Where the arguments or the results lie in the caller's frame. ptxas wants each just as it is declared.
fn fields(
    d: &mut Decoder<'_>,
    callee: &str,
    what: &str,
    given: &[Arg<'_>],
    declared: &[Variable],
) -> Result<Vec<Field>> {
    if given.len() != declared.len() {
        let wanted = declared.len();
        let given = given.len();
        return Err(Diagnostic::new(format!("`{callee}` has {wanted} {what}s, but the call gives {given}")));
    }
    let field = |(at, (given, declared)): (usize, (&Arg<'_>, &Variable))| {
        let field = match *given {
            Arg::Symbol(Symbol::InFrame(field), 0) => field,
            _ => {
                let size = register_bytes(d, given).unwrap_or(declared.size.min(16) as u32);
                d.new_field(size, declared.align)
            }
        };
        let size = declared.size;
        let align = declared.align;
        // An array with no length takes any.
        if field.align == align && (u64::from(field.size) == size || size == 0) {
            return Ok(field);
        }
        let message =
            format!("{what} {at} of `{callee}` has {size} bytes at .align {align}, but the call gives {field}");
        Err(Diagnostic::new(message).with_related(declared.span, "its declaration"))
    };
    given.iter().zip(declared).enumerate().map(field).collect()
}

fn enter(d: &mut Decoder<'_>, target: &Arg<'_>, arguments: Vec<Field>, results: Vec<Field>) -> Result<()> {
    let callee = if let Arg::Symbol(Symbol::Function(index), 0) = *target {
        let function = &d.module.syntax.functions[index];
        if function.body.is_none() {
            let name = &d.module.syntax[function.name];
            return system::call(d, name, arguments, results.first().copied());
        }
        Callee::Direct(d.callee(index))
    } else {
        d.require_pointees(arguments.len());
        Callee::Pointer(d.read(target, U64)?)
    };
    d.end_block(|next| Exit::Call(Box::new(Call { callee, arguments, results, next })));
    Ok(())
}

/// The registers of a vector, or the one operand.
fn elements<'a, 'b>(arg: &'b Arg<'a>) -> &'b [Arg<'a>] {
    if let Arg::Vector(elements) = arg { elements } else { std::slice::from_ref(arg) }
}

fn register_bytes(d: &Decoder<'_>, arg: &Arg<'_>) -> Option<u32> {
    elements(arg).iter().map(|element| d.declared_type(element).map(Type::bytes)).sum()
}

/// The type in which each of an operand's elements passes through a frame.
fn element_type(d: &Decoder<'_>, arg: &Arg<'_>, field: Field) -> Result<Type> {
    match (elements(arg).len() as u32, field.size) {
        (count @ (1 | 2 | 4), size @ (1 | 2 | 4 | 8 | 16)) if size >= count => Ok(Type::Bits((8 * size / count) as u8)),
        _ => Err(d.expected("a `.param` variable", arg)),
    }
}

fn load_field(d: &mut Decoder<'_>, register: &Arg<'_>, field: Field) -> Result<()> {
    let address = field.address();
    if d.declared_type(register) != Some(Type::Pred) {
        return load_elements(d, address, element_type(d, register, field)?, elements(register));
    }
    let byte = d.scratch(32);
    let flag = d.flag(register)?;
    d.emit(byte_transfer(address, false, byte));
    let zero = d.constant(0, 32);
    d.emit(Kind::Equal.comparing(flag.not(), [byte.slot, zero]));
    Ok(())
}

fn store_field(d: &mut Decoder<'_>, value: &Arg<'_>, field: Field) -> Result<()> {
    let address = field.address();
    if d.declared_type(value) != Some(Type::Pred) {
        return store_elements(d, address, element_type(d, value, field)?, elements(value));
    }
    let byte = d.scratch(32);
    let condition = d.condition(value)?;
    let choices = [1, 0].map(|value| d.constant(value, 32));
    select(d, byte, choices, condition);
    d.emit(byte_transfer(address, true, byte));
    Ok(())
}

/// A predicate passes through a frame as a byte, which the sanitizer does not follow.
fn byte_transfer(address: Address, stores: bool, byte: Destination) -> Operation {
    Transfer { address, index: None, size: 1, stores, registers: vec![byte], trail: 0 }.into()
}
