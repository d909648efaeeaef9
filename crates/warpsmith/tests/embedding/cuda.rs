//! The driver API, through the symbols of the built library.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{from_ref, null};

use libloading::Library;

use crate::{KERNELS, NULL, assert_has, fresh_library, under_exec};

pub const INVALID_VALUE: i32 = 1;
pub const NOT_INITIALIZED: i32 = 3;
const INVALID_IMAGE: i32 = 200;
const INVALID_CONTEXT: i32 = 201;
pub const NO_BINARY_FOR_GPU: i32 = 209;
pub const INVALID_PTX: i32 = 218;
const INVALID_HANDLE: i32 = 400;
const ILLEGAL_ADDRESS: i32 = 700;
const CONTEXT_IS_DESTROYED: i32 = 709;
const ASSERT: i32 = 710;
const LAUNCH_FAILED: i32 = 719;
const NOT_SUPPORTED: i32 = 801;
pub const HEADER: &str = ".version 7.0\n.target sm_80\n.address_size 64\n";

macro_rules! ok {
    ($cuda:expr, $($call:tt)*) => { assert_eq!(call!($cuda.library, $($call)*), 0, stringify!($($call)*)) };
}

macro_rules! fails {
    ($status:expr, $cuda:expr, $($call:tt)*) => {
        assert_eq!(call!($cuda.library, $($call)*), $status, stringify!($($call)*))
    };
}

/// The result of a call that gives it through its first parameter.
macro_rules! get {
    ($cuda:expr, $name:ident($($argument:expr),*)) => {{
        let mut result = 0usize;
        ok!($cuda, $name(&mut result $(, $argument)*));
        result
    }};
}

/// With a cubin before the PTX, which the driver has to pass over.
pub fn fatbin_of(ptx: &str, target: warpsmith_ptx::PtxTarget) -> Vec<u8> {
    use warpsmith_fatbin::Image;
    warpsmith_fatbin::write(&[Image::Cubin(b"\x7fELF".into(), target), Image::Ptx(ptx.into(), target)])
}

#[derive(Clone, Copy)]
pub struct Cuda {
    pub library: &'static Library,
    pub context: usize,
    module: usize,
}

impl Cuda {
    pub fn new() -> Cuda {
        let mut cuda = Cuda { library: fresh_library("libwarpsmith_cuda.so"), context: NULL, module: NULL };
        fails!(NOT_INITIALIZED, cuda, cuDeviceGetCount(&mut 0));
        ok!(cuda, cuInit(0));
        fails!(INVALID_CONTEXT, cuda, cuCtxSynchronize());
        cuda.context = get!(cuda, cuCtxCreate_v2(0, 0));
        cuda.module = get!(cuda, cuModuleLoadData(CString::new(KERNELS).unwrap().as_ptr()));
        cuda
    }

    pub fn kernel(&self, name: &CStr) -> usize {
        get!(self, cuModuleGetFunction(self.module, name.as_ptr()))
    }

    pub fn upload(&self, values: &[u32]) -> usize {
        let address = get!(self, cuMemAlloc_v2(size_of_val(values)));
        ok!(self, cuMemcpyHtoD_v2(address, values.as_ptr(), size_of_val(values)));
        address
    }

    pub fn download<const N: usize>(&self, address: usize) -> [u32; N] {
        let mut values = [0; N];
        ok!(self, cuMemcpyDtoH_v2_ptds(values.as_mut_ptr(), address, 4 * N));
        values
    }

