//! What is watched over several launches on one memory.

use warpsmith_base::Sources;
use warpsmith_device::{ErrorKind, Launch, Memory, Watch};
use warpsmith_machine::Module;

const PTX: &str = "
.version 8.0
.target sm_90
.address_size 64
.entry copy(.param .u64 to, .param .u64 from) {
  .reg .b32 %t, %value;
  .reg .b64 %to, %from;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  mov.u32 %t, %ctaid.x;
  mov.u32 %value, %tid.x;
  mad.lo.u32 %t, %t, 2, %value;
  mad.wide.u32 %to, %t, 8, %to;
  mad.wide.u32 %from, %t, 8, %from;
  ld.global.u32 %value, [%from];
  st.global.u32 [%to], %value;
  st.global.u8 [%to+1], %value;
}";

struct Device {
    sources: Sources,
    memory: Memory,
    module: Module,
}

impl Device {
    fn new() -> Device {
        let mut sources = Sources::default();
        let mut memory = Memory::default();
        let syntax = warpsmith_ptx::parse(sources.add("copy.ptx", PTX).unwrap()).unwrap();
        Device { module: Module::load(syntax, &mut memory).unwrap(), sources, memory }
    }

    /// Copies every other word of 32 bytes.
    fn copy(&mut self, to: u64, from: u64, watch: Watch) -> Result<(), ErrorKind> {
        let arguments = vec![to.to_le_bytes().into(), from.to_le_bytes().into()];
        let launch = Launch { grid: [2, 1, 1], block: [2, 1, 1], arguments, watch, ..Launch::default() };
        self.module.launch(&mut self.memory, "copy", &launch, None, &()).map_err(|error| error.kind)
    }
}

#[test]
fn memory_is_initialised_by_the_host_by_copies_and_by_kernels() {
    let mut device = Device::new();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|label| device.memory.allocate_uninitialised(64, label).unwrap());
    device.memory.bytes_mut(a, 24).unwrap();
    assert_eq!(device.copy(b, a, Watch::Sanitize), Err(ErrorKind::Uninitialised));
    device.memory.bytes_mut(a + 24, 4).unwrap();
    assert_eq!(device.copy(b, a, Watch::Sanitize), Ok(()));

    device.memory.copy(c + 4, b, 32).unwrap();
    assert_eq!(device.copy(d, c + 4, Watch::Sanitize), Ok(()));
    assert_eq!(device.copy(d, c + 8, Watch::Sanitize), Err(ErrorKind::Uninitialised));

    assert_eq!(device.copy(c + 8, a, Watch::Nothing), Ok(()));
    assert_eq!(device.copy(d, c + 8, Watch::Sanitize), Ok(()));
}

#[test]
fn the_last_store_of_each_byte_is_known() {
    let mut device = Device::new();
    let [to, from] = ["to", "from"].map(|label| device.memory.allocate(32, label).unwrap());
    device.copy(to, from, Watch::Stores).unwrap();
    let last = |address| {
        let store = device.memory.last_store(address)?;
        Some((store.block[0], store.thread[0], device.sources.place(store.span)?.line))
    };
    let wanted = [Some((1, 0, 16)), Some((1, 1, 17)), Some((1, 1, 16)), None, None];
    assert_eq!([to + 16, to + 25, to + 27, to + 28, from].map(last), wanted);
}
