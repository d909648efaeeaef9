//! Having a stream write a value, or wait for one.

use warpsmith_driver::Integer::{self, U32, U64};
use warpsmith_driver::graph::Action;
use warpsmith_driver::process::with_stream;
use warpsmith_driver::{Command, Condition, Error, Result, StreamId, ensure};
use warpsmith_ffi::In;

/// By the lowest two bits of `CUstreamWaitValue_flags`.
const CONDITIONS: [Condition; 4] = [Condition::AtLeast, Condition::Equal, Condition::And, Condition::Nor];
const MAX_BATCH: u32 = 256;

// `CUstreamBatchMemOpType`
const WAIT_32: u32 = 1;
const WRITE_32: u32 = 2;
const FLUSH: u32 = 3;
const WAIT_64: u32 = 4;
const WRITE_64: u32 = 5;
const BARRIER: u32 = 6;

/// `CUstreamBatchMemOpParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operation {
    kind: u32,
    address: u64,
    value: u64,
    flags: u32,
    _rest: [u64; 2],
}

fn wait_for(address: u64, value: Integer, flags: u32) -> Command {
    Command::WaitForValue { address, value, condition: CONDITIONS[flags as usize & 3] }
}

impl Operation {
    pub fn read_batch(operations: In<Operation>, count: u32, flags: u32) -> Result<Vec<Command>> {
        ensure(count <= MAX_BATCH && flags == 0)?;
        operations.slice(count as usize)?.iter().copied().map(Operation::command).collect()
    }

    fn command(self) -> Result<Command> {
        let Operation { kind, address, value, flags, .. } = self;
        Ok(match kind {
            WAIT_32 => wait_for(address, U32(value as u32), flags),
            WAIT_64 => wait_for(address, U64(value), flags),
            WRITE_32 => Command::WriteValue { address, value: U32(value as u32) },
            WRITE_64 => Command::WriteValue { address, value: U64(value) },
            FLUSH | BARRIER => Command::Nothing,
            _ => return Err(Error::NotSupported),
        })
    }

    /// The operation that a command came from.
    pub fn words_for(command: &Command) -> [u64; 6] {
        let (kinds, address, value, flags) = match *command {
            Command::WriteValue { address, value } => ([WRITE_32, WRITE_64], address, value, 0),
            Command::WaitForValue { address, value, condition } => {
                ([WAIT_32, WAIT_64], address, value, CONDITIONS.iter().take_while(|it| **it != condition).count())
            }
            _ => return [BARRIER.into(), 0, 0, 0, 0, 0],
        };
        [kinds[usize::from(matches!(value, U64(_)))].into(), address, value.widened(), flags as u64, 0, 0]
    }
}

fn submit(stream: StreamId, command: Command) -> Result {
    with_stream(stream, |driver, queue| driver.submit(queue, command))
}

entry_points! {
    fn cuStreamWriteValue32_v2 | cuStreamWriteValue32_v2_ptsz(stream: StreamId, address: u64, value: u32, _flags: u32) {
        submit(stream, Command::WriteValue { address, value: U32(value) })
    }

    fn cuStreamWriteValue64_v2 | cuStreamWriteValue64_v2_ptsz(stream: StreamId, address: u64, value: u64, _flags: u32) {
        submit(stream, Command::WriteValue { address, value: U64(value) })
    }

    fn cuStreamWaitValue32_v2 | cuStreamWaitValue32_v2_ptsz(stream: StreamId, address: u64, value: u32, flags: u32) {
        submit(stream, wait_for(address, U32(value), flags))
    }

    fn cuStreamWaitValue64_v2 | cuStreamWaitValue64_v2_ptsz(stream: StreamId, address: u64, value: u64, flags: u32) {
        submit(stream, wait_for(address, U64(value), flags))
    }

    fn cuStreamBatchMemOp_v2 | cuStreamBatchMemOp_v2_ptsz(
        stream: StreamId, count: u32, operations: In<Operation>, flags: u32,
    ) {
        let commands = Operation::read_batch(operations, count, flags)?;
        with_stream(stream, |driver, queue| match driver.is_capturing(queue)? {
            true => driver.capture_node(queue, Action::Values(commands)),
            false => commands.into_iter().try_for_each(|command| driver.submit(queue, command)),
        })
    }
}
