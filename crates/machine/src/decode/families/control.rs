//! Branches and returns.

use warpsmith_base::Result;

use super::U32;
use super::call::emit_return;
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::program::{BlockId, Exit, Operation};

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
    let index = d.source(0, U32)?;
    let list = d.arg(1)?;
    let Arg::List(labels) = list else { return Err(d.expected("a `.branchtargets` list", list)) };
    let targets = labels.iter().map(|target| label(d, target)).collect::<Result<_>>()?;
    d.end_block(|_| Exit::Table { index, targets });
    Ok(())
}

pub fn leave(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.take("uni");
    match name {
        "ret" => return emit_return(d),
        "exit" => d.end_block(|_| Exit::End),
        "trap" => d.emit(Operation::Trap("trap")),
        _ => d.emit(Operation::Trap("brkpt")),
    }
    Ok(())
}
