//! The driver, through its Rust API. The tests of the C library are in crates/warpsmith/tests/embedding.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use warpsmith_device::Observer;
use warpsmith_driver::{
    Address, Command, Condition, ContextId, Driver, Error, Fault, InputKind, Integer, KernelLaunch, Link, Queue,
    Reporter, Rows, Settings, StreamId, Unified, device,
};

const MEMORY_BYTES: u64 = 1 << 20;
const HEADER: &str = ".version 7.0\n.target sm_80\n.address_size 64\n";
/// Stores 7 at its argument.
const STORE: &str = ".visible .entry store(.param .u64 to) { .reg .u64 %to; ld.param.u64 %to, [to]; st.u32 [%to], 7; }";

/// All that the driver has reported.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Observer for Log {}

impl Reporter for Log {
    fn report(&self, message: &str) {
        self.0.lock().unwrap().push_str(message);
    }

    fn note_fault(&self) {
        self.report("<fault>");
    }

    fn note_finding(&self) {
        self.report("<finding>");
    }
}

/// A driver, with a context and a stream.
struct Fixture {
    driver: Driver,
    context: ContextId,
    queue: Queue,
    log: Log,
}

impl Fixture {
    fn new(settings: Settings) -> Fixture {
        let log = Log::default();
        let mut driver = Driver::new(settings, MEMORY_BYTES, Box::new(log.clone()));
        let context = driver.contexts.create(0).unwrap();
        let stream = driver.create_stream(context, false, 0);
        let queue = driver.queue(stream, None).unwrap();
        Fixture { driver, context, queue, log }
    }

    fn submit(&mut self, command: Command) -> Result<(), Error> {
        self.driver.submit(self.queue, command)
    }

    fn read<const N: usize>(&mut self, from: u64) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        // SAFETY: the copy has ended before the bytes are looked at.
        let to = unsafe { Unified::new(bytes.as_mut_ptr() as u64) }.into();
        self.submit(Command::Copy { to, from: Address::Device(from), size: N }).map(|()| bytes)
    }

    fn launch_store(&mut self, image: &[u8], to: u64) -> Result<(), Error> {
        let module = self.driver.load(Some(self.context), "store.ptx", image).unwrap();
        let function = self.driver.modules.get(module)?.function_named(b"store")?;
        let arguments = vec![to.to_le_bytes().to_vec()];
        let launch =
            KernelLaunch { function, grid: [1; 3], block: [1; 3], shared: 0, arguments, is_cooperative: false };
        self.submit(Command::Launch(launch))
    }

    fn log(&self) -> String {
        self.log.0.lock().unwrap().clone()
    }
}

fn ptx(body: &str) -> Vec<u8> {
    [HEADER, body].concat().into_bytes()
}

#[test]
fn a_stream_fills_launches_and_copies_in_order() {
    let mut it = Fixture::new(Settings::default());
    let [rows, packed] = [16, 4].map(|size| it.driver.allocate_device(it.context, size).unwrap());
    it.submit(Command::Fill { to: rows, element: Integer::U16(0x0201), pitch: 8, extent: [2, 2] }).unwrap();
    it.launch_store(&ptx(STORE), rows + 4).unwrap();
    assert_eq!(it.read(rows), Ok([1, 2, 1, 2, 7, 0, 0, 0, 1, 2, 1, 2, 0, 0, 0, 0]));

    let from = Rows { start: Address::Device(rows), origin: [3, 0, 0], pitch: 8, height: 0 };
    let to = Rows { start: Address::Device(packed), origin: [0; 3], pitch: 2, height: 0 };
    assert_eq!(it.submit(Command::CopyBox { to, from, extent: [2, 3, 1] }), Err(Error::InvalidValue));
    assert_eq!(it.read(packed), Ok([0; 4]), "a copy that is refused writes nothing");
    it.submit(Command::CopyBox { to, from, extent: [2, 2, 1] }).unwrap();
    assert_eq!(it.read(packed), Ok([2, 7, 2, 0]));
    assert_eq!(it.log(), "");
}

