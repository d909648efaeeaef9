//! The five functions of NVRTC that are overridden, so that its LTO IR and its cubins hold PTX.
//!
//! They are found before NVIDIA's because this library is preloaded. The client gets every other function from NVIDIA's
//! library, which it has therefore loaded by the time that it has a program.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use warpsmith_fatbin::Image;
use warpsmith_ffi::{In, Null, Out, Text};

use crate::lto_ir;

const LIBRARIES: [&CStr; 3] = [c"libnvrtc.so.13", c"libnvrtc.so.12", c"libnvrtc.so.11.2"];

/// NVIDIA's handle.
type Program = *mut c_void;
type Result<T = ()> = std::result::Result<T, Status>;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct Status(c_int);

impl Status {
    const SUCCESS: Status = Status(0);
    const INVALID_INPUT: Status = Status(3);
    const INVALID_PROGRAM: Status = Status(4);

    fn of(result: Result) -> Status {
        result.err().unwrap_or(Status::SUCCESS)
    }

    fn check(self) -> Result {
        if self == Status::SUCCESS { Ok(()) } else { Err(self) }
    }
}

impl From<Null> for Status {
    fn from(Null: Null) -> Status {
        Status::INVALID_INPUT
    }
}

/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn nvidias<F: Copy>(name: &CStr) -> Result<F> {
    // SAFETY: the names end in NULs, and nothing new is loaded.
    let address = LIBRARIES.iter().find_map(|file| unsafe {
        let library = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let address = (!library.is_null()).then(|| libc::dlsym(library, name.as_ptr()))?;
        libc::dlclose(library);
        Some(address)
    });
    let address = address.filter(|address| !address.is_null()).ok_or(Status::INVALID_PROGRAM)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// One of a program's results, by the names of the functions that give its size and its bytes.
fn output(program: Program, size_name: &CStr, bytes_name: &CStr) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: every such pair in `nvrtc.h` has these types.
    unsafe {
        nvidias::<unsafe extern "C" fn(Program, *mut usize) -> Status>(size_name)?(program, &mut size).check()?;
        let mut bytes = vec![0; size];
        if size > 0 {
            nvidias::<unsafe extern "C" fn(Program, *mut u8) -> Status>(bytes_name)?(program, bytes.as_mut_ptr())
                .check()?;
        }
        Ok(bytes)
    }
}

fn ptx(program: Program) -> Result<Vec<u8>> {
    output(program, c"nvrtcGetPTXSize", c"nvrtcGetPTX")
}

fn lto_ir(program: Program) -> Result<Vec<u8>> {
    ptx(program).map(|ptx| lto_ir::wrap(&ptx))
}

/// A fatbin of the cubin and its PTX. A driver takes that wherever it takes a cubin.
fn cubin(program: Program) -> Result<Vec<u8>> {
    let cubin = output(program, c"nvrtcGetCUBINSize", c"nvrtcGetCUBIN")?;
    let ptx = ptx(program)?;
    Ok(match warpsmith_ptx::stated_target(&ptx).filter(|_| !cubin.is_empty()) {
        Some(target) => warpsmith_fatbin::write(&[Image::Cubin(cubin, target), Image::Ptx(ptx, target)]),
        None => cubin,
    })
}

/// In place of LTO IR it asks for relocatable PTX, and no cubin.
fn without_lto(options: Vec<String>) -> Vec<String> {
    let is_one_of = |option: &str, names: &[&str]| names.contains(&option.split('=').next().unwrap_or(option).trim());
    let lto = ["-dlto", "--dlink-time-opt"];
    if !options.iter().any(|option| is_one_of(option, &lto)) {
        return options;
    }
    let replaced = ["-gen-opt-lto", "--gen-opt-lto", "-rdc", "--relocatable-device-code", "-dc", "--device-c"];
    let kept = options.into_iter().filter(|option| !is_one_of(option, &lto) && !is_one_of(option, &replaced));
    let virtual_arch = |option: String| match is_one_of(&option, &["-arch", "--gpu-architecture"]) {
        true => option.replace("sm_", "compute_"),
        false => option,
    };
    kept.map(virtual_arch).chain(["-rdc=true".to_owned()]).collect()
}

fn compile(program: Program, count: c_int, options: In<Text>) -> Result {
    let options = without_lto(options.words(count.try_into().map_err(|_| Status::INVALID_INPUT)?)?);
    let options: Vec<CString> = options.into_iter().filter_map(|option| CString::new(option).ok()).collect();
    let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
    type Compile = unsafe extern "C" fn(Program, c_int, *const *const c_char) -> Status;
    // SAFETY: that is its type in `nvrtc.h`, and the options outlast the call.
    unsafe { nvidias::<Compile>(c"nvrtcCompileProgram")?(program, pointers.len() as c_int, pointers.as_ptr()) }.check()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCompileProgram(program: Program, count: c_int, options: In<Text>) -> Status {
    Status::of(compile(program, count, options))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetLTOIRSize(program: Program, size: Out<usize>) -> Status {
    Status::of(lto_ir(program).and_then(|bytes| size.write(bytes.len())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetLTOIR(program: Program, buffer: Out<u8>) -> Status {
    Status::of(lto_ir(program).and_then(|bytes| buffer.write_all(&bytes)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBINSize(program: Program, size: Out<usize>) -> Status {
    Status::of(cubin(program).and_then(|bytes| size.write(bytes.len())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: Program, buffer: Out<u8>) -> Status {
    Status::of(cubin(program).and_then(|bytes| buffer.write_all(&bytes)))
}
