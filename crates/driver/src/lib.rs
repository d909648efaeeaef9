//! What a CUDA driver does, over the PTX machine. Internal to warpsmith: no stable API.
//!
//! It knows nothing of C, and neither prints nor reads the environment. Its files form layers, from the top:
//!
//! 1. [`process`] has the one driver that C's calls reach, and each thread's current context.
//! 2. [`SharedDriver`] keeps a driver behind a lock, with the threads that do its work and the host's waits for them.
//! 3. `submit` checks a [`Command`] and puts it after what it has to follow. `progress` starts and ends it.
//! 4. [`Driver`] owns the tables, and does what involves several of them. `textures`, `sharing` and `graph` add their own.
//! 5. `task` copies, fills and runs kernels, with no lock. `watch` finds races between tasks, and with the host.
//! 6. The tables of contexts, allocations, pools, modules, streams, events and work name each other's entries by id.

mod address;
pub mod advice;
mod allocations;
mod command;
mod contexts;
pub mod device;
mod driver;
mod error;
mod events;
mod function;
pub mod graph;
mod hints;
mod ids;
mod image;
mod limits;
mod link;
mod modules;
mod pools;
pub mod process;
mod progress;
mod settings;
mod shared;
mod sharing;
mod staged_launch;
mod stall;
mod streams;
mod submit;
mod task;
mod textures;
mod watch;
mod work;

pub use address::{Address, Rows, Unified};
pub use allocations::{Allocation, AllocationKind};
pub use command::{Command, Condition, HostFunction, Integer, KernelLaunch};
pub use contexts::{Context, Contexts};
pub use driver::Driver;
pub use error::{CaptureError, Error, Fault, LoadError, Result, ensure};
pub use events::Event;
pub use function::Function;
pub use ids::{
    ArrayId, CaptureId, ContextId, EventId, ExecutableId, FunctionId, GraphId, ModuleId, NodeId, PhysicalId, PoolId,
    ReferenceId, StreamId, UserObjectId,
};
pub use limits::Limit;
pub use link::{InputKind, Link};
pub use modules::{Module, Modules};
pub use pools::{Pool, Pools};
pub use settings::{Reporter, Settings};
pub use shared::SharedDriver;
pub use sharing::{Access, GRANULARITY, IpcHandle};
pub use staged_launch::StagedLaunch;
pub use streams::{Queue, Stream};
pub use submit::Call;
pub use textures::{Array, ArrayShape, Format, Object, Reference, Resource, Sampling, View};
pub use warpsmith_device::texture::HandleKind;
pub use work::Wait;