    /// One block. An argument may be narrower than its word.
    pub fn launch(&self, kernel: usize, threads: u32, shared: u32, arguments: &[usize]) -> i32 {
        let each: Vec<_> = arguments.iter().map(from_ref).collect();
        call!(self.library, cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, shared, NULL, each.as_ptr(), NULL))
    }

    /// The status, the module and the log.
    pub fn load(&self, image: &[u8]) -> (i32, usize, String) {
        let image = [image, b"\0"].concat();
        let mut module = NULL;
        let mut log = [0u8; 400];
        let options = [5, 6];
        let mut values = [log.as_mut_ptr() as usize, log.len()];
        let status = call!(self.library, cuModuleLoadDataEx(&mut module, image.as_ptr(), 2, &options, &mut values));
        (status, module, String::from_utf8(log[..values[1]].to_vec()).unwrap())
    }

    fn link(&self, inputs: &[&str]) -> Result<usize, i32> {
        let mut link = NULL;
        let mut image = NULL;
        ok!(self, cuLinkCreate_v2(0, NULL, NULL, &mut link));
        for input in inputs.iter().map(|body| format!("{HEADER}{body}")) {
            ok!(self, cuLinkAddData_v2(link, 1, input.as_ptr(), input.len(), NULL, 0, NULL, NULL));
        }
        let status = call!(self.library, cuLinkComplete(link, &mut image, NULL));
        let library = (status == 0).then(|| get!(self, cuLibraryLoadData(image, NULL, NULL, 0, NULL, NULL, 0)));
        ok!(self, cuLinkDestroy(link));
        library.ok_or(status)
    }
}

#[test]
fn arguments_come_one_by_one_or_in_a_buffer() {
    let cuda = Cuda::new();
    let scale = cuda.kernel(c"scale");
    let data = cuda.upload(&[1, 2, 3]);
    assert_eq!(cuda.launch(scale, 3, 0, &[2, data]), 0);
    let packed = [10, data];
    let mut size = 16usize;
    let extra = [1, packed.as_ptr() as usize, 2, &raw mut size as usize, 0];
    ok!(cuda, cuLaunchKernel_ptsz(scale, 1, 1, 1, 2, 1, 1, 0, NULL, NULL, &extra));
    assert_eq!(cuda.download(data), [75, 95, 11]);
    let short = [1, packed.as_ptr() as usize, 2, from_ref(&12usize) as usize, 0];
    fails!(INVALID_VALUE, cuda, cuLaunchKernel(scale, 1, 1, 1, 2, 1, 1, 0, NULL, NULL, &short));
    fails!(INVALID_VALUE, cuda, cuLaunchKernel(scale, 1, 1, 1, 2, 1, 1, 0, NULL, NULL, NULL));
}

#[test]
fn null_pointers_and_stale_handles_are_errors() {
    let cuda = Cuda::new();
    let scale = cuda.kernel(c"scale");
    let data = cuda.upload(&[1]);
    let (stream, event) = (get!(cuda, cuStreamCreate(0)), get!(cuda, cuEventCreate(0)));
    fails!(INVALID_VALUE, cuda, cuMemAlloc_v2(NULL, 4usize));
    fails!(INVALID_VALUE, cuda, cuDeviceGetName(NULL, 8, 0));
    fails!(INVALID_VALUE, cuda, cuModuleLoadData(&mut 0usize, NULL));
    fails!(INVALID_VALUE, cuda, cuModuleGetFunction(&mut 0usize, cuda.module, NULL));
    fails!(INVALID_VALUE, cuda, cuMemcpyDtoH_v2(NULL, data, 4usize));
    fails!(INVALID_VALUE, cuda, cuMemcpyHtoD_v2(data, &[0u32; 2], 8usize));
    fails!(INVALID_VALUE, cuda, cuMemcpy2D_v2(NULL));
    fails!(INVALID_VALUE, cuda, cuLaunchKernelEx(NULL, scale, NULL, NULL));
    fails!(INVALID_HANDLE, cuda, cuStreamSynchronize(event));
    ok!(cuda, cuStreamDestroy_v2(stream));
    fails!(INVALID_HANDLE, cuda, cuEventRecord(event, stream));
    ok!(cuda, cuMemFree_v2(data));
    fails!(INVALID_VALUE, cuda, cuMemFree_v2(data));
    fails!(INVALID_VALUE, cuda, cuMemcpy(&mut 0u32, data, 4usize));
    ok!(cuda, cuModuleUnload(cuda.module));
    assert_eq!(cuda.launch(scale, 1, 0, &[1, data]), INVALID_HANDLE);
    ok!(cuda, cuCtxSynchronize());
}