#[test]
fn a_wait_compares_counters_that_wrap() {
    let mut it = Fixture::new(Settings::default());
    let address = it.driver.allocate_device(it.context, 4).unwrap();
    it.submit(Command::WriteValue { address, value: Integer::U32(1) }).unwrap();
    let wait = |value| Command::WaitForValue { address, value: Integer::U32(value), condition: Condition::AtLeast };
    assert_eq!([u32::MAX, 1, 2].map(|value| it.submit(wait(value))), [Ok(()), Ok(()), Err(Error::NotSupported)]);
}

#[test]
fn a_fault_comes_back_from_later_calls_in_every_context() {
    let mut it = Fixture::new(Settings::default());
    let other = it.driver.contexts.create(0).unwrap();
    assert_eq!(it.launch_store(&ptx(STORE), 0), Ok(()));
    assert!(it.log().starts_with("in kernel `store`") && it.log().ends_with("<fault>"), "{}", it.log());
    let fault = Some(Error::Fault(Fault::IllegalAddress));
    assert_eq!(it.driver.queue(StreamId::NULL, Some(other)).err(), fault);
    assert_eq!(it.driver.destroy_context(it.context), Ok(()));
    assert_eq!(it.driver.contexts.create(0).err(), fault);
}

#[test]
fn a_copy_out_of_bounds_is_a_finding_only_when_sanitizing() {
    for sanitizes in [false, true] {
        let mut it = Fixture::new(Settings { sanitizes, ..Settings::default() });
        let address = it.driver.allocate_device(it.context, 4).unwrap();
        assert_eq!(it.read::<5>(address), Err(Error::InvalidValue));
        assert_eq!(it.log().contains("<finding>"), sanitizes);
    }
}

#[test]
fn a_context_takes_with_it_all_but_libraries_and_pooled_memory() {
    let Fixture { mut driver, context, queue, .. } = Fixture::new(Settings::default());
    let [module, library] = [Some(context), None].map(|owner| driver.load(owner, "a.ptx", &ptx(STORE)).unwrap());
    let event = driver.create_event(context, 0).unwrap();
    let pool = driver.pools.create(Some(100));
    let pooled = driver.allocate_pooled(queue, 60, pool).unwrap();
    assert_eq!(driver.allocate_pooled(queue, 60, pool), Err(Error::OutOfMemory));
    driver.allocate_pinned(context, 1000, 0).unwrap();

    driver.destroy_context(context).unwrap();
    assert!(driver.modules.get(module).is_err() && driver.modules.get(library).is_ok());
    assert_eq!([driver.destroy_event(event), driver.destroy_stream(queue.stream)], [Err(Error::InvalidHandle); 2]);
    assert_eq!(driver.free_memory(), MEMORY_BYTES - 60);
    driver.free(pooled).unwrap();
    assert_eq!(driver.pools.get(pool).map(|pool| [pool.used(), pool.most_used]), Ok([0, 60]));
}

#[test]
fn a_faulty_input_leaves_a_link_as_it_was() {
    let mut it = Fixture::new(Settings::default());
    let mut link = Link::new(it.driver.gpu);
    assert_eq!(link.add(InputKind::Ptx, "bad.ptx", &ptx(".entry (")).unwrap_err().error, Error::InvalidPtx);
    link.add(InputKind::Ptx, "store.ptx", &ptx(STORE)).unwrap();
    let image = it.driver.link(&link).unwrap();
    let address = it.driver.allocate_managed(it.context, 4).unwrap();
    it.launch_store(&image, address).unwrap();
    assert_eq!(it.read(address), Ok([7, 0, 0, 0]));
}

#[test]
fn the_device_is_visible_where_the_list_starts_with_it() {
    assert_eq!(["0", "0,1", " 0 ,-1,0", "GPU-77617270-73"].map(device::check_visible), [Ok(()); 4]);
    assert_eq!(["", "-1", "1,0", "GPU-", "GPU-00", "none"].map(device::check_visible), [Err(Error::NoDevice); 6]);
    assert_eq!(device::check_visible("0,0"), Err(Error::InvalidDevice));
}
