//! The devices that run kernels: the CPU, and NVIDIA's GPUs. Internal to warpsmith: no stable API.

mod cpu;
mod cuda;
mod loaded;
mod streams;
mod tensor_map;

pub use cpu::Cpu;
pub use cuda::Cuda;
pub use streams::{Streams, Turn};
pub use tensor_map::{TiledMemRef, place_tensor_map};
pub use warpsmith_amd_machine::{is_code_object, listing};
pub use warpsmith_device::{
    Detached, Details, Device, Error, ErrorKind, HeapChoice, Launch, Module, NamedOffset, Observer, Party, Result,
    SourceLine, Store, Watch,
};
pub use warpsmith_machine::Jit;
use warpsmith_ptx::PtxTarget;

/// What PTX for a device has to be compiled for. None for the CPU, which takes any.
pub fn ptx_target(device: &dyn Device) -> Option<PtxTarget> {
    let architecture = device.architecture()?;
    Some(PtxTarget { arch: architecture.processor.parse().ok()?, version: architecture.code_version.parse().ok()? })
}
