//! The runtime API, through the symbols of the built libraries. They find the driver that `exec` puts in place.

use std::ffi::{CStr, CString, c_char};
use std::ptr::from_ref;

use libloading::Library;

use crate::cuda::INVALID_VALUE;
use crate::{KERNELS, NULL, assert_has, fresh_library, under_exec};

pub const TO_DEVICE: i32 = 1;
pub const TO_HOST: i32 = 2;
const INVALID_CONFIGURATION: i32 = 9;
const INVALID_SYMBOL: i32 = 13;
const INVALID_DEVICE_FUNCTION: i32 = 98;

// What stands for the addresses of a kernel's stub and a variable's shadow.
pub const SCALE: usize = 0x1000;
const BIAS: usize = 0x2000;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3(pub u32, pub u32, pub u32);

/// A copy of the runtime, with `kernels.ptx` registered.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub library: &'static Library,
    module: usize,
}

impl Runtime {
    pub fn new() -> Runtime {
        Runtime::with("libwarpsmith_cudart.so", KERNELS)
    }

    pub fn with(file: &str, ptx: &str) -> Runtime {
        let library = fresh_library(file);
        let module = call!(library, __cudaRegisterFatBinary(CString::new(ptx).unwrap().into_raw()) -> usize);
        call!(library, __cudaRegisterFunction(module, SCALE, NULL, c"scale".as_ptr()) -> ());
        call!(library, __cudaRegisterVar(module, BIAS, NULL, c"bias".as_ptr()) -> ());
        Runtime { library, module }
    }

    pub fn upload(&self, values: &[u32]) -> usize {
        let address = get!(self, cudaMalloc(size_of_val(values)));
        ok!(self, cudaMemcpy(address, values.as_ptr(), size_of_val(values), TO_DEVICE));
        address
    }

    pub fn download<const N: usize>(&self, address: usize) -> [u32; N] {
        let mut values = [0; N];
        ok!(self, cudaMemcpy(values.as_mut_ptr(), address, 4 * N, TO_HOST));
        values
    }

    /// Multiplies by `factor` and adds `bias`, which starts as 5.
    pub fn scale(&self, threads: u32, factor: usize, data: usize, stream: usize) -> i32 {
        let each = [from_ref(&factor), from_ref(&data)];
        call!(self.library, cudaLaunchKernel(SCALE, Dim3(1, 1, 1), Dim3(threads, 1, 1), &each, 0usize, stream))
    }
}

/// Runs a test with a runtime, and gives its standard error.
pub fn with_runtime(options: &str, body: impl FnOnce(Runtime)) -> String {
    String::from_utf8(under_exec(options, &[], || body(Runtime::new())).success().get_output().stderr.clone()).unwrap()
}

#[test]
fn symbols_name_kernels_and_variables() {
    with_runtime("", |it| {
        let data = it.upload(&[1, 2]);
        ok!(it, cudaMemcpyToSymbol(BIAS, &100u32, 4usize, 0usize, TO_DEVICE));
        assert_eq!((it.scale(2, 3, data, NULL), it.download(data)), (0, [103, 106]));
        assert_eq!((get!(it, cudaGetSymbolSize(BIAS)), it.download(get!(it, cudaGetSymbolAddress(BIAS)))), (4, [100]));
        fails!(INVALID_VALUE, it, cudaMemcpyToSymbol(BIAS, &0u32, 4usize, 1usize, TO_DEVICE));
        fails!(INVALID_SYMBOL, it, cudaGetSymbolSize(&mut 0usize, SCALE));

        let kernel = get!(it, cudaGetKernel(SCALE));
        ok!(it, cudaFuncSetAttribute(kernel, 8, 1024));
        call!(it.library, __cudaUnregisterFatBinary(it.module) -> ());
        assert_eq!(it.scale(2, 3, data, NULL), INVALID_DEVICE_FUNCTION);
        fails!(INVALID_DEVICE_FUNCTION, it, cudaFuncSetAttribute(kernel, 8, 1024));
    });
}

#[test]
fn the_last_error_is_a_threads_own_until_it_is_fetched() {
    with_runtime("", |it| {
        let last = move || call!(it.library, cudaGetLastError());
        assert_eq!(it.scale(2048, 1, NULL, NULL), INVALID_CONFIGURATION);
        ok!(it, cudaDeviceSynchronize());
        assert_eq!(std::thread::spawn(last).join().unwrap(), 0);
        assert_eq!([call!(it.library, cudaPeekAtLastError()), last(), last()], [9, 9, 0]);
        // SAFETY: the name is a static string.
        let name = unsafe { CStr::from_ptr(call!(it.library, cudaGetErrorName(9) -> *const c_char)) };
        assert_eq!(name, c"cudaErrorInvalidConfiguration");
    });
}

