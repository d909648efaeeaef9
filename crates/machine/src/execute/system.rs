//! What the hardware and the driver supply: clocks, `printf`, the heap and assertions.

use std::sync::atomic::{Ordering, fence};

use warpsmith_device::{Assertion, ErrorKind, Fault, Outcome, Pointer, Window, fault};
use warpsmith_sanitizer::Deed;

use super::context::Context;
use super::printf;
use crate::operand::Destination;
use crate::program::{Field, Service, SystemCall};
use crate::row::{Mask, lanes_of};
use crate::warp::Warp;

pub fn poll(warp: &mut Warp) {
    warp.polls = warp.polls.saturating_add(1);
    fence(Ordering::Acquire);
}

pub fn read_clock(destination: Destination, shift: u32, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) {
    let now = context.launch.course.started.elapsed().as_nanos() as u64 >> shift;
    lanes_of(mask).for_each(|lane| warp.set(destination.slot, lane, now));
    context.had_effect = true;
}

pub fn call(call: &SystemCall, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    let mut assertions = Vec::new();
    for lane in lanes_of(mask) {
        let read = |field: &Field| {
            let pointer = warp.pointer(field.address(), lane);
            context.read_value(warp, pointer, if field.size < 8 { 4 } else { 8 }).map(|value| value as u64)
        };
        let values = call.arguments.iter().map(read).collect::<Outcome<Vec<_>>>()?;
        let value = match call.service {
            Service::Print => printf::print(warp, context, lane, values[0], values[1])?,
            Service::Malloc => malloc(context, lane, &values),
            Service::Free => free(context, lane, &values)?,
            Service::FailAssertion => {
                assertions.push(failed_assertion(warp, context, lane, &values)?);
                continue;
            }
        };
        if let Some(field) = call.result {
            let pointer = warp.pointer(field.address(), lane);
            context.write(warp, pointer, &value.to_le_bytes()[..field.size.min(8) as usize], 1)?;
        }
    }
    if let Some(Assertion { lane, claim, file, line, function }) = assertions.first() {
        let fault =
            Fault::new(ErrorKind::Assertion, *lane, format!("finds `{claim}` false in `{function}` ({file}:{line})"));
        return Fault { assertions, ..fault }.raise();
    }
    context.had_effect = true;
    Ok(())
}

fn malloc(context: &mut Context<'_>, lane: usize, values: &[u64]) -> u64 {
    let is_sanitized = context.is_sanitized();
    let address = context.launch.dispatch.memory.heap().and_then(|mut heap| heap.allocate(values[0], is_sanitized));
    let Some(address) = address else { return 0 };
    context.note(Pointer::new(Window::Global, address, lane), values[0] as usize, Deed::Allocate);
    address
}

fn free(context: &mut Context<'_>, lane: usize, values: &[u64]) -> Outcome<u64> {
    if values[0] == 0 {
        return Ok(0);
    }
    let is_sanitized = context.is_sanitized();
    if let Some(block) = context.launch.dispatch.memory.heap().and_then(|mut heap| heap.free(values[0], is_sanitized)) {
        if is_sanitized {
            context.note(Pointer::new(Window::Global, block.start, lane), block.size as usize, Deed::Free);
        }
        return Ok(0);
    }
    let place = context.launch.dispatch.memory.describe(values[0]);
    fault(ErrorKind::Trap, lane, format!("frees {place}, but malloc did not give that, or it is free already"))
}

fn failed_assertion(warp: &Warp, context: &mut Context<'_>, lane: usize, values: &[u64]) -> Outcome<Assertion> {
    let mut text = |index: usize| {
        printf::string(warp, context, lane, values[index], usize::MAX)
            .map(|text| String::from_utf8_lossy(&text).into_owned())
    };
    Ok(Assertion { lane, claim: text(0)?, file: text(1)?, line: values[2] as u32, function: text(3)? })
}
