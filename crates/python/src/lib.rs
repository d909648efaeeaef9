//! `warpsmith._native`: the part of the Python package that calls the `warpsmith` library. It has no Rust API.
//!
//! `python/warpsmith` gives it its public face, and `_native.pyi` there has its types.

mod amd;
mod arguments;
mod compile;
mod error;
mod job;
mod launch_sites;
mod module;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::amd::{assemble, disassemble, disassemble_raw};
    #[pymodule_export]
    use crate::compile::Compiler;
    #[pymodule_export]
    use crate::launch_sites::{launch_listener, take_launch_sites};
    #[pymodule_export]
    use crate::module::{Check, Device, Module};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