#[test]
fn copies_of_the_runtime_share_a_device_and_a_reset() {
    with_runtime("", |it| {
        let other = Runtime::with("libwarpsmith_cudart13.so", &KERNELS.replace("bias = 5", "bias = 50"));
        let data = it.upload(&[1]);
        assert_eq!(([it, other].map(|each| each.scale(1, 2, data, NULL)), other.download(data)), ([0, 0], [64]));

        ok!(it, cudaMemcpyToSymbol(BIAS, &7u32, 4usize, 0usize, TO_DEVICE));
        ok!(other, cudaDeviceReset());
        fails!(INVALID_VALUE, it, cudaMemset(data, 0, 4usize));
        let data = it.upload(&[1]);
        assert_eq!((it.scale(1, 2, data, NULL), it.download(data)), (0, [7]));
    });
}

#[test]
fn each_version_has_its_own_layout_of_the_properties() {
    with_runtime("", |it| {
        let newer = Runtime::with("libwarpsmith_cudart13.so", KERNELS);
        // The size, and the offsets of `major` and `sharedMemPerBlockOptin`.
        for (runtime, size, major, shared) in [(it, 1032, 360, 696), (newer, 1008, 360, 672)] {
            let mut words = [u32::MAX; 260];
            ok!(runtime, cudaGetDeviceProperties(words.as_mut_ptr(), 0));
            assert_eq!([words[major / 4], words[shared / 4]], [8, 163 << 10]);
            assert_eq!([words[size / 4 - 1], words[size / 4]], [0, u32::MAX]);
        }
        assert_eq!([it, newer].map(|runtime| get!(runtime, cudaRuntimeGetVersion()) / 1000), [12, 13]);
    });
}

#[test]
fn a_programs_symbol_version_chooses_the_runtime() {
    unsafe extern "C" {
        safe fn dlvsym(
            everywhere: usize,
            name: *const c_char,
            version: *const c_char,
        ) -> extern "C" fn(&mut i32) -> i32;
    }
    with_runtime("", |_| {
        for (name, major) in [(c"libcudart.so.12", 12), (c"libcudart.so.13", 13)] {
            let mut version = 0;
            dlvsym(NULL, c"cudaRuntimeGetVersion".as_ptr(), name.as_ptr())(&mut version);
            assert_eq!(version / 1000, major);
        }
    });
}

#[test]
fn an_array_takes_a_run_of_bytes_across_its_rows() {
    with_runtime("", |it| {
        let array = get!(it, cudaMallocArray(&[32, 0, 0, 0, 1], 3usize, 4usize, 0));
        ok!(it, cudaMemcpyToArray(array, 0usize, 0usize, &[0u32; 12], 48usize, TO_DEVICE));
        ok!(it, cudaMemcpyToArray(array, 8usize, 0usize, &[1u32, 2, 3, 4, 5, 6, 7, 8], 32usize, TO_DEVICE));
        let mut column = [0u32; 4];
        ok!(it, cudaMemcpy2DFromArray(column.as_mut_ptr(), 4usize, array, 0usize, 0usize, 4usize, 4usize, TO_HOST));
        assert_eq!(column, [0, 2, 5, 8]);
        fails!(INVALID_VALUE, it, cudaMemcpyToArray(array, 4usize, 3usize, &[0u32; 3], 12usize, TO_DEVICE));
        fails!(20, it, cudaMallocArray(&mut 0usize, &[8, 8, 8, 0, 1], 3usize, 4usize, 0));
    });
}

#[test]
fn advice_is_read_back_by_pages() {
    with_runtime("", |it| {
        let memory = get!(it, cudaMallocManaged(8192usize, 1));
        ok!(it, cudaMemAdvise(memory + 1, 1usize, 1, 0));
        ok!(it, cudaMemPrefetchAsync(memory, 8192usize, -1, NULL));
        let ask = |which, size: usize| get!(it, cudaMemRangeGetAttribute(4usize, which, memory, size)) as i32;
        assert_eq!([ask(1, 4096), ask(1, 4097), ask(2, 1), ask(4, 8192)], [1, 0, -2, -1]);
    });
}

#[test]
fn what_is_lacking_says_so_once() {
    let told = with_runtime("", |it| (0..2).for_each(|_| fails!(801, it, cudaImportExternalMemory(NULL, NULL))));
    assert_eq!(told, "warpsmith: cudaImportExternalMemory is not supported\n");
}

#[test]
fn a_newer_runtime_of_nvidias_is_known_by_its_first_question() {
    let told =
        with_runtime("", |it| ok!(it, cudaGetDriverEntryPointByVersion(c"".as_ptr(), &mut 0usize, 0, 0u64, NULL)));
    assert_has(told, &["NVIDIA's runtime library", "warpsmith cc"]);
}

#[test]
fn nvidias_runtime_is_told_how_to_rebuild() {
    let told = with_runtime("", |it| {
        let mut function: Option<extern "C" fn(usize, &[u8; 16]) -> i32> = None;
        ok!(it, cudaGetDriverEntryPoint(c"cuGetExportTable".as_ptr(), &mut function, 0u64, NULL));
        assert_eq!(function.unwrap()(NULL, &0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9u128.to_be_bytes()), 801);
    });
    assert_has(told, &["NVIDIA's runtime library", "warpsmith cc"]);
}
