//! Looking things up: an entry point by its name and a version of CUDA, and the name and meaning of a `CUresult`.

use std::sync::Once;

use warpsmith_driver::{Error, Result, ensure};
use warpsmith_ffi::{In, Out, Text, report};

use crate::status::Status;

const FOUND: u32 = 0;
const NOT_FOUND: u32 = 1;
const TOO_OLD: u32 = 2;
/// Before this version, sizes and addresses had 32 bits. Those entry points do not exist here.
const FIRST_64_BIT_VERSION: i32 = 3020;
const OLDEST_VERSION: i32 = 2000;
const PER_THREAD_STREAM: u64 = 2;
/// From the latest form of a name to its first.
const SUFFIXES: [&str; 3] = ["_v3", "_v2", ""];
const RUNTIME_TABLE: u128 = 0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9;
const EMBEDDED_RUNTIME: &str = "\
error: this program holds NVIDIA's runtime library (libcudart), which works only with NVIDIA's own driver
  note: nvcc links it statically by default, and packages such as CuPy embed it
  help: rebuild the program with `warpsmith cc`, or with `nvcc -cudart shared`, and run it under `warpsmith exec`";

/// Where a later version has other parameters: the name, the first version of CUDA with each suffix, and that suffix.
/// Any other name means its latest form.
const CHANGED: &[(&str, &[(i32, &str)])] = &[
    ("cuCtxCreate", &[(3020, "_v2"), (11040, "_v3"), (12050, "_v4")]),
    ("cuCtxGetDevice", &[(13000, "_v2")]),
    ("cuCtxSynchronize", &[(13000, "_v2")]),
    ("cuGetProcAddress", &[(12000, "_v2")]),
    ("cuGraphAddDependencies", &[(12030, "_v2")]),
    ("cuGraphAddKernelNode", &[(12000, "_v2")]),
    ("cuGraphAddNode", &[(12030, "_v2")]),
    ("cuGraphExecKernelNodeSetParams", &[(12000, "_v2")]),
    ("cuGraphExecUpdate", &[(12000, "_v2")]),
    ("cuGraphGetEdges", &[(12030, "_v2")]),
    ("cuGraphKernelNodeGetParams", &[(12000, "_v2")]),
    ("cuGraphKernelNodeSetParams", &[(12000, "_v2")]),
    ("cuGraphNodeGetDependencies", &[(12030, "_v2")]),
    ("cuGraphNodeGetDependentNodes", &[(12030, "_v2")]),
    ("cuGraphRemoveDependencies", &[(12030, "_v2")]),
    ("cuLaunchHostFunc", &[(13010, "_v2")]),
    ("cuMemAdvise", &[(12020, "_v2")]),
    ("cuMemPrefetchAsync", &[(12020, "_v2")]),
    ("cuMemcpyBatchAsync", &[(13000, "_v2")]),
    ("cuStreamBeginCapture", &[(10010, "_v2")]),
    ("cuStreamGetCaptureInfo", &[(11030, "_v2"), (12030, "_v3")]),
    ("cuStreamGetCtx", &[(12050, "_v2")]),
    ("cuStreamUpdateCaptureDependencies", &[(12030, "_v2")]),
];

fn exported(name: &str) -> Option<usize> {
    macro_rules! of {
        ($($module:ident)*) => { [$(crate::$module::address_of),*] };
    }
    let modules = of!(
        array capture context copy device event executable fill function graph init ipc launch link lookup managed
        memory module node pointer pool reference staged_launch stream tensor_map texture unsupported values
        virtual_memory
    );
    modules.into_iter().find_map(|address_of| address_of(name))
}

fn first_version(name: &str) -> i32 {
    let mut lines = include_str!("first_versions.txt").lines().filter_map(|line| line.split_once(' '));
    let line = lines.find(|(_, names)| names.split(' ').any(|known| known == name));
    line.and_then(|(version, _)| version.parse().ok()).unwrap_or(OLDEST_VERSION)
}

/// The address, or else why there is none.
fn resolve(name: &str, version: i32, is_per_thread: bool) -> Result<usize, u32> {
    let with = |suffix: &str| {
        let endings: &[&str] = if is_per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
        endings.iter().find_map(|ending| exported(&format!("{name}{suffix}{ending}")))
    };
    match CHANGED.iter().find(|(changed, _)| *changed == name) {
        _ if name.contains('_') => None,
        _ if version < first_version(name) && SUFFIXES.into_iter().any(|it| with(it).is_some()) => return Err(TOO_OLD),
        Some((_, forms)) => with(forms.iter().rfind(|(first, _)| *first <= version).map_or("", |(_, suffix)| suffix)),
        None if version < FIRST_64_BIT_VERSION && with("_v2").is_some() => return with("").ok_or(TOO_OLD),
        None => SUFFIXES.into_iter().find_map(with),
    }
    .ok_or(NOT_FOUND)
}

fn refuse_embedded_runtime() {
    static TOLD: Once = Once::new();
    TOLD.call_once(|| report(EMBEDDED_RUNTIME));
}

fn look_up(name: Text, out: Out<usize>, version: i32, flags: u64) -> Result<u32> {
    ensure(flags <= PER_THREAD_STREAM)?;
    // NVIDIA's runtime starts with this question. That of CUDA 13 finds the driver too old, and asks for no table.
    if version == 0 && name.bytes()?.is_empty() {
        refuse_embedded_runtime();
    }
    let found = resolve(&name.read()?, version, flags == PER_THREAD_STREAM);
    out.write(found.unwrap_or(0)).map(|()| found.err().unwrap_or(FOUND))
}

fn describe(text: Option<&'static str>, out: Out<*const u8>) -> Result {
    out.write::<Error>(text.map_or(std::ptr::null(), str::as_ptr))?;
    ensure(text.is_some())
}

entry_points! {
    fn cuGetErrorName(status: Status, name: Out<*const u8>) {
        describe(status.texts().map(|[name, _]| name), name)
    }

    fn cuGetErrorString(status: Status, meaning: Out<*const u8>) {
        describe(status.texts().map(|[_, meaning]| meaning), meaning)
    }

    /// NVIDIA's libraries ask for private entry points here. NVRTC does without them, so only the runtime is told of.
    fn cuGetExportTable(_out: usize, table: In<[u8; 16]>) {
        if table.read()? == RUNTIME_TABLE.to_be_bytes() {
            refuse_embedded_runtime();
        }
        Err(Error::NotSupported)
    }

    fn cuGetProcAddress(name: Text, out: Out<usize>, version: i32, flags: u64) {
        if look_up(name, out, version, flags)? == FOUND { Ok(()) } else { Err(Error::NotFound) }
    }

    fn cuGetProcAddress_v2 | cuGetProcAddress_v2_ptsz(
        name: Text, out: Out<usize>, version: i32, flags: u64, outcome: Out<u32>,
    ) {
        look_up(name, out, version, flags).map(|found| outcome.offer(found))
    }
}
