//! Loads, stores, fences and the stack.

use std::sync::atomic::Ordering;

use warpsmith_base::Result;
use warpsmith_ptx::{Space, Type};

use super::integer_type;
use super::moves::{extend, join, part_of};
use crate::decode::decoder::Decoder;
use crate::decode::resolve::{Arg, Symbol};
use crate::operand::{Address, Destination, Slot};
use crate::program::{Event, Operation, Preset, StackChange};

pub fn is_scope(word: &str) -> bool {
    matches!(word, "cta" | "cluster" | "gpu" | "sys")
}

/// Takes all that only advises a cache, with the operand that `.L2::cache_hint` brings.
pub fn ignore_cache_hints(d: &mut Decoder<'_>) {
    if d.take("L2::cache_hint") {
        d.ignore_args();
    }
    let is_operator =
        |word: &str| matches!(word, "nc" | "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "weak" | "mmio");
    d.ignore(|word| is_operator(word) || is_scope(word) || word.starts_with("L1::") || word.starts_with("L2::"));
}

/// The type and the elements of an access of 1 to 32 bytes.
fn shape<'a>(d: &mut Decoder<'a>, operand: usize) -> Result<(Type, &'a [Arg<'a>])> {
    let ty = d.ty()?;
    let length = d.vector_length();
    ignore_cache_hints(d);
    if ty.bits() < 8 || ty.bits() * length > 256 {
        return d.refuse();
    }
    Ok((ty, d.elements(operand, length)?))
}

pub fn load(d: &mut Decoder<'_>) -> Result<()> {
    let may_poll = d.one_of(&["volatile", "relaxed", "acquire", "cv"]).is_some();
    let space = d.space();
    let (ty, elements) = shape(d, 0)?;
    if ty.bits() <= 64
        && let Some(offset) = known_parameter(d, ty.bytes() * elements.len() as u32, ty.bytes())?
    {
        return (0..).zip(elements).try_for_each(|(index, element)| {
            let value = d.preset(Preset::Parameter(offset + index * ty.bytes()), ty.bits());
            deliver(d, element, value, ty)
        });
    }
    let address = d.address(1, space)?;
    load_elements(d, address, ty, elements)?;
    if may_poll {
        d.emit(Operation::Poll);
    }
    Ok(())
}

/// The offset among the kernel's parameters, if the address is a sound one there and is known now.
fn known_parameter(d: &mut Decoder<'_>, size: u32, align: u32) -> Result<Option<u32>> {
    let Arg::Address(parts) = d.arg(1)? else { return Ok(None) };
    let [Arg::Symbol(Symbol::KernelParameter(start), offset)] = parts[..] else { return Ok(None) };
    let is_sound = |at: &u64| at.is_multiple_of(align.into()) && at + u64::from(size) <= d.parameter_bytes();
    Ok(start.checked_add_signed(offset).filter(is_sound).map(|at| at as u32))
}

/// Puts a loaded value into a register that may be wider.
fn deliver(d: &mut Decoder<'_>, element: &Arg<'_>, value: Slot, ty: Type) -> Result<()> {
    if d.declared_type(element).is_none_or(|declared| declared.bits() <= ty.bits()) {
        return d.assign(element, value);
    }
    let destination = d.write_whole(element, ty.bits())?;
    d.emit(extend(destination, value, ty.is_signed()));
    Ok(())
}

pub fn load_elements(d: &mut Decoder<'_>, address: Address, ty: Type, elements: &[Arg<'_>]) -> Result<()> {
    let bits = ty.bits();
    let size = ty.bytes() * elements.len() as u32;
    if bits < 32 && elements.len() > 1 {
        let whole = d.scratch((8 * size).min(128));
        d.emit_transfer(address, size, false, (0..whole.slot.rows()).map(|word| whole.word(word)).collect(), elements);
        return (0..).zip(elements).try_for_each(|(index, element)| {
            let value = part_of(d, whole.slot, index * bits, bits);
            deliver(d, element, value, ty)
        });
    }
    let destinations = elements.iter().map(|element| d.write_whole(element, bits)).collect::<Result<Vec<_>>>()?;
    let words = destinations.iter().flat_map(|destination| (0..bits.div_ceil(32)).map(|word| destination.word(word)));
    d.emit_transfer(address, size, false, words.collect(), elements);
    // The load itself fills a word with zeros.
    for destination in destinations
        .into_iter()
        .filter(|destination| destination.slot.bits > if ty.is_signed() { bits } else { bits.max(32) })
    {
        d.emit(extend(destination, destination.slot.with_bits(bits), ty.is_signed()));
    }
    Ok(())
}

/// `st.bulk`
pub fn clear(d: &mut Decoder<'_>) -> Result<()> {
    d.take("weak");
    let space = d.space();
    let address = d.address(0, space)?;
    let size = d.arg(1)?;
    let size = d.read_low(size, Type::Unsigned(32))?;
    if d.immediate(2)? != 0 {
        return d.refuse();
    }
    d.emit_access(Operation::Clear { address, size });
    Ok(())
}

pub fn store(d: &mut Decoder<'_>) -> Result<()> {
    // With no mbarrier, nothing shows when such a store is made.
    d.take("async");
    if d.one_of(&["volatile", "relaxed", "release"]) == Some("release") {
        d.emit(Operation::Fence(Ordering::Release));
    }
    let space = d.space();
    let (ty, elements) = shape(d, 1)?;
    let address = d.address(0, space)?;
    store_elements(d, address, ty, elements)
}

pub fn store_elements(d: &mut Decoder<'_>, address: Address, ty: Type, elements: &[Arg<'_>]) -> Result<()> {
    let value =
        |element| if matches!(element, &Arg::Sink) { Ok(d.scratch(ty.bits()).slot) } else { d.read_low(element, ty) };
    let values = elements.iter().map(value).collect::<Result<Vec<_>>>()?;
    let words = join(d, &values).into_iter().map(Destination::from).collect();
    d.emit_transfer(address, ty.bytes() * elements.len() as u32, true, words, elements);
    Ok(())
}

/// Every fence is the strongest. Only the sanitizer minds its scope or proxy.
pub fn fence(d: &mut Decoder<'_>) -> Result<()> {
    d.ignore(|_| true);
    d.ignore_args();
    d.emit(Operation::Fence(Ordering::SeqCst));
    d.emit_notice(Event::Fence);
    Ok(())
}

pub fn stack(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    d.take_with(|word| Space::from_name(word).filter(|space| *space == Space::Local));
    match name {
        "stacksave" => {
            let destination = d.destination(ty.bits())?;
            d.emit(extend(destination, Slot::STACK.with_bits(ty.bits().min(32)), false));
        }
        "stackrestore" => {
            let end = d.source(0, ty)?;
            d.emit_access(Operation::Stack(StackChange::Restore { end }));
        }
        _ => {
            let (address, [size]) = d.operands(ty)?;
            let align = if d.arg_count() > 2 { d.immediate(2)?.clamp(8, 1 << 23).next_power_of_two() } else { 8 };
            d.emit_access(Operation::Stack(StackChange::Allocate { address, size, align }));
        }
    }
    Ok(())
}
