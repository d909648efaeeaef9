//! Runs the host code of an MLIR program on the interpreter, and its kernels on a device.
//! Internal to warpsmith: no stable API.

mod gpu;
mod library;
mod memref;

use std::time::SystemTime;

pub use gpu::Gpu;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_interpreter::{Call, Callee, Datum, Host, Memory, Program};
use warpsmith_ir::Type;
use warpsmith_mlir::{HostProgram, LaunchSite, Service};

/// Set in every address of the host, so that none is also an address of the device.
const HOST_BIT: u64 = 1 << 60;

/// What `@main` prints goes to the observer that `gpu` has. Its results are ignored.
pub fn run_main(program: &HostProgram, gpu: Gpu) -> Result<()> {
    let mut runner = Runner { memory: HostMemory::default(), gpu, sites: &program.launches };
    let loaded = Program::load(&program.module, &mut runner)?;
    let main = loaded.find("main").ok_or_else(|| Diagnostic::new("this program has no `@main`"))?;
    loaded.call(&mut runner, main, &[]).map(drop)
}

#[derive(Default)]
struct HostMemory(warpsmith_device::Memory);

struct Runner<'a, 'g> {
    memory: HostMemory,
    gpu: Gpu<'g>,
    sites: &'a [LaunchSite],
}

impl Host for Runner<'_, '_> {
    fn call(&mut self, call: &Call<'_>) -> Result<Datum> {
        let is_simple = |ty: Type| ty == Type::VOID || ty.is_scalar() && ty.bits() <= 64;
        let types = call.arguments.iter().map(|argument| argument.ty).chain([call.result]);
        if call.callee != Callee::Function || !types.into_iter().all(is_simple) {
            return Err(call.refusal());
        }
        let args: Vec<u64> = call.arguments.iter().map(Datum::bits).collect();
        let bits = self.serve(call.name, &args)?.ok_or_else(|| call.refusal())?;
        Ok(if call.result == Type::VOID { Datum::void() } else { Datum::scalar(call.result, bits) })
    }
}

impl Runner<'_, '_> {
    /// The bits of the result, or `None` if there is no such function.
    fn serve(&mut self, name: &str, args: &[u64]) -> Result<Option<u64>> {
        if let Some(text) = library::printed(name, args, &self.memory)? {
            self.gpu.observer.print(&text);
            return Ok(Some(0));
        }
        Ok(match (name, args) {
            _ if let Some(service) = Service::named(name) => {
                Some(self.gpu.serve(service, args, self.sites, &mut self.memory)?)
            }
            _ if let Some(name) = name.strip_prefix("mgpu") => return self.serve_lowered(name, args),
            ("malloc", &[size]) => Some(self.memory.allocate(size, "a memref.alloc")?),
            ("free", [0]) => Some(0),
            ("free", &[address]) => self.free(address).map(|()| Some(0))?,
            ("rtclock", []) => Some(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64().to_bits()),
            _ => library::maths(name, args),
        })
    }

    /// The calls that `mlir-opt --gpu-to-llvm` leaves. All work is done at once, so streams and events need no state.
    fn serve_lowered(&mut self, name: &str, args: &[u64]) -> Result<Option<u64>> {
        let (service, args) = match (name, args) {
            _ if name.starts_with("Stream") || name.starts_with("Event") => return Ok(Some(0)),
            ("MemAlloc", &[size, _, is_shared]) => (Service::Allocate, vec![size, is_shared]),
            ("MemFree", &[address, _]) => (Service::Free, vec![address]),
            ("Memcpy", &[to, from, size, _]) => (Service::Copy, vec![to, from, size]),
            ("MemHostRegisterMemRef", _) => (Service::Register, args.to_vec()),
            ("MemHostUnregisterMemRef", &[rank, descriptor, _]) => {
                (Service::Unregister, vec![memref::MemRef::read(&self.memory, rank, descriptor)?.aligned])
            }
            ("Memset16" | "Memset32", &[to, value, count, _]) => {
                let element = &value.to_le_bytes()[..if name == "Memset16" { 2 } else { 4 }];
                let size = count.saturating_mul(element.len() as u64);
                return self.gpu.fill(to, size, element, &mut self.memory).map(|()| Some(0));
            }
            _ => return Ok(None),
        };
        self.gpu.serve(service, &args, self.sites, &mut self.memory).map(Some)
    }
}

impl Memory for HostMemory {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        Ok(self.0.allocate(size, label)? | HOST_BIT)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        Ok(self.0.free(address & !HOST_BIT)?)
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        Ok(self.0.bytes(address & !HOST_BIT, size)?)
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        Ok(self.0.bytes_mut(address & !HOST_BIT, size)?)
    }
}

impl Memory for Runner<'_, '_> {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        self.memory.allocate(size, label)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.gpu.forget(address)?;
        self.memory.free(address)
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        self.memory.bytes(address, size)
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.memory.bytes_mut(address, size)
    }
}
