//! The options of loading and linking. Only the logs, the time and a link's limit on registers are heeded: the rest tune
//! code that is never made.

use std::time::Instant;

use warpsmith_driver::{Error, LoadError, Result, ensure};
use warpsmith_ffi::{In, Out, report};

const MAX_REGISTERS: u32 = 0;
const WALL_TIME: u32 = 2;
const INFO_LOG: u32 = 3;
const INFO_LOG_SIZE: u32 = 4;
const ERROR_LOG: u32 = 5;
const ERROR_LOG_SIZE: u32 = 6;
const TARGET_FROM_CONTEXT: u32 = 8;
const TARGET: u32 = 9;

/// What a program asks for, and where it wants to hear how it went.
#[derive(Default)]
pub struct Jit {
    pub max_registers: Option<u32>,
    info: Log,
    errors: Log,
    wall_time: Option<Out<f32>>,
}

// SAFETY: the program keeps what the options point to for as long as a link lasts, whichever thread uses it.
unsafe impl Send for Jit {}

#[derive(Default)]
struct Log {
    buffer: Option<Out<u8>>,
    capacity: usize,
    /// The option that gave the capacity, which gets the length.
    length: Option<Out<usize>>,
}

impl Log {
    /// Says whether there was a buffer.
    fn write(&self, text: &str) -> bool {
        let written = self.buffer.zip(self.length).and_then(|(buffer, length)| {
            buffer.write_text(text, self.capacity).ok().map(|written| length.offer(written))
        });
        written.is_some()
    }
}

/// Some options are for a whole link, and not for one of its inputs.
pub fn check_input_options(count: u32, options: In<u32>) -> Result {
    let is_for_link = |option: &u32| matches!(*option, WALL_TIME | INFO_LOG | ERROR_LOG | TARGET_FROM_CONTEXT | TARGET);
    ensure(!options.slice(count as usize)?.iter().any(is_for_link))
}

impl Jit {
    pub fn new(count: u32, options: In<u32>, values: Out<usize>) -> Result<Jit> {
        ensure(count == 0 || !values.is_null())?;
        let mut jit = Jit::default();
        for (index, &option) in options.slice(count as usize)?.iter().enumerate() {
            let value = values.element(index);
            let log = if option <= INFO_LOG_SIZE { &mut jit.info } else { &mut jit.errors };
            match option {
                MAX_REGISTERS => jit.max_registers = Some(value.input().read()? as u32).filter(|count| *count != 0),
                WALL_TIME => jit.wall_time = Some(value.cast()),
                INFO_LOG | ERROR_LOG => log.buffer = Some(value.input().cast().read()?),
                // It is an `unsigned int` in the place of a pointer.
                INFO_LOG_SIZE | ERROR_LOG_SIZE => {
                    log.capacity = value.input().read()? as u32 as usize;
                    log.length = Some(value);
                }
                _ => {}
            }
        }
        Ok(jit)
    }

    /// A failure goes to standard error where there is no log for it. So does the hint for a cubin, which few programs
    /// would show.
    pub fn run<T>(&self, step: impl FnOnce() -> Result<T, LoadError>) -> Result<T> {
        let started = Instant::now();
        let result = step();
        self.wall_time.inspect(|out| out.offer(1e3 * started.elapsed().as_secs_f32()));
        self.info.write("");
        let is_logged = self.errors.write(result.as_ref().err().map_or("", |failure| &failure.report));
        result.map_err(|failure| {
            if !is_logged || failure.error == Error::NoBinaryForGpu {
                report(&failure.report);
            }
            failure.error
        })
    }
}
