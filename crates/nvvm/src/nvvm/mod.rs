//! libNVVM's entry points.

mod options;
mod program;

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Mutex};

use program::{Program, Role};
use warpsmith_base::{Handle, Handles};
use warpsmith_ffi::{In, Null, Out, Text, guard, lock};

/// The latest whose IR is read, for every architecture.
const LLVM_VERSION: c_int = 22;

/// Each has a lock of its own, so that threads compile side by side.
static PROGRAMS: Mutex<Handles<Arc<Mutex<Program>>>> = Mutex::new(Handles::new());

#[derive(Clone, Copy)]
#[repr(C)]
enum Status {
    Success = 0,
    IrVersionMismatch = 3,
    InvalidInput = 4,
    InvalidProgram = 5,
    InvalidIr = 6,
    InvalidOption = 7,
    NoModuleInProgram = 8,
    Compilation = 9,
}

type Result<T = ()> = std::result::Result<T, Status>;

impl From<Null> for Status {
    fn from(Null: Null) -> Status {
        Status::InvalidInput
    }
}

fn entry(body: impl FnOnce() -> Result) -> Status {
    guard(body).map_or(Status::Compilation, |result| result.err().unwrap_or(Status::Success))
}

fn with_program(handle: Handle, body: impl FnOnce(&mut Program) -> Result) -> Status {
    entry(|| {
        let program = lock(&PROGRAMS).get(&handle).cloned().ok_or(Status::InvalidProgram)?;
        body(&mut lock(&program))
    })
}

fn add(handle: Handle, bytes: In<u8>, size: usize, name: Text, role: Role) -> Status {
    with_program(handle, |program| {
        let name = name.read().ok().filter(|name| !name.is_empty()).unwrap_or("<unnamed>".into());
        if bytes.is_null() { Err(Status::InvalidInput) } else { program.add(&name, bytes.slice(size)?, role) }
    })
}

fn words(count: c_int, options: In<Text>) -> Result<Vec<String>> {
    options.words(count.max(0) as usize).map_err(|Null| Status::InvalidOption)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetErrorString(status: c_int) -> *const c_char {
    let name = match status {
        0 => c"NVVM_SUCCESS",
        1 => c"NVVM_ERROR_OUT_OF_MEMORY",
        2 => c"NVVM_ERROR_PROGRAM_CREATION_FAILURE",
        3 => c"NVVM_ERROR_IR_VERSION_MISMATCH",
        4 => c"NVVM_ERROR_INVALID_INPUT",
        5 => c"NVVM_ERROR_INVALID_PROGRAM",
        6 => c"NVVM_ERROR_INVALID_IR",
        7 => c"NVVM_ERROR_INVALID_OPTION",
        8 => c"NVVM_ERROR_NO_MODULE_IN_PROGRAM",
        9 => c"NVVM_ERROR_COMPILATION",
        10 => c"NVVM_ERROR_CANCELLED",
        _ => c"an unknown result code",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmVersion(major: Out<c_int>, minor: Out<c_int>) -> Status {
    major.offer(2);
    minor.offer(0);
    Status::Success
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmIRVersion(
    major: Out<c_int>,
    minor: Out<c_int>,
    debug_major: Out<c_int>,
    debug_minor: Out<c_int>,
) -> Status {
    for (part, value) in [(major, 2), (minor, 0), (debug_major, 3), (debug_minor, 2)] {
        part.offer(value);
    }
    Status::Success
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmLLVMVersion(arch: Text, major: Out<c_int>) -> Status {
    entry(|| {
        options::parse(&[format!("-arch={}", arch.read()?)]).map_err(|_| Status::InvalidInput)?;
        major.offer(LLVM_VERSION);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmCreateProgram(handle: Out<Handle>) -> Status {
    entry(|| handle.required().map_err(|Null| Status::InvalidProgram)?.write(lock(&PROGRAMS).add(Arc::default())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmDestroyProgram(handle: Out<Handle>) -> Status {
    entry(|| {
        let program = handle.input().read().ok().and_then(|handle| lock(&PROGRAMS).remove(&handle));
        program.ok_or(Status::InvalidProgram).and_then(|_| handle.write(Handle::NULL))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmAddModuleToProgram(handle: Handle, bytes: In<u8>, size: usize, name: Text) -> Status {
    add(handle, bytes, size, name, Role::Module)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmLazyAddModuleToProgram(handle: Handle, bytes: In<u8>, size: usize, name: Text) -> Status {
    add(handle, bytes, size, name, Role::Library)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmVerifyProgram(handle: Handle, count: c_int, options: In<Text>) -> Status {
    with_program(handle, |program| program.verify(&words(count, options)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmCompileProgram(handle: Handle, count: c_int, options: In<Text>) -> Status {
    with_program(handle, |program| program.compile(&words(count, options)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetCompiledResultSize(handle: Handle, size: Out<usize>) -> Status {
    with_program(handle, |program| size.write(program.result.len() + 1))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetCompiledResult(handle: Handle, buffer: Out<u8>) -> Status {
    with_program(handle, |program| buffer.write_terminated(&program.result))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetProgramLogSize(handle: Handle, size: Out<usize>) -> Status {
    with_program(handle, |program| size.write(program.log.len() + 1))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetProgramLog(handle: Handle, buffer: Out<u8>) -> Status {
    with_program(handle, |program| buffer.write_terminated(program.log.as_bytes()))
}
