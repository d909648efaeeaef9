//! What the hardware and the driver supply: special registers, system calls, and hints that change nothing here.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{ErrorKind, Outcome, Pointer, Window, fault};
use warpsmith_sanitizer::Deed;

use super::memory::{field_address, poll};
use crate::access::Context;
use crate::decode::Decoder;
use crate::printf;
use crate::program::{Field, Preset};
use crate::step::step;
use crate::warp::{Slot, Warp, lanes_of};

/// The machine has one multiprocessor, and each block is a cluster of its own.
pub fn special_register(d: &mut Decoder<'_>, name: &str, bits: u32) -> Option<Slot> {
    let (name, axis) = name.strip_prefix('%').map(|name| name.split_once('.').unwrap_or((name, "")))?;
    let preset = match (name, ["x", "y", "z"].iter().position(|known| *known == axis)) {
        ("tid", Some(axis)) => Preset::Thread(axis),
        ("ntid", Some(axis)) => Preset::BlockSize(axis),
        ("ctaid" | "clusterid", Some(axis)) => Preset::Block(axis),
        ("nctaid" | "nclusterid", Some(axis)) => Preset::GridSize(axis),
        ("tid" | "ntid" | "ctaid" | "nctaid", None) if axis == "w" => Preset::Constant(0),
        ("cluster_ctaid", Some(_)) | ("cluster_ctarank" | "smid" | "current_graph_exec", None) => Preset::Constant(0),
        ("cluster_nctaid", Some(_)) | ("cluster_nctarank" | "nsmid" | "gridid", None) => Preset::Constant(1),
        ("laneid", None) => Preset::Lane,
        ("warpid", None) => Preset::Warp,
        ("nwarpid", None) => Preset::Constant(64),
        ("lanemask_lt", None) => Preset::LaneMask(0b001),
        ("lanemask_le", None) => Preset::LaneMask(0b011),
        ("lanemask_eq", None) => Preset::LaneMask(0b010),
        ("lanemask_ge", None) => Preset::LaneMask(0b110),
        ("lanemask_gt", None) => Preset::LaneMask(0b100),
        ("dynamic_smem_size", None) => Preset::DynamicSharedSize,
        ("total_smem_size" | "aggr_smem_size", None) => Preset::TotalSharedSize,
        ("clock" | "clock64" | "globaltimer" | "globaltimer_lo", None) => return Some(clock(d, bits, 0)),
        ("clock_hi" | "globaltimer_hi", None) => return Some(clock(d, bits, 32)),
        ("envreg1", None) => Preset::GridWorkspace(32),
        ("envreg2", None) => Preset::GridWorkspace(0),
        _ if is_numbered(name.trim_end_matches("_64"), "pm") || is_numbered(name, "envreg") => Preset::Constant(0),
        _ if name.starts_with("reserved_smem_offset_") => Preset::Constant(0),
        _ => return None,
    };
    Some(d.preset(preset, bits))
}

fn is_numbered(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|number| number.parse::<u8>().is_ok_and(|number| number < 32))
}

/// Every clock counts nanoseconds from the launch.
fn clock(d: &mut Decoder<'_>, bits: u32, shift: u32) -> Slot {
    let time = d.scratch(bits).slot;
    d.emit(step(move |warp, context, mask| {
        let now = context.job.started.elapsed().as_nanos() as u64 >> shift;
        lanes_of(mask).for_each(|lane| warp.set(time, lane, now));
        context.had_effect = true;
        Ok(())
    }));
    time
}

pub fn hint(d: &mut Decoder<'_>, name: &str) -> Result<()> {
    d.ignore(|_| true);
    d.ignore_args();
    match name {
        "nanosleep" => d.emit_in_turn(poll()),
        "createpolicy" => {
            let (policy, result) = (d.constant(0, 64), d.arg(0)?);
            d.assign(result, policy)?;
        }
        _ => {}
    }
    Ok(())
}

type Service = fn(&Warp, &mut Context<'_>, usize, &[u64]) -> Outcome<u64>;

/// A call of a function that the module only declares.
pub fn call(d: &mut Decoder<'_>, name: &str, arguments: Vec<Field>, result: Option<Field>) -> Result<()> {
    let service: Service = match (name, arguments.len()) {
        ("vprintf", 2) => |warp, context, lane, values| printf::print(warp, context, lane, values[0], values[1]),
        ("malloc", 1) => malloc,
        ("free", 1) => free,
        ("__assertfail", 5) => fail_assertion,
        _ => {
            let missing = Diagnostic::new(format!("`{name}` is called, but this module does not define it"));
            return Err(missing.with_help("the machine itself supplies vprintf, malloc, free and __assertfail"));
        }
    };
    d.emit_access(step(move |warp, context, mask| {
        for lane in lanes_of(mask) {
            let read = |field: &Field| {
                let pointer = field_address(*field).of_lane(warp, lane);
                context.read_value(warp, pointer, if field.size < 8 { 4 } else { 8 }).map(|value| value as u64)
            };
            let values = arguments.iter().map(read).collect::<Outcome<Vec<_>>>()?;
            let value = service(warp, context, lane, &values)?;
            if let Some(field) = result {
                let pointer = field_address(field).of_lane(warp, lane);
                context.write(warp, pointer, &value.to_le_bytes()[..field.size.min(8) as usize], 1)?;
            }
        }
        context.had_effect = true;
        Ok(())
    }));
    Ok(())
}

fn malloc(_: &Warp, context: &mut Context<'_>, lane: usize, values: &[u64]) -> Outcome<u64> {
    let is_sanitized = context.watch.is_some();
    let address = context.job.dispatch.memory.heap().and_then(|mut heap| heap.allocate(values[0], is_sanitized));
    let Some(address) = address else { return Ok(0) };
    context.note(Pointer::new(Window::Global, address, lane), values[0] as usize, Deed::Allocate);
    Ok(address)
}

fn free(_: &Warp, context: &mut Context<'_>, lane: usize, values: &[u64]) -> Outcome<u64> {
    if values[0] == 0 {
        return Ok(0);
    }
    let is_sanitized = context.watch.is_some();
    if let Some(block) = context.job.dispatch.memory.heap().and_then(|mut heap| heap.free(values[0], is_sanitized)) {
        if is_sanitized {
            context.note(Pointer::new(Window::Global, block.start, lane), block.size as usize, Deed::Free);
        }
        return Ok(0);
    }
    let place = context.job.dispatch.memory.describe(values[0]);
    fault(ErrorKind::Trap, lane, format!("frees {place}, but malloc did not give that, or it is free already"))
}

fn fail_assertion(warp: &Warp, context: &mut Context<'_>, lane: usize, values: &[u64]) -> Outcome<u64> {
    let mut text = |index: usize| {
        printf::string(warp, context, lane, values[index], usize::MAX)
            .map(|text| String::from_utf8_lossy(&text).into_owned())
    };
    let (claim, file, line, function) = (text(0)?, text(1)?, values[2] as u32, text(3)?);
    fault(ErrorKind::Assertion, lane, format!("finds `{claim}` false in `{function}` ({file}:{line})"))
}