#[test]
fn a_bad_access_lasts_as_long_as_the_process() {
    let cuda = Cuda::new();
    let data = cuda.upload(&[1]);
    assert_eq!(cuda.launch(cuda.kernel(c"scale"), 2, 0, &[1, data]), 0);
    fails!(ILLEGAL_ADDRESS, cuda, cuStreamSynchronize(NULL));
    fails!(ILLEGAL_ADDRESS, cuda, cuMemFree_v2(data));
    assert_eq!(get!(cuda, cuDeviceGetCount()), 1);
    ok!(cuda, cuCtxDestroy_v2(cuda.context));
    fails!(ILLEGAL_ADDRESS, cuda, cuCtxCreate_v2(&mut 0usize, 0, 0));
}

#[test]
fn a_failed_assertion_lasts_as_long_as_its_context() {
    let cuda = Cuda::new();
    assert_eq!(cuda.launch(cuda.kernel(c"fail"), 1, 0, &[]), 0);
    fails!(ASSERT, cuda, cuCtxSynchronize());
    fails!(ASSERT, cuda, cuMemAlloc_v2(&mut 0usize, 4usize));
    ok!(cuda, cuCtxDestroy_v2(cuda.context));
    get!(cuda, cuCtxCreate_v2(0, 0));
    assert_eq!(cuda.download(cuda.upload(&[7])), [7]);
}

#[test]
fn each_thread_has_its_own_current_context() {
    let cuda = Cuda::new();
    let (data, garbage) = (cuda.upload(&[7]), cuda.upload(&[0]));
    let elsewhere = std::thread::spawn(move || {
        assert_eq!(get!(cuda, cuCtxGetCurrent()), NULL);
        ok!(cuda, cuMemFree_v2(garbage));
        ok!(cuda, cuCtxSetCurrent(cuda.context));
        assert_eq!(cuda.download(data), [7]);
        ok!(cuda, cuCtxDestroy_v2(cuda.context));
    });
    elsewhere.join().unwrap();
    fails!(CONTEXT_IS_DESTROYED, cuda, cuCtxSynchronize());
    ok!(cuda, cuCtxSetCurrent(get!(cuda, cuDevicePrimaryCtxRetain(0))));
    fails!(INVALID_VALUE, cuda, cuMemFree_v2(data));
    ok!(cuda, cuDevicePrimaryCtxRelease_v2(0));
    fails!(INVALID_CONTEXT, cuda, cuDevicePrimaryCtxRelease_v2(0));
}

#[test]
fn boxes_are_copied_and_filled_by_their_pitches() {
    let cuda = Cuda::new();
    let mut pitch = 0usize;
    let host = [1u32, 2, 3, 4, 5, 6];
    let mut back = [0u32; 8];
    let data = get!(cuda, cuMemAllocPitch_v2(&mut pitch, 12usize, 4usize, 4));
    ok!(cuda, cuMemsetD2D32_v2(data, pitch, 9, 3usize, 4usize));
    // From the host's last two columns, to the second and third rows. Each end is x, y, type, host, device, array, pitch.
    let mut flat = [[4, 0, 1, host.as_ptr() as usize, 0, 0, 12], [0, 1, 2, 0, data, 0, pitch], [8, 2, 0, 0, 0, 0, 0]];
    ok!(cuda, cuMemcpy2D_v2(&flat));
    flat[1][1] = 3;
    fails!(INVALID_VALUE, cuda, cuMemcpy2D_v2(&flat));
    // As two layers of two rows.
    let from = [0, 0, 0, 0, 2, 0, data, 0, 0, pitch, 2];
    let deep = [&from[..], &[0, 0, 0, 0, 1, back.as_mut_ptr() as usize, 0, 0, 0, 8, 2], &[8, 2, 2]].concat();
    ok!(cuda, cuMemcpy3DAsync_v2(deep.as_ptr(), NULL));
    assert_eq!(back, [9, 9, 2, 3, 5, 6, 9, 9]);
    ok!(cuda, cuMemsetD16Async(data + 2, 1u16, 2usize, NULL));
    assert_eq!(cuda.download(data), [0x10009, 1]);
    fails!(INVALID_VALUE, cuda, cuMemsetD32_v2(data + 2, 0, 1usize));
}

