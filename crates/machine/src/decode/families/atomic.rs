//! `atom` and `red`.

use warpsmith_base::Result;

use super::memory::ignore_cache_hints;
use crate::arithmetic::combine::Combine;
use crate::decode::decoder::Decoder;
use crate::decode::resolve::Arg;
use crate::program::{Atomic, Operation};

pub fn atomic(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let Some(combine) = d.take_with(Combine::from_name) else { return d.refuse() };
    let ty = d.ty()?;
    if ty.bits() < 16 {
        return d.refuse();
    }
    let space = d.space();
    let length = d.vector_length();
    let first = usize::from(name == "atom");
    d.ignore(|word| matches!(word, "relaxed" | "acquire" | "release" | "acq_rel" | "noftz" | "async"));
    ignore_cache_hints(d);
    let address = d.address(first, space)?;
    let values = d.elements(first + 1, length)?.iter().map(|value| d.read(value, ty)).collect::<Result<Vec<_>>>()?;
    let swapped = if combine == Combine::CompareAndSwap { d.source(first + 2, ty)? } else { values[0] };
    let results = if name == "red" || matches!(d.arg(0)?, Arg::Sink) { &[] } else { d.elements(0, length)? };
    let results = results.iter().map(|result| d.write(result, ty.bits())).collect::<Result<Vec<_>>>()?;
    d.emit_access(Operation::Atomic(Box::new(Atomic { combine, ty, address, values, swapped, results })));
    Ok(())
}
