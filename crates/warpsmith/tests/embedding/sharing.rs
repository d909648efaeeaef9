//! Virtual memory, and what processes share, in the driver API.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{env, io, thread};

use crate::NULL;
use crate::cuda::{Cuda, HEADER, INVALID_VALUE};

const INVALID_CONTEXT: i32 = 201;
const NOT_READY: i32 = 600;
const ILLEGAL_ADDRESS: i32 = 700;
const PAGE: usize = 2 << 20;
const AS_DESCRIPTOR: u32 = 1;
const READ: u32 = 1;
const READ_AND_WRITE: u32 = 3;
const UNTIMED_AND_SHARED: u32 = 6;

fn doubling(cuda: Cuda) -> usize {
    let ptx = ".entry twice(.param .u64 data) { .reg .b32 %t; .reg .b64 %at;
        ld.param.u64 %at, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 4, %at;
        ld.u32 %t, [%at]; shl.b32 %t, %t, 1; st.u32 [%at], %t; }";
    let (_, module, _) = cuda.load(format!("{HEADER}{ptx}").as_bytes());
    get!(cuda, cuModuleGetFunction(module, c"twice".as_ptr()))
}

fn physical(cuda: Cuda, handle_types: u32) -> usize {
    get!(cuda, cuMemCreate(PAGE, &[1, handle_types, 1, 0, 0, 0, 0, 0], 0u64))
}

fn map(cuda: Cuda, address: usize, physical: usize, access: u32) {
    ok!(cuda, cuMemMap(address, PAGE, 0usize, physical, 0u64));
    ok!(cuda, cuMemSetAccess(address, PAGE, &[1, 0, access], 1usize));
}

#[test]
fn mappings_join_and_alias() {
    let cuda = Cuda::new();
    let base = get!(cuda, cuMemAddressReserve(4 * PAGE, 0usize, NULL, 0u64));
    let [first, second] = [0, AS_DESCRIPTOR].map(|types| physical(cuda, types));
    map(cuda, base + PAGE, second, READ_AND_WRITE);
    map(cuda, base, first, READ_AND_WRITE);
    fails!(INVALID_VALUE, cuda, cuMemMap(base, PAGE, 0usize, second, 0u64));
    fails!(INVALID_VALUE, cuda, cuMemExportToShareableHandle(&mut 0, first, AS_DESCRIPTOR, 0u64));
    let descriptor = get!(cuda, cuMemExportToShareableHandle(second, AS_DESCRIPTOR, 0u64));
    map(cuda, base + 3 * PAGE, get!(cuda, cuMemImportFromShareableHandle(descriptor, AS_DESCRIPTOR)), READ);
    [first, second].into_iter().for_each(|handle| ok!(cuda, cuMemRelease(handle)));
    fails!(INVALID_VALUE, cuda, cuMemRelease(first));

    let across = base + PAGE - 8;
    ok!(cuda, cuMemcpyHtoD_v2(across, &[1, 2, 3, 4], 16usize));
    assert_eq!(cuda.launch(doubling(cuda), 4, 0, &[across]), 0);
    assert_eq!(cuda.download(across), [2, 4, 6, 8]);
    assert_eq!(get!(cuda, cuMemRetainAllocationHandle(across)), first);
    fails!(INVALID_VALUE, cuda, cuMemUnmap(base, 3 * PAGE));
    ok!(cuda, cuMemUnmap(base, 2 * PAGE));
    fails!(INVALID_VALUE, cuda, cuMemcpyHtoD_v2(base, &0, 4usize));
    fails!(INVALID_VALUE, cuda, cuMemAddressFree(base, 4 * PAGE));
    assert_eq!(cuda.download(base + 3 * PAGE), [6, 8]);
    assert_eq!(cuda.launch(doubling(cuda), 1, 0, &[base + 3 * PAGE]), 0);
    fails!(ILLEGAL_ADDRESS, cuda, cuCtxSynchronize());
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct IpcHandle([u64; 8]);

/// The importer is this test again, in a process that is given the two handles.
#[test]
fn another_process_uses_memory_in_the_order_of_an_event() {
    let cuda = Cuda::new();
    if let Ok(words) = env::var("IPC_HANDLES") {
        let mut words = words.split(' ').map(|word| word.parse().unwrap());
        return import(cuda, [(); 2].map(|()| IpcHandle([(); 8].map(|()| words.next().unwrap()))));
    }
    let data = cuda.upload(&[1, 2]);
    let event = get!(cuda, cuEventCreate(UNTIMED_AND_SHARED));
    let [mut of_memory, mut of_event] = [IpcHandle::default(); 2];
    ok!(cuda, cuIpcGetMemHandle(&mut of_memory, data));
    ok!(cuda, cuIpcGetEventHandle(&mut of_event, event));
    fails!(INVALID_CONTEXT, cuda, cuIpcOpenMemHandle_v2(&mut 0usize, of_memory, 1));

    let words: Vec<String> = of_memory.0.iter().chain(&of_event.0).map(u64::to_string).collect();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env("IPC_HANDLES", words.join(" "));
    let mut importer = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(importer.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("recorded")));
    fails!(NOT_READY, cuda, cuEventQuery(event));
    ok!(cuda, cuStreamWaitEvent(NULL, event, 0));
    ok!(cuda, cuMemcpyDtoD_v2(data, data + 4, 4usize));
    writeln!(importer.stdin.as_ref().unwrap()).unwrap();
    assert_eq!(cuda.download(data), [4, 4]);
    ok!(cuda, cuEventQuery(event));
    assert!(importer.wait().unwrap().success());
}

/// Queues a kernel and a recording, and holds them back until a line comes in.
fn import(cuda: Cuda, [of_memory, of_event]: [IpcHandle; 2]) {
    extern "C" fn read_line(_: usize) {
        io::stdin().read_line(&mut String::new()).unwrap();
    }
    let data = get!(cuda, cuIpcOpenMemHandle_v2(of_memory, 1));
    let event = get!(cuda, cuIpcOpenEventHandle(of_event));
    let kernel = doubling(cuda);
    ok!(cuda, cuLaunchHostFunc(NULL, read_line as extern "C" fn(usize), NULL));
    assert_eq!(cuda.launch(kernel, 2, 0, &[data]), 0);
    ok!(cuda, cuEventRecord(event, NULL));
    println!("recorded");
    ok!(cuda, cuIpcCloseMemHandle(data));
    fails!(INVALID_VALUE, cuda, cuIpcCloseMemHandle(data));
}