#[test]
fn kernels_reach_the_memory_that_the_host_registers() {
    let cuda = Cuda::new();
    let mut host = [1u32, 2];
    let address = host.as_mut_ptr() as usize;
    let memory_type = 2;
    let range_size = 12;
    fails!(INVALID_VALUE, cuda, cuPointerGetAttribute(&mut 0, memory_type, address));
    ok!(cuda, cuMemHostRegister_v2(address, 8usize, 0));
    fails!(712, cuda, cuMemHostRegister_v2(address + 4, 4usize, 0));
    assert_eq!(get!(cuda, cuPointerGetAttribute(memory_type, address)), 1);
    assert_eq!(get!(cuda, cuPointerGetAttribute(range_size, address + 4)), 8);
    cuda.launch(cuda.kernel(c"scale"), 2, 0, &[3, get!(cuda, cuMemHostGetDevicePointer_v2(address, 0))]);
    ok!(cuda, cuMemHostUnregister(address));
    fails!(713, cuda, cuMemHostUnregister(address));
    assert_eq!(host, [8, 11]);
}

#[test]
fn a_pool_counts_what_is_in_use() {
    let cuda = Cuda::new();
    let pool = get!(cuda, cuDeviceGetDefaultMemPool(0));
    let data = get!(cuda, cuMemAllocAsync(100usize, NULL));
    ok!(cuda, cuMemFreeAsync(data, NULL));
    get!(cuda, cuMemAllocFromPoolAsync(30usize, pool, NULL));
    let mut used = 0u64;
    let mut most = 0u64;
    ok!(cuda, cuMemPoolGetAttribute(pool, 7, &mut used));
    ok!(cuda, cuMemPoolGetAttribute(pool, 8, &mut most));
    assert_eq!([used, most], [30, 100]);
}

#[test]
fn a_kernel_has_attributes_that_bound_its_launches() {
    let cuda = Cuda::new();
    let race = cuda.kernel(c"race");
    let data = cuda.upload(&[0]);
    assert_eq!([0, 1, 8].map(|which| get!(cuda, cuFuncGetAttribute(which, race))), [256, 20000, 49152 - 20000]);
    assert_eq!(get!(cuda, cuOccupancyMaxActiveBlocksPerMultiprocessor(race, 64, 0usize)), 7);
    let mut block = 0;
    assert_eq!(get!(cuda, cuOccupancyMaxPotentialBlockSize(&mut block, race, NULL, 0usize, 0)), 7 * 108);
    assert_eq!(block, 256);
    assert_eq!([cuda.launch(race, 257, 0, &[data]), cuda.launch(race, 1, 40000, &[data])], [INVALID_VALUE; 2]);
    ok!(cuda, cuFuncSetAttribute(race, 8, 40000));
    assert_eq!(cuda.launch(race, 1, 40000, &[data]), 0);
}

#[test]
fn each_kind_of_bad_image_has_its_code_and_its_log() {
    let cuda = Cuda::new();
    for (image, status, words) in [
        (format!("{HEADER}.entry k() {{ add.s33 %r, 1, 2; }}"), INVALID_PTX, "<module>:4:"),
        (format!("{HEADER}.extern .func f(); .entry k() {{ call f; }}"), INVALID_PTX, "`f`"),
        (".version 42.0\n.target sm_80\n".into(), 222, "42.0"),
        ("\x7fELF\x02\x01\x01".into(), NO_BINARY_FOR_GPU, "no PTX"),
        ("hello".into(), INVALID_IMAGE, "is no PTX"),
    ] {
        let (got, _, log) = cuda.load(image.as_bytes());
        assert_eq!(got, status, "{log}");
        assert_has(log, &[words]);
    }
    fails!(301, cuda, cuModuleLoad(&mut 0usize, c"no such file.ptx".as_ptr()));
}

