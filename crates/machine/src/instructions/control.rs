//! Branches, calls and returns.

use warpsmith_base::{Diagnostic, Result};

use super::memory::{load_field, store_field};
use super::{U32, U64, system};
use crate::ErrorKind;
use crate::decode::{Arg, Decoder, Symbol};
use crate::error::fault;
use crate::program::{BlockId, Call, Callee, Exit, Field};
use crate::step::step;
use crate::warp::first_lane;

fn label(d: &mut Decoder<'_>, arg: &Arg<'_>) -> Result<BlockId> {
    match *arg {
        Arg::Label(label) => Ok(d.label(label)),
        _ => Err(d.expected("a label", arg)),
    }
}

pub fn branch(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.take("uni");
    if name == "bra" {
        let target = d.arg(0).and_then(|target| label(d, target))?;
        d.emit_branch(target);
        return Ok(());
    }
    d.require(&["idx"])?;
    let (index, list) = (d.source(0, U32)?, d.arg(1)?);
    let Arg::List(labels) = list else { return Err(d.expected("a `.branchtargets` list", list)) };
    let targets = labels.iter().map(|target| label(d, target)).collect::<Result<_>>()?;
    d.end_block(|_| Exit::Table { index, targets });
    Ok(())
}

pub fn leave(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.take("uni");
    match name {
        "ret" => return d.emit_return(),
        "exit" => d.end_block(|_| Exit::End),
        _ => {
            let deed = format!("reaches `{name}`");
            d.emit(step(move |_, _, mask| fault(ErrorKind::Trap, first_lane(mask), &deed)));
        }
    }
    Ok(())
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

/// Where an argument or a result lies in the caller's frame, and whether it was given a place only now.
fn field(d: &mut Decoder<'_>, arg: &Arg<'_>) -> (Field, bool) {
    match *arg {
        Arg::Symbol(Symbol::InFrame(field), 0) => (field, false),
        _ => (d.new_field(d.declared_type(arg).map_or(8, |ty| ty.bytes())), true),
    }
}

pub fn call(d: &mut Decoder<'_>) -> Result<()> {
    d.take("uni");
    let mut index = 0;
    let (results, target) = (list(d, &mut index)?, d.arg(index)?);
    index += 1;
    let given = list(d, &mut index)?;
    d.ignore_args();
    let mut arguments = Vec::new();
    for argument in given {
        let (field, is_new) = field(d, argument);
        arguments.push(field);
        if is_new {
            store_field(d, argument, field)?;
        }
    }
    let places: Vec<_> = results.iter().map(|result| field(d, result)).collect();
    enter(d, target, arguments, places.iter().map(|(field, _)| *field).collect())?;
    let mut in_registers = results.iter().zip(places).filter(|(_, (_, is_new))| *is_new);
    in_registers.try_for_each(|(result, (field, _))| load_field(d, result, field))
}

fn enter(d: &mut Decoder<'_>, target: &Arg<'_>, arguments: Vec<Field>, results: Vec<Field>) -> Result<()> {
    let callee = if let Arg::Symbol(Symbol::Function(index), 0) = *target {
        let function = &d.module.syntax.functions[index];
        let (name, wanted) = (&d.module.syntax[function.name], function.parameters.len());
        if function.is_kernel {
            return Err(Diagnostic::new(format!("`{name}` is a kernel, and cannot be called")));
        } else if wanted != arguments.len() {
            return Err(Diagnostic::new(format!(
                "`{name}` has {wanted} parameters, but the call gives {}",
                arguments.len()
            )));
        } else if function.body.is_none() {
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
