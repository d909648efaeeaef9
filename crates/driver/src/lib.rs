//! What a CUDA driver does, over the PTX machine. Internal to warpsmith: no stable API.
//!
//! It knows nothing of C, and neither prints nor reads the environment. Its files form layers, from the top:
//!
//! 1. [`process`] has the one driver that C's calls reach, and each thread's current context.
//! 2. `submit` takes all work for a stream, as a [`Command`]. That work has ended when it returns.
//! 3. [`Driver`] owns the tables, and does what involves several of them.
//! 4. `executor` copies, fills and runs kernels on the machine. It knows no context, stream or event.
//! 5. The tables of contexts, allocations, pools, modules, streams and events name each other's entries only by id.

mod address;
mod allocations;
mod command;
mod contexts;
pub mod device;
mod driver;
mod error;
mod events;
mod executor;
mod function;
mod host_buffer;
mod ids;
mod image;
mod limits;
mod link;
mod modules;
mod pools;
pub mod process;
mod settings;
mod streams;
mod submit;

pub use address::{Address, Rows, Unified};
pub use allocations::{Allocation, AllocationKind};
pub use command::{Command, Condition, Integer, KernelLaunch};
pub use contexts::{Context, Contexts};
pub use driver::Driver;
pub use error::{Error, Fault, LoadError, Result, ensure};
pub use events::Event;
pub use function::Function;
pub use host_buffer::HostBuffer;
pub use ids::{ContextId, EventId, FunctionId, ModuleId, PoolId, StreamId};
pub use limits::Limit;
pub use link::{InputKind, Link};
pub use modules::{Module, Modules};
pub use pools::{Pool, Pools};
pub use settings::{Reporter, Settings};
pub use streams::{Queue, Stream};
