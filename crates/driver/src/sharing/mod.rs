//! Memory that has several addresses, in this process or in others, and events that processes share.

mod event;
mod ipc;
mod pages;
mod virtual_memory;

pub(crate) use event::SharedEvent;
pub(crate) use ipc::Ipc;
pub use ipc::IpcHandle;
pub(crate) use virtual_memory::VirtualMemory;
pub use virtual_memory::{Access, GRANULARITY};
