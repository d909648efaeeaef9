//! A driver with a context and a stream, and short ways to give it work.

use std::sync::{Arc, Mutex};

use warpsmith_device::Observer;
use warpsmith_driver::{
    Address, Call, Command, ContextId, Driver, Error, EventId, FunctionId, KernelLaunch, Queue, Reporter, Settings,
    SharedDriver, StreamId, Unified,
};
use warpsmith_ptx::Gpu;

pub const MEMORY_BYTES: u64 = 1 << 20;
const HEADER: &str = ".version 7.0\n.target sm_80\n.address_size 64\n";
/// Stores 7 at its argument.
pub const STORE: &str = "st.u32 [%a], 7;";
/// Copies the word at its second argument to its first.
pub const COPY: &str = "ld.u32 %r, [%b]; st.u32 [%a], %r;";
/// Waits until the word at its second argument is set, and copies that.
pub const POLL: &str = "again: ld.volatile.u32 %r, [%b]; setp.eq.u32 %p, %r, 0; @%p bra again; st.u32 [%a], %r;";

/// All that the driver has reported, and that kernels have printed.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Observer for Log {
    fn print(&self, text: &[u8]) {
        self.report(str::from_utf8(text).unwrap());
    }
}

impl Reporter for Log {
    fn report(&self, message: &str) {
        self.0.lock().unwrap().push_str(message);
    }

    fn note_fault(&self, _may_be_meant: bool) {
        self.report("<fault>");
    }

    fn note_finding(&self) {
        self.report("<finding>");
    }
}

pub struct Fixture {
    pub driver: SharedDriver,
    pub context: ContextId,
    pub queue: Queue,
    log: Log,
}

/// A module whose kernel `work` has two pointers, `%a` and `%b`.
pub fn ptx(body: &str) -> Vec<u8> {
    let start =
        ".visible .entry work(.param .u64 a, .param .u64 b) { .reg .u64 %a, %b, %w; .reg .u32 %r; .reg .pred %p;";
    format!("{HEADER}{start} ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; {body} }}").into_bytes()
}

pub fn launch_of(function: FunctionId, threads: u32, pointers: [u64; 2]) -> Command {
    let arguments = pointers.map(|pointer| pointer.to_le_bytes().to_vec()).to_vec();
    let block = [threads, 1, 1];
    Command::Launch(KernelLaunch {
        function,
        grid: [1; 3],
        block,
        cluster: None,
        shared: 0,
        arguments,
        is_cooperative: false,
    })
}

/// The tests keep the host's memory alive until their copies have ended.
pub fn unified(address: u64) -> Address {
    // SAFETY: as above.
    unsafe { Unified::new(address) }.into()
}

pub fn load(address: u64) -> u32 {
    // SAFETY: the tests give addresses of managed and pinned memory.
    unsafe { (address as *const u32).read_volatile() }
}

pub fn store(address: u64, value: u32) {
    // SAFETY: the same.
    unsafe { (address as *mut u32).write_volatile(value) }
}

impl Fixture {
    pub fn new(sanitizes: bool) -> Fixture {
        Fixture::on(80, sanitizes)
    }

    pub fn on(sm: u8, sanitizes: bool) -> Fixture {
        let gpu = Some(Gpu::at_least(sm));
        let log = Log::default();
        let mut driver =
            Driver::new(Settings { sanitizes, gpu, ..Settings::default() }, MEMORY_BYTES, Arc::new(log.clone()));
        let context = driver.contexts.create(0).unwrap();
        let stream = driver.create_stream(context, false, 0);
        let queue = driver.queue(stream, None).unwrap();
        Fixture { driver: SharedDriver::new(driver), context, queue, log }
    }

    pub fn stream(&self, is_non_blocking: bool) -> Queue {
        let stream = self.driver.with(|driver| driver.create_stream(self.context, is_non_blocking, 0));
        self.queue_of(stream)
    }

    pub fn queue_of(&self, stream: StreamId) -> Queue {
        self.driver.with(|driver| driver.queue(stream, Some(self.context))).unwrap()
    }

    pub fn device(&self, size: u64) -> u64 {
        self.driver.with(|driver| driver.allocate_device(self.context, size)).unwrap()
    }

    pub fn pinned(&self, size: u64) -> u64 {
        self.driver.with(|driver| driver.allocate_pinned(self.context, size, 0)).unwrap()
    }

    pub fn submit_to(&self, queue: Queue, command: Command) -> Result<(), Error> {
        self.driver.with(|driver| driver.submit(queue, command))
    }

    pub fn submit(&self, command: Command) -> Result<(), Error> {
        self.submit_to(self.queue, command)
    }

    pub fn record(&self, queue: Queue) -> EventId {
        let event = self.driver.with(|driver| driver.create_event(self.context, 0)).unwrap();
        self.submit_to(queue, Command::Record(event)).map(|()| event).unwrap()
    }

    pub fn wait(&self, queue: Queue) -> Result<(), Error> {
        self.driver.wait(&self.driver.with(|driver| driver.work_in(queue)))
    }

    pub fn query(&self, queue: Queue) -> Result<(), Error> {
        self.driver.with(|driver| driver.query(&driver.work_in(queue)))
    }

    pub fn transfer(&self, queue: Queue, to: Address, from: Address, size: usize, call: Call) -> Result<(), Error> {
        let wait = self.driver.with(|driver| driver.transfer(queue, Command::Copy { to, from, size }, call))?;
        self.driver.wait(&wait)
    }

    pub fn read<const N: usize>(&self, from: u64) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        self.transfer(self.queue, unified(bytes.as_mut_ptr() as u64), Address::Device(from), N, Call::Blocking)?;
        Ok(bytes)
    }

    pub fn function(&self, image: &[u8]) -> FunctionId {
        self.driver.with(|driver| {
            let module = driver.load(Some(self.context), "work.ptx", image).unwrap();
            driver.modules.get(module).unwrap().function_named(b"work").unwrap()
        })
    }

    pub fn launch(&self, queue: Queue, body: &str, pointers: [u64; 2]) {
        self.submit_to(queue, launch_of(self.function(&ptx(body)), 1, pointers)).unwrap();
    }

    pub fn log(&self) -> String {
        self.log.0.lock().unwrap().clone()
    }
}
