//! Runs the host code of an MLIR program on the interpreter, and its kernels on a device.
//! Internal to warpsmith: no stable API.

mod gpu;
mod launches;
mod library;
mod memory;
mod memref;

use std::time::SystemTime;

pub use gpu::Gpu;
use gpu::Session;
use launches::Launches;
use warpsmith_base::{Diagnostic, Result};
use warpsmith_interpreter::{Call, Callee, Datum, Host, Memory, Program};
use warpsmith_ir::Type;
use warpsmith_mlir::{HostProgram, Service};

/// What `@main` prints goes to the observer that `gpu` has. Its results are ignored.
pub fn run_main<'a>(program: &'a HostProgram, gpu: Gpu<'a>) -> Result<()> {
    std::thread::scope(|scope| {
        let launches = Launches::new(scope, gpu.observer);
        let mut session = Session::new(gpu, launches, &program.launches);
        let loaded = Program::load(&program.module, &mut session)?;
        let main = loaded.find("main").ok_or_else(|| Diagnostic::new("this program has no `@main`"))?;
        loaded.call(&mut session, main, &[])?;
        session.launches.wait_for_all()
    })
}

impl Host for Session<'_, '_> {
    fn call(&mut self, call: &Call<'_>) -> Result<Datum> {
        let is_simple = |ty: Type| ty == Type::VOID || ty.is_scalar() && ty.bits() <= 64;
        let types = call.arguments.iter().map(|argument| argument.ty).chain([call.result]);
        if call.callee != Callee::Function || !types.into_iter().all(is_simple) {
            return Err(call.refusal());
        }
        let args: Vec<u64> = call.arguments.iter().map(Datum::bits).collect();
        let bits = self.answer(call.name, &args)?.ok_or_else(|| call.refusal())?;
        Ok(if call.result == Type::VOID { Datum::void() } else { Datum::scalar(call.result, bits) })
    }
}

impl Session<'_, '_> {
    /// The bits of the result, or `None` if there is no such function.
    fn answer(&mut self, name: &str, args: &[u64]) -> Result<Option<u64>> {
        if let Some(text) = library::printed(name, args, &self.host)? {
            self.gpu.observer.print(&text);
            return Ok(Some(0));
        }
        Ok(match (name, args) {
            _ if let Some(service) = Service::named(name) => Some(self.serve(service, args)?),
            _ if let Some(name) = name.strip_prefix("mgpu") => return self.answer_lowered(name, args),
            ("malloc", &[size]) => Some(self.host.allocate(size, "a memref.alloc")?),
            ("free", [0]) => Some(0),
            ("free", &[address]) => self.release(address).map(|()| Some(0))?,
            ("rtclock", []) => Some(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64().to_bits()),
            _ => library::maths(name, args),
        })
    }

    /// The calls that `mlir-opt --gpu-to-llvm` leaves.
    fn answer_lowered(&mut self, name: &str, args: &[u64]) -> Result<Option<u64>> {
        if let ("MemFree" | "Memcpy" | "Memset16" | "Memset32", &[.., stream]) = (name, args) {
            self.launches.wait(stream)?;
        }
        let (service, args) = match (name, args) {
            ("StreamCreate" | "EventCreate", _) => (Service::NewStream, vec![]),
            ("StreamDestroy" | "EventDestroy", _) | ("SetDefaultDevice", [0]) => return Ok(Some(0)),
            ("StreamSynchronize" | "EventSynchronize", _) => (Service::Wait, args.to_vec()),
            ("StreamWaitEvent", _) => (Service::Follow, args.to_vec()),
            ("EventRecord", &[event, stream]) => {
                self.launches.streams.record(event, stream);
                return Ok(Some(0));
            }
            ("MemAlloc", &[size, _, is_shared]) => (Service::Allocate, vec![size, is_shared]),
            ("MemFree", &[address, _]) => (Service::Free, vec![address]),
            ("Memcpy", &[to, from, size, _]) => (Service::Copy, vec![to, from, size]),
            ("MemHostRegisterMemRef", _) => (Service::Register, args.to_vec()),
            ("MemHostUnregisterMemRef", &[rank, descriptor, _]) => {
                (Service::Unregister, vec![memref::MemRef::read(&self.host, rank, descriptor)?.aligned])
            }
            ("Memset16" | "Memset32", &[to, value, count, _]) => {
                let element = &value.to_le_bytes()[..if name == "Memset16" { 2 } else { 4 }];
                return self.fill(to, count.saturating_mul(element.len() as u64), element).map(|()| Some(0));
            }
            ("TensorMapEncodeTiledMemref", _) => (Service::TensorMap, args.to_vec()),
            _ => return Ok(None),
        };
        self.serve(service, &args).map(Some)
    }
}

impl Memory for Session<'_, '_> {
    fn allocate(&mut self, size: u64, label: &str) -> Result<u64> {
        self.host.allocate(size, label)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.release(address)
    }

    fn bytes(&self, address: u64, size: usize) -> Result<&[u8]> {
        // A host that polls for a kernel's answer would never hear of its fault otherwise.
        self.launches.check()?;
        self.host.bytes(address, size)
    }

    fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8]> {
        self.host.bytes_mut(address, size)
    }
}