#[test]
fn what_the_machine_lacks_stops_only_its_own_kernel() {
    let cuda = Cuda::new();
    let (status, module, _) = cuda
        .load(format!("{KERNELS} .entry new() {{ .reg .b32 %r; .reg .b64 %w; tex.2dms.v4.s32.s32 {{%r, %r, %r, %r}}, [%w, {{0, 0, 0, 0}}]; }}").as_bytes());
    let cuda = Cuda { module, ..cuda };
    assert_eq!([status, cuda.launch(cuda.kernel(c"new"), 1, 0, &[])], [0, NOT_SUPPORTED]);
    assert_eq!(cuda.launch(cuda.kernel(c"race"), 1, 0, &[cuda.upload(&[0])]), 0);
    ok!(cuda, cuCtxSynchronize());
}

#[test]
fn the_ptx_of_a_fatbin_is_loaded() {
    let target = warpsmith_ptx::PtxTarget { arch: "sm_80".parse().unwrap(), version: "7.0".parse().unwrap() };
    let cuda = Cuda::new();
    let fatbin = fatbin_of(KERNELS, target);
    let wrapper = [0x1_4662_43b1, fatbin.as_ptr() as usize, 0];
    for image in [fatbin.as_ptr(), wrapper.as_ptr().cast()] {
        assert_eq!(get!(cuda, cuModuleGetFunctionCount(get!(cuda, cuModuleLoadFatBinary(image)))), 4);
    }
}

#[test]
fn inputs_are_linked_and_keep_their_private_names() {
    let cuda = Cuda::new();
    let caller = ".global .u32 own = 1; .extern .func (.param .b32 r) theirs();
        .visible .entry k(.param .u64 p) {
          .reg .u32 %a, %b; .reg .u64 %p;
          ld.param.u64 %p, [p]; ld.global.u32 %a, [own]; call (%b), theirs; st.global.v2.u32 [%p], {%a, %b};
        }";
    let callee = ".global .u32 own = 2;
        .visible .func (.param .b32 r) theirs() { .reg .u32 %a; ld.global.u32 %a, [own]; st.param.b32 [r], %a; }";
    let library = cuda.link(&[caller, callee]).unwrap();
    let data = cuda.upload(&[0, 0]);
    assert_eq!(cuda.launch(get!(cuda, cuLibraryGetKernel(library, c"k".as_ptr())), 1, 0, &[data]), 0);
    assert_eq!(cuda.download(data), [1, 2]);
    assert_eq!([cuda.link(&[caller]), cuda.link(&[caller, callee, callee])], [Err(INVALID_PTX); 2]);
}

#[test]
fn a_cooperative_grid_can_wait_for_itself() {
    under_exec("--sanitize", &[], wait_across_a_grid).success();
}

fn wait_across_a_grid() {
    let cuda = Cuda::new();
    // Every thread counts itself, waits for the rest, and then adds the count that it sees.
    let kernel = ".extern .func (.param .b32 r) cudaCGSynchronize(.param .b64 handle, .param .b32 flags);
        .visible .entry k(.param .u64 p) {
          .reg .u32 %a; .reg .u64 %p;
          ld.param.u64 %p, [p]; red.global.add.u32 [%p], 1; call (%a), cudaCGSynchronize, (1, 0);
          ld.global.u32 %a, [%p]; red.global.add.u32 [%p + 4], %a;
        }";
    let kernel = get!(cuda, cuLibraryGetKernel(cuda.link(&[kernel]).unwrap(), c"k".as_ptr()));
    let data = cuda.upload(&[0, 0]);
    ok!(cuda, cuLaunchCooperativeKernel(kernel, 5, 2, 1, 40, 1, 1, 0, NULL, &[&data]));
    assert_eq!(cuda.download(data), [400, 400 * 400]);
    fails!(720, cuda, cuLaunchCooperativeKernel(kernel, 9999, 1, 1, 40, 1, 1, 0, NULL, &[&data]));
    assert_eq!(cuda.launch(kernel, 40, 0, &[data]), 0);
    fails!(LAUNCH_FAILED, cuda, cuCtxSynchronize());
}

