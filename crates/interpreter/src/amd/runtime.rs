//! What the HSA runtime gives a kernel: its arguments in memory, the hidden ones, the dispatch packet, and host calls.

use warpsmith_base::{Diagnostic, Result};
use warpsmith_device::{LOCAL_WINDOW, SHARED_WINDOW, coordinates};
use warpsmith_ir::{Module, Type};

use crate::kernel::{Caller, Failure, Position};
use crate::{Arena, Call, Cause, Datum, Grid, Memory};

const HIDDEN_BYTES: usize = 256;
const PACKET_BYTES: usize = 64;
const QUEUE_BYTES: usize = 256;

/// The address of each part.
pub struct Runtime {
    arguments: u64,
    hidden: u64,
    packet: u64,
    queue: u64,
}

impl Runtime {
    pub fn new(module: &Module, grid: &Grid, kernel: &str, given: &[Vec<u8>], global: &mut Arena) -> Result<Runtime> {
        let mut place = |bytes: &[u8], label: &str| -> Result<u64> {
            let address = global.allocate(bytes.len() as u64, label)?;
            global.store(address, bytes, &[])?;
            global.protect(address);
            Ok(address)
        };
        let mut queue = [0; QUEUE_BYTES];
        put(&mut queue, 0x40, 4, SHARED_WINDOW >> 32);
        put(&mut queue, 0x44, 4, LOCAL_WINDOW >> 32);
        let queue = place(&queue, "the queue")?;

        let mut segment = explicit_arguments(module, kernel, given);
        let hidden_start = segment.len().next_multiple_of(8);
        segment.resize(hidden_start + HIDDEN_BYTES, 0);
        // Version 4 has only offsets of the grid and the host's buffers, which are all zero.
        if module.context.code_object_version != Some(4) {
            fill_hidden_arguments(&mut segment[hidden_start..], grid, queue);
        }
        let arguments = place(&segment, "the kernel's arguments")?;
        let packet = place(&packet(grid, arguments), "the dispatch packet")?;
        Ok(Runtime { arguments, hidden: arguments + hidden_start as u64, packet, queue })
    }

    /// By the name of its intrinsic.
    pub fn input(&self, name: &str, place: Position, lanes: usize) -> u64 {
        let [blocks, threads] = place.extents;
        let along = |axis: &str, ids: [u32; 3]| ids[usize::from(axis.as_bytes()[0] - b'x')].into();
        match name.rsplit_once('.').unwrap_or((name, "")) {
            ("workitem.id", axis) => along(axis, coordinates(place.thread as u64, threads)),
            ("workgroup.id", axis) => along(axis, coordinates(place.block, blocks)),
            ("dispatch", "ptr") => self.packet,
            ("queue", _) => self.queue,
            ("implicitarg", _) => self.hidden,
            ("kernarg.segment", _) => self.arguments,
            ("wavefrontsize", _) => lanes as u64,
            ("wave", _) => (place.thread / lanes) as u64,
            // This is the queue's first dispatch.
            _ => 0,
        }
    }
}

fn put(bytes: &mut [u8], offset: usize, size: usize, value: u64) {
    bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
}

fn explicit_arguments(module: &Module, kernel: &str, given: &[Vec<u8>]) -> Vec<u8> {
    let context = &module.context;
    let found = module.definitions().find(|(symbol, ..)| *context.symbols[*symbol].name == *kernel);
    let params = found.iter().flat_map(|(_, info, _)| &context.signatures[info.signature].params);
    let mut bytes = Vec::new();
    for (param, argument) in params.zip(given) {
        let (size, align) = match param.by_value {
            Some(by_value) => (by_value.size, by_value.align),
            None => (context.types.size(param.ty), context.types.align(param.ty)),
        };
        let start = bytes.len().next_multiple_of(align.bytes() as usize);
        bytes.resize(start, 0);
        bytes.extend(argument);
        bytes.resize(start + size as usize, 0);
    }
    bytes
}

fn dimensions(grid: &Grid) -> u64 {
    (1..3).rfind(|&axis| grid.blocks[axis] > 1 || grid.threads[axis] > 1).map_or(1, |axis| axis as u64 + 1)
}

fn fill_hidden_arguments(bytes: &mut [u8], grid: &Grid, queue: u64) {
    for axis in 0..3 {
        put(bytes, 4 * axis, 4, grid.blocks[axis].into());
        put(bytes, 12 + 2 * axis, 2, grid.threads[axis].into());
    }
    put(bytes, 64, 2, dimensions(grid));
    put(bytes, 120, 4, grid.dynamic_shared);
    put(bytes, 192, 4, LOCAL_WINDOW >> 32);
    put(bytes, 196, 4, SHARED_WINDOW >> 32);
    put(bytes, 200, 8, queue);
}

fn packet(grid: &Grid, arguments: u64) -> [u8; PACKET_BYTES] {
    const KERNEL_DISPATCH: u64 = 2;
    let mut bytes = [0; PACKET_BYTES];
    put(&mut bytes, 0, 2, KERNEL_DISPATCH);
    put(&mut bytes, 2, 2, dimensions(grid));
    for axis in 0..3 {
        put(&mut bytes, 4 + 2 * axis, 2, grid.threads[axis].into());
        put(&mut bytes, 12 + 4 * axis, 4, u64::from(grid.blocks[axis]) * u64::from(grid.threads[axis]));
    }
    put(&mut bytes, 40, 8, arguments);
    bytes
}

/// Whether a function of ROCm's libraries talks to a thread on the host.
pub fn needs_host(function: &str) -> bool {
    let starts = ["__ockl_printf_", "__ockl_fprintf_", "__ockl_hostcall_"];
    matches!(function, "__ockl_dm_alloc" | "__ockl_dm_dealloc") || starts.iter().any(|it| function.starts_with(it))
}

/// What is printed is not kept.
pub fn host_call(call: &Call<'_>, Caller { memory, referee, .. }: Caller<'_>) -> Result<Datum, Failure> {
    let bits = match (call.name, call.arguments.first().map(Datum::bits)) {
        _ if call.result != Type::VOID && !call.result.is_small_scalar() => None,
        (name, _) if name.starts_with("__ockl_") && name.contains("printf_") => {
            return Ok(Datum::scalar(call.result, 0).spoiled(Some(referee.flaw(Cause::Fresh))));
        }
        ("__ockl_dm_alloc", Some(size)) => Some(memory.allocate(size, "memory from `malloc`").unwrap_or(0)),
        ("__ockl_dm_dealloc", Some(0)) => Some(0),
        ("__ockl_dm_dealloc", Some(address)) => Some(memory.free(address).map(|()| 0)?),
        (name, _) if needs_host(name) => {
            return Err(Failure::unsupported(Diagnostic::new(format!(
                "the interpreter has no host to serve `{name}`"
            ))));
        }
        _ => None,
    };
    bits.map(|bits| Datum::scalar(call.result, bits)).ok_or_else(|| Failure::unsupported(call.refusal()))
}
