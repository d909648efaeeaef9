//! Branches and returns.

use warpsmith_base::Result;
use warpsmith_device::{ErrorKind, fault};

use super::U32;
use crate::decode::{Arg, Decoder};
use crate::program::{BlockId, Exit};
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
