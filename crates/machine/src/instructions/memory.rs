//! Loads, stores, fences and the stack.

use std::sync::atomic::{self, Ordering};

use warpsmith_base::Result;
use warpsmith_device::{ErrorKind, Pointer, Window, fault};
use warpsmith_ptx::{Space, Type};
use warpsmith_sanitizer::Deed;

use super::integer::add;
use super::integer_type;
use super::moves::{extend, join, part_of};
use crate::access::Address;
use crate::common::Kind;
use crate::decode::{Arg, Decoder, Symbol};
use crate::program::{Field, Preset};
use crate::schedule::{check_stack_limit, grow_stack};
use crate::step::{Step, sequence, step};
use crate::transfer;
use crate::transfer::runs;
use crate::transfer::shape::Index;
use crate::warp::{Slot, Target, lanes_of};

/// An address, and what was folded into it.
type Operand = (Address, Option<Index>);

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

fn fence_step(ordering: Ordering) -> Step {
    step(move |_, _, _| {
        atomic::fence(ordering);
        Ok(())
    })
}

/// Tells the scheduler that the warp may be waiting for another.
pub fn poll() -> Step {
    step(|warp, _, _| {
        warp.polls = warp.polls.saturating_add(1);
        atomic::fence(Ordering::Acquire);
        Ok(())
    })
}

/// The type and the elements of an access of 1 to 32 bytes.
fn shape<'a>(d: &mut Decoder<'a>, operand: usize) -> Result<(Type, &'a [Arg<'a>])> {
    let (ty, length) = (d.ty()?, d.vector_length());
    ignore_cache_hints(d);
    if ty.bits() < 8 || ty.bits() * length > 256 {
        return d.refuse();
    }
    Ok((ty, d.elements(operand, length)?))
}

pub fn load(d: &mut Decoder<'_>) -> Result<()> {
    let is_watchful = d.one_of(&["volatile", "relaxed", "acquire", "cv"]).is_some();
    let (space, (ty, elements)) = (d.space(), shape(d, 0)?);
    if ty.bits() <= 64
        && let Some(offset) = known_parameter(d, ty.bytes() * elements.len() as u32, ty.bytes())?
    {
        return (0..).zip(elements).try_for_each(|(index, element)| {
            let value = d.preset(Preset::Parameter(offset + index * ty.bytes()), ty.bits());
            deliver(d, element, value, ty)
        });
    }
    let operand = (d.address(1, space)?, d.index(1));
    load_elements(d, operand, ty, elements)?;
    if is_watchful {
        d.emit_in_turn(poll());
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
    let target = d.write_whole(element, ty.bits())?;
    d.emit(extend(target, value, ty.is_signed()));
    Ok(())
}

pub fn load_elements(d: &mut Decoder<'_>, operand: Operand, ty: Type, elements: &[Arg<'_>]) -> Result<()> {
    let (bits, size) = (ty.bits(), ty.bytes() * elements.len() as u32);
    if bits < 32 && elements.len() > 1 {
        let whole = d.scratch((8 * size).min(128));
        emit_load(d, operand, size, elements, (0..whole.slot.rows()).map(|word| whole.word(word)).collect());
        return (0..).zip(elements).try_for_each(|(index, element)| {
            let value = part_of(d, whole.slot, index * bits, bits);
            deliver(d, element, value, ty)
        });
    }
    let targets = elements.iter().map(|element| d.write_whole(element, bits)).collect::<Result<Vec<_>>>()?;
    let words = targets.iter().flat_map(|target| (0..bits.div_ceil(32)).map(|word| target.word(word)));
    emit_load(d, operand, size, elements, words.collect());
    // The load itself fills a word with zeros.
    for target in
        targets.into_iter().filter(|target| target.slot.bits > if ty.is_signed() { bits } else { bits.max(32) })
    {
        d.emit(extend(target, target.slot.with_bits(bits), ty.is_signed()));
    }
    Ok(())
}

/// The general way to an address, which first works out any sum that was folded into it.
fn unfolded(d: &mut Decoder<'_>, (address, index): Operand, access: impl FnOnce(Address) -> Step) -> Step {
    let Some(Index { slot, is_signed, shift }) = index else { return access(address) };
    let (sum, scale) = (d.scratch(64), if is_signed { Kind::ScaleSigned } else { Kind::Scale });
    let scaled = if slot.bits > 32 { Kind::ScaleWide } else { scale }.scaling(sum, slot, shift);
    sequence(vec![scaled, add(sum, [sum.slot, address.base]), access(Address { base: sum.slot, ..address })])
}

