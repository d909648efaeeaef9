//! What AMD's machine code means: runs a code object on the CPU, with every access and every wait checked. Internal to
//! warpsmith: no stable API.
//!
//! | part | its job | knows nothing of |
//! | --- | --- | --- |
//! | `image`, `entry`, `launch`, `layout` | what the HSA runtime does: loading, descriptors, arguments, a wave's first registers | instructions |
//! | `host` | answers a kernel's calls to the host: `printf`, `assert` and `malloc` | registers |
//! | `decode` | turns all that a kernel can reach into a `program` of typed operations | how they run |
//! | `arithmetic` | what an instruction computes for one lane | registers |
//! | `call`, `row`, `scalars` | registers, and work that is bound to some | instructions |
//! | `execute`, `lanes` | run operations for one wave, or for several in lockstep, and follow what is in flight | encodings |
//! | `plan`, `watch` | tell the sanitizer what a wave does, and which of its waits and cache instructions order anything | |
//! | `block` | gives the waves of a workgroup their turns, and opens its barrier | what an instruction computes |

mod arithmetic;
mod block;
mod call;
mod decode;
mod entry;
mod execute;
mod flights;
mod host;
mod image;
mod lanes;
mod launch;
mod layout;
mod lines;
mod listing;
mod mode;
mod module;
mod plan;
mod program;
mod row;
mod scalars;
mod watch;
mod wave;

pub use listing::listing;
pub use module::{Module, is_code_object};