#[test]
fn calls_refuse_what_their_pages_forbid() {
    let cuda = Cuda::new();
    let data = cuda.upload(&[0; 16]);
    let managed = get!(cuda, cuMemAllocManaged(64usize, 1));
    let (stream, event) = (get!(cuda, cuStreamCreate(0)), get!(cuda, cuEventCreate(0)));
    fails!(INVALID_VALUE, cuda, cuCtxCreate_v2(&mut 0usize, 3, 0));
    fails!(INVALID_VALUE, cuda, cuModuleGetGlobal_v2(NULL, NULL, cuda.module, c"bias".as_ptr()));
    fails!(NOT_SUPPORTED, cuda, cuMemHostRegister_v2(&mut 0u64, 8usize, 8));
    fails!(INVALID_VALUE, cuda, cuStreamWaitEvent(stream, event, 1));
    fails!(INVALID_VALUE, cuda, cuStreamWriteValue32_v2(stream, managed, 1, 0));
    fails!(INVALID_VALUE, cuda, cuStreamAttachMemAsync(stream, managed, 32usize, 1));
    fails!(INVALID_VALUE, cuda, cuStreamAttachMemAsync(NULL, managed, 0usize, 4));
    ok!(cuda, cuStreamAttachMemAsync_ptsz(NULL, managed, 0usize, 4));
    fails!(101, cuda, cuMemAdvise(managed, 64usize, 3, 1));
    // The second end starts 12 bytes into rows of 16, which are 8 wide.
    let flat = [[0, 0, 2, 0, data, 0, 16], [12, 0, 2, 0, data, 0, 16], [8, 2, 0, 0, 0, 0, 0]];
    fails!(INVALID_VALUE, cuda, cuMemcpy2D_v2(&flat));
    for (order, stream, status) in [(1, stream, 0), (0, stream, INVALID_VALUE), (1, NULL, INVALID_VALUE)] {
        let attributes = [order, 0, 0, 0, 0, 0];
        fails!(
            status,
            cuda,
            cuMemcpyBatchAsync_v2(&managed, &data, &8usize, 1usize, &attributes, &0usize, 1usize, stream)
        );
    }
    let modes = [2, 1].map(|mut mode| (call!(cuda.library, cuThreadExchangeStreamCaptureMode(&mut mode)), mode));
    assert_eq!(modes, [(0, 0), (0, 2)]);

    let other = get!(cuda, cuCtxCreate_v2(0, 0));
    fails!(INVALID_CONTEXT, cuda, cuCtxEnablePeerAccess(other, 0));
    fails!(217, cuda, cuCtxEnablePeerAccess(cuda.context, 0));
    fails!(INVALID_CONTEXT, cuda, cuCtxDetach(cuda.context));
    fails!(INVALID_VALUE, cuda, cuStreamCopyAttributes(get!(cuda, cuStreamCreate(0)), stream));
}

#[test]
fn a_host_function_is_called_and_may_not_call_back() {
    extern "C" fn on_host((cuda, status): &mut (Cuda, i32)) {
        *status = call!(cuda.library, cuCtxSynchronize());
    }
    let cuda = Cuda::new();
    let mut data = (cuda, 0);
    ok!(cuda, cuLaunchHostFunc(NULL, on_host as *const (), &mut data));
    ok!(cuda, cuCtxSynchronize());
    assert_eq!(data.1, 800);
}