fn emit_load(d: &mut Decoder<'_>, operand: Operand, size: u32, elements: &[Arg<'_>], words: Vec<Target>) {
    let (address, general) = (operand.0, unfolded(d, operand, |at| transfer::load(at, size, words.clone())));
    let fast = if size < 4 { general } else { runs::transfer(operand, false, d.step_number(), &words, general) };
    d.emit_transfer::<false>((address, size), elements, fast, || transfer::load_by_lanes(address, size, words));
}

pub fn store(d: &mut Decoder<'_>) -> Result<()> {
    if d.one_of(&["volatile", "relaxed", "release"]) == Some("release") {
        d.emit(fence_step(Ordering::Release));
    }
    let (space, (ty, elements)) = (d.space(), shape(d, 1)?);
    let operand = (d.address(0, space)?, d.index(0));
    store_elements(d, operand, ty, elements)
}

pub fn store_elements(d: &mut Decoder<'_>, operand: Operand, ty: Type, elements: &[Arg<'_>]) -> Result<()> {
    let value =
        |element| if matches!(element, &Arg::Sink) { Ok(d.scratch(ty.bits()).slot) } else { d.read_low(element, ty) };
    let values = elements.iter().map(value).collect::<Result<Vec<_>>>()?;
    let (words, size) = (join(d, &values), ty.bytes() * elements.len() as u32);
    let (address, general) = (operand.0, unfolded(d, operand, |at| transfer::store(at, size, words.clone())));
    let registers: Vec<_> = words.iter().copied().map(Target::lasting).collect();
    let fast = if size < 4 { general } else { runs::transfer(operand, true, d.step_number(), &registers, general) };
    d.emit_transfer::<true>((address, size), elements, fast, || transfer::store_by_lanes(address, size, words));
    Ok(())
}

pub fn field_address(field: Field) -> Address {
    Address { window: Window::Local, base: Slot::FRAME, offset: field.offset.into() }
}

/// Every fence is the strongest. Only the sanitizer minds its scope or proxy.
pub fn fence(d: &mut Decoder<'_>) -> Result<()> {
    d.ignore(|_| true);
    d.ignore_args();
    d.emit(fence_step(Ordering::SeqCst));
    d.emit_notice(|sanitizer, site, mask| sanitizer.fence(site, mask));
    Ok(())
}

pub fn stack(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    let ty = integer_type(d)?;
    d.take_with(|word| Space::from_name(word).filter(|space| *space == Space::Local));
    let step = match name {
        "stacksave" => extend(d.target(ty.bits())?, Slot::STACK.with_bits(ty.bits().min(32)), false),
        "stackrestore" => {
            let end = d.source(0, ty)?;
            step(move |warp, context, mask| {
                lanes_of(mask).try_for_each(|lane| match warp.get(end, lane) {
                    end if end >= warp.get(Slot::FRAME, lane) => grow_stack(warp, context, end, 1 << lane),
                    _ => fault(ErrorKind::Trap, lane, "restores the stack to below its own frame"),
                })
            })
        }
        _ => {
            let (target, [size]) = d.operands(ty)?;
            let align = if d.arg_count() > 2 { d.immediate(2)?.clamp(8, 1 << 23).next_power_of_two() } else { 8 };
            step(move |warp, context, mask| {
                lanes_of(mask).try_for_each(|lane| {
                    let (stack, size) = (warp.get(Slot::STACK, lane), warp.get(size, lane));
                    let (start, end) = match context.sanitizer() {
                        Some(mut sanitizer) => sanitizer.place_alloca(stack, size, align, lane),
                        None => (stack.next_multiple_of(align), stack.next_multiple_of(align).saturating_add(size)),
                    };
                    warp.set(target.slot, lane, start);
                    context.note(Pointer::new(Window::Local, stack, lane), (end - stack) as usize, Deed::Allocate);
                    grow_stack(warp, context, end, 1 << lane)?;
                    check_stack_limit(context, size, lane)
                })
            })
        }
    };
    d.emit_access(step);
    Ok(())
}