#[test]
fn an_event_has_a_time_once_it_is_recorded() {
    let cuda = Cuda::new();
    let [start, end, untimed] = [0, 0, 2].map(|flags| get!(cuda, cuEventCreate(flags)));
    let mut time = -1f32;
    fails!(INVALID_HANDLE, cuda, cuEventElapsedTime(&mut time, start, end));
    [start, end, untimed].into_iter().for_each(|event| ok!(cuda, cuEventRecord(event, NULL)));
    fails!(INVALID_HANDLE, cuda, cuEventElapsedTime(&mut time, start, untimed));
    ok!(cuda, cuEventElapsedTime(&mut time, start, end));
    assert!(time >= 0.0);
}

#[test]
fn a_version_chooses_among_the_forms_of_a_name() {
    let cuda = Cuda::new();
    let find = |name: &CStr, version: i32| {
        let mut address = 1usize;
        ok!(cuda, cuGetProcAddress_v2(name.as_ptr(), &mut address, version, 0u64, NULL));
        address
    };
    for (name, version, symbol) in [
        (c"cuCtxCreate", 3020, "cuCtxCreate_v2"),
        (c"cuCtxCreate", 12000, "cuCtxCreate_v3"),
        (c"cuMemAlloc", 12090, "cuMemAlloc_v2"),
        (c"cuMemAdvise", 8000, "cuMemAdvise"),
        (c"cuGraphGetEdges", 12020, "cuGraphGetEdges"),
        (c"cuGraphGetEdges", 13000, "cuGraphGetEdges_v2"),
        (c"cuStreamGetCaptureInfo", 12000, "cuStreamGetCaptureInfo_v2"),
    ] {
        assert_eq!(find(name, version), crate::function::<usize>(cuda.library, symbol), "{symbol}");
    }
    assert_eq!([find(c"cuFrobnicate", 12090), find(c"cuMemAlloc", 2000), find(c"cuLaunchKernelEx", 11030)], [NULL; 3]);
    for (name, symbol) in [(c"cuMemcpyHtoD", "cuMemcpyHtoD_v2_ptds"), (c"cuGraphLaunch", "cuGraphLaunch_ptsz")] {
        let mut address = NULL;
        ok!(cuda, cuGetProcAddress_v2(name.as_ptr(), &mut address, 12090, 2u64, NULL));
        assert_eq!(address, crate::function::<usize>(cuda.library, symbol), "{symbol}");
    }
    fails!(NOT_SUPPORTED, cuda, cuMulticastCreate(&mut 0usize, NULL));
    let mut name = null::<c_char>();
    ok!(cuda, cuGetErrorName(716, &mut name));
    // SAFETY: the name lasts for ever.
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"CUDA_ERROR_MISALIGNED_ADDRESS");
    fails!(INVALID_VALUE, cuda, cuGetErrorString(12345, &mut name));
    assert!(name.is_null());
}

#[test]
fn the_environment_turns_the_sanitizers_on() {
    let done = under_exec("--sanitize", &[("WARPSMITH_ARCH", "sm_90")], || {
        let cuda = Cuda::new();
        assert_eq!(get!(cuda, cuDeviceGetAttribute(75, 0)), 9);
        cuda.launch(cuda.kernel(c"greet"), 1, 0, &[]);
        cuda.launch(cuda.kernel(c"race"), 64, 0, &[cuda.upload(&[0])]);
        fails!(LAUNCH_FAILED, cuda, cuCtxSynchronize());
    });
    let done = done.code(1);
    assert_has(&done.get_output().stdout, &["hello\n"]);
    assert_has(&done.get_output().stderr, &["in kernel `race`", "error: ", "st.global.u32 [%data], %thread;"]);
}

#[test]
fn a_misspelt_setting_is_refused() {
    let done = under_exec("", &[("WARPSMITH_SANITIZE", "ture")], || {
        assert_eq!(call!(fresh_library("libwarpsmith_cuda.so"), cuInit(0)), INVALID_VALUE);
    });
    assert_has(&done.success().get_output().stderr, &["WARPSMITH_SANITIZE is `ture`"]);
}
