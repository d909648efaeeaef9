//! Graphs and captures, through the runtime and so through the driver's C interface too.

use std::ffi::CString;
use std::ptr::from_ref;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use crate::cuda::{HEADER, INVALID_VALUE};
use crate::cudart::{Runtime, SCALE, TO_HOST, with_runtime};
use crate::{NULL, assert_has, scratch, under_exec};

const ILLEGAL_STATE: i32 = 401;
const NOT_SUPPORTED: i32 = 801;
const UNSUPPORTED: i32 = 900;
const INVALIDATED: i32 = 901;
const UPDATE_FAILURE: i32 = 910;
const GLOBAL: i32 = 0;
const RELAXED: i32 = 2;

/// `cudaKernelNodeParams`
#[repr(C)]
struct Kernel {
    function: usize,
    shape: [u32; 7],
    arguments: *const *const usize,
    extra: usize,
}

/// Lends the parameters of a node that runs `scale` on one word.
fn scaling<T>(factor: usize, data: usize, body: impl FnOnce(&Kernel) -> T) -> T {
    let arguments = [from_ref(&factor), from_ref(&data)];
    body(&Kernel { function: SCALE, shape: [1, 1, 1, 1, 1, 1, 0], arguments: arguments.as_ptr(), extra: NULL })
}

impl Runtime {
    fn add_scaling(&self, graph: usize, after: &[usize], factor: usize, data: usize) -> usize {
        scaling(factor, data, |kernel| get!(self, cudaGraphAddKernelNode(graph, after.as_ptr(), after.len(), kernel)))
    }

    fn capture(&self, body: impl FnOnce(usize)) -> Result<usize, i32> {
        let stream = get!(self, cudaStreamCreate());
        ok!(self, cudaStreamBeginCapture(stream, GLOBAL));
        body(stream);
        let mut graph = usize::MAX;
        let status = call!(self.library, cudaStreamEndCapture(stream, &mut graph));
        assert_eq!(graph == NULL, status != 0);
        ok!(self, cudaStreamSynchronize(stream));
        if status == 0 { Ok(graph) } else { Err(status) }
    }

    /// Has `stream` wait for what `earlier` has done so far.
    fn follow(&self, stream: usize, earlier: usize) -> i32 {
        let event = get!(self, cudaEventCreate());
        ok!(self, cudaEventRecord(event, earlier));
        call!(self.library, cudaStreamWaitEvent(stream, event, 0))
    }

    fn instantiate(&self, graph: usize) -> usize {
        get!(self, cudaGraphInstantiate(graph, 0u64))
    }

    fn run(&self, executable: usize, result: usize) -> u32 {
        ok!(self, cudaGraphLaunch(executable, NULL));
        self.download::<1>(result)[0]
    }
}

#[test]
fn edges_give_the_order_and_may_not_form_a_cycle() {
    with_runtime("--sanitize", |it| {
        let data = it.upload(&[1]);
        let graph = get!(it, cudaGraphCreate(0));
        let [second, first] = [2, 10].map(|factor| it.add_scaling(graph, &[], factor, data));
        ok!(it, cudaGraphAddDependencies(graph, &first, &second, 1usize));
        fails!(INVALID_VALUE, it, cudaGraphAddDependencies(graph, &first, &second, 1usize));
        assert_eq!(it.run(it.instantiate(graph), data), 35);

        let mut roots = [usize::MAX; 2];
        let mut count = roots.len();
        ok!(it, cudaGraphGetRootNodes(graph, roots.as_mut_ptr(), &mut count));
        assert_eq!((roots, count), ([first, NULL], 1));
        ok!(it, cudaGraphAddDependencies(graph, &second, &first, 1usize));
        fails!(INVALID_VALUE, it, cudaGraphInstantiate(&mut 0usize, graph, 0u64));
        ok!(it, cudaGraphDestroyNode(first));
        assert_eq!(it.run(it.instantiate(graph), data), 75);
    });
}

#[test]
fn a_missing_edge_is_a_race() {
    let done = under_exec("--sanitize", &[], || {
        let it = Runtime::new();
        let data = it.upload(&[1]);
        let graph = get!(it, cudaGraphCreate(0));
        for factor in [2, 3] {
            it.add_scaling(graph, &[], factor, data);
        }
        it.run(it.instantiate(graph), data);
    });
    assert_has(&done.code(1).get_output().stderr, &["race", "scale"]);
}

#[test]
fn children_clones_and_executables_are_copies() {
    with_runtime("", |it| {
        let data = it.upload(&[0]);
        let [child, parent] = [0; 2].map(|flags| get!(it, cudaGraphCreate(flags)));
        let node = it.add_scaling(child, &[], 1, data);
        let first = get!(it, cudaGraphAddChildGraphNode(parent, NULL, 0usize, child));
        get!(it, cudaGraphAddChildGraphNode(parent, &first, 1usize, child));
        let clone = get!(it, cudaGraphClone(parent));
        let before = it.instantiate(parent);

        let mut inner = NULL;
        ok!(it, cudaGraphChildGraphNodeGetGraph(get!(it, cudaGraphNodeFindInClone(first, clone)), &mut inner));
        fails!(INVALID_VALUE, it, cudaGraphDestroy(inner));
        ok!(it, cudaGraphDestroyNode(node));
        it.add_scaling(inner, &[], 1, it.upload(&[0]));
        ok!(it, cudaGraphDestroy(parent));
        assert_eq!([it.run(before, data), it.run(it.instantiate(clone), data)], [10, 20]);

        let folder = scratch();
        let path = folder.path().join("graph.dot");
        ok!(it, cudaGraphDebugDotPrint(clone, CString::new(path.to_str().unwrap()).unwrap().as_ptr(), 0));
        assert_has(std::fs::read(path).unwrap(), &["digraph", "Child", "scale", " -> "]);
    });
}

#[test]
fn an_executable_is_updated_by_node_or_by_graph() {
    with_runtime("", |it| {
        let data = it.upload(&[0]);
        let chain = |factors: &[usize]| {
            let graph = get!(it, cudaGraphCreate(0));
            (graph, factors.iter().fold(vec![], |after, factor| vec![it.add_scaling(graph, &after, *factor, data)])[0])
        };
        let (graph, last) = chain(&[0, 2]);
        let executable = it.instantiate(graph);
        scaling(3, data, |kernel| ok!(it, cudaGraphExecKernelNodeSetParams(executable, last, kernel)));
        assert_eq!(it.run(executable, data), 20);

        let mut outcome = [0usize; 3];
        fails!(UPDATE_FAILURE, it, cudaGraphExecUpdate(executable, chain(&[0]).0, &mut outcome));
        assert_eq!((outcome[0] as u32, it.run(executable, data)), (2, 20));
        ok!(it, cudaGraphNodeSetEnabled(executable, last, 0));
        ok!(it, cudaGraphExecUpdate(executable, chain(&[0, 4]).0, &mut outcome));
        assert_eq!(it.run(executable, data), 5);
        ok!(it, cudaGraphNodeSetEnabled(executable, last, 1));
        assert_eq!(it.run(executable, data), 25);

        let mut kernel = Kernel { function: NULL, shape: [0; 7], arguments: std::ptr::null(), extra: NULL };
        ok!(it, cudaGraphKernelNodeGetParams(last, &mut kernel));
        // SAFETY: the node lends its two arguments.
        assert_eq!((kernel.function, unsafe { **kernel.arguments.add(1) }), (SCALE, data));
    });
}

#[test]
fn a_capture_forks_and_joins_by_events() {
    with_runtime("--sanitize", |it| {
        let data = it.upload(&[1, 1]);
        let side = get!(it, cudaStreamCreate());
        let graph = it.capture(|origin| {
            it.scale(2, 2, data, origin);
            assert_eq!([it.follow(side, origin), it.scale(1, 3, data, side), it.scale(1, 4, data + 4, origin)], [0; 3]);
            assert_eq!([it.follow(origin, side), it.scale(2, 1, data, origin)], [0; 2]);
        });
        let mut edges = 0usize;
        ok!(it, cudaGraphGetEdges(graph.unwrap(), NULL, NULL, &mut edges));
        assert_eq!((edges, it.download(data)), (4, [1, 1]));
        it.run(it.instantiate(graph.unwrap()), data);
        assert_eq!(it.download(data), [31, 38]);
    });
}

#[test]
fn a_broken_rule_invalidates_the_capture() {
    with_runtime("", |it| {
        let data = it.upload(&[1]);
        let side = get!(it, cudaStreamCreate());
        let rules: [(i32, &dyn Fn(usize) -> i32); 8] = [
            (UNSUPPORTED, &|stream| call!(it.library, cudaStreamQuery(stream))),
            (UNSUPPORTED, &|_| call!(it.library, cudaDeviceSynchronize())),
            (UNSUPPORTED, &|_| call!(it.library, cudaMalloc(&mut 0usize, 4usize))),
            (UNSUPPORTED, &|_| std::thread::spawn(move || call!(it.library, cudaFree(data))).join().unwrap()),
            (903, &|stream| it.follow(side, stream) + call!(it.library, cudaStreamEndCapture(side, &mut 0usize))),
            (905, &|stream| it.follow(stream, side)),
            (906, &|_| call!(it.library, cudaMemcpy(&mut 0u32, data, 4usize, TO_HOST))),
            (907, &|stream| {
                let event = get!(it, cudaEventCreate());
                call!(it.library, cudaEventRecord(event, stream)) + call!(it.library, cudaEventQuery(event))
            }),
        ];
        for (error, break_it) in rules {
            let ended =
                it.capture(|stream| assert_eq!([break_it(stream), it.scale(1, 1, data, stream)], [error, INVALIDATED]));
            assert_eq!(ended, Err(INVALIDATED));
        }
        assert_eq!(it.capture(|stream| assert_eq!(it.follow(side, stream) + it.scale(1, 1, data, side), 0)), Err(904));
        fails!(UNSUPPORTED, it, cudaStreamBeginCapture(NULL, GLOBAL));
        fails!(ILLEGAL_STATE, it, cudaStreamEndCapture(side, &mut 0usize));

        let relaxed = it.capture(|_| {
            ok!(it, cudaThreadExchangeStreamCaptureMode(&mut [RELAXED]));
            ok!(it, cudaFree(data));
        });
        assert!(relaxed.is_ok());
    });
}

#[test]
fn a_graphs_allocation_keeps_its_address_and_outlives_it() {
    with_runtime("", |it| {
        let mut memory = NULL;
        let graph = it.capture(|stream| {
            ok!(it, cudaMallocAsync(&mut memory, 4usize, stream));
            ok!(it, cudaMemsetAsync(memory, 0, 4usize, stream));
            it.scale(1, 1, memory, stream);
        });
        let used = || {
            let mut bytes = 0usize;
            ok!(it, cudaDeviceGetGraphMemAttribute(0, 0, &mut bytes));
            bytes
        };
        let graph = graph.unwrap();
        let executable = it.instantiate(graph);
        fails!(NOT_SUPPORTED, it, cudaGraphClone(&mut 0usize, graph));
        assert_eq!((used(), it.run(executable, memory), used()), (0, 5, 4));
        fails!(INVALID_VALUE, it, cudaGraphLaunch(executable, NULL));
        ok!(it, cudaFreeAsync(memory, NULL));
        ok!(it, cudaGraphLaunch(executable, NULL));
        ok!(it, cudaGraphExecDestroy(executable));
        ok!(it, cudaGraphDestroy(graph));
        assert_eq!(it.download(memory), [5]);
        ok!(it, cudaFree(memory));
        fails!(INVALID_VALUE, it, cudaMemset(memory, 0, 4usize));
    });
}

#[test]
fn a_kernel_steers_a_loop() {
    // Counts its word down, and goes on unless that is 0.
    let count_down = ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
        .visible .entry scale(.param .u64 handle, .param .u64 data) {
          .reg .b64 %handle, %data; .reg .b32 %left;
          ld.param.u64 %handle, [handle]; ld.param.u64 %data, [data];
          ld.u32 %left, [%data]; sub.u32 %left, %left, 1; st.u32 [%data], %left; red.add.u32 [%data + 4], 1;
          call cudaGraphSetConditional, (%handle, %left);
        }";
    with_runtime("--sanitize", |_| {
        let it = Runtime::with("libwarpsmith_cudart.so", &format!("{HEADER}{count_down}"));
        let data = it.upload(&[7, 0]);
        let graph = get!(it, cudaGraphCreate(0));
        let handle = get!(it, cudaGraphConditionalHandleCreate(graph, 1, 1));
        // `cudaGraphNodeParams` for a `while` with one body.
        let mut parameters = [0usize; 32];
        parameters[..4].copy_from_slice(&[13, 0, handle, 1 << 32 | 1]);
        let node = get!(it, cudaGraphAddNode(graph, NULL, 0usize, parameters.as_mut_ptr()));
        // SAFETY: the node lends the list of its bodies.
        it.add_scaling(unsafe { *(parameters[4] as *const usize) }, &[], handle, data);
        get!(it, cudaGraphAddMemcpyNode1D(graph, &node, 1usize, data, data + 4, 4usize, 3));
        let executable = it.instantiate(graph);
        assert_eq!([it.run(executable, data), it.run(executable, data)], [7, 14]);
    });
}

#[test]
fn an_object_lasts_until_its_last_owner_is_gone() {
    extern "C" fn destroy(sender: Box<Sender<()>>) {
        sender.send(()).unwrap();
    }
    with_runtime("", |it| {
        let (sender, destroyed) = channel::<()>();
        let object = get!(it, cudaUserObjectCreate(Box::new(sender), destroy as extern "C" fn(_), 1, 1));
        let graph = get!(it, cudaGraphCreate(0));
        ok!(it, cudaGraphRetainUserObject(graph, object, 1, 1));
        fails!(INVALID_VALUE, it, cudaUserObjectRelease(object, 1));
        let executable = it.instantiate(graph);
        ok!(it, cudaGraphDestroy(graph));
        ok!(it, cudaUserObjectRetain(object, 1));
        ok!(it, cudaUserObjectRelease(object, 1));
        assert!(destroyed.try_recv().is_err());
        ok!(it, cudaGraphExecDestroy(executable));
        destroyed.recv_timeout(Duration::from_secs(60)).unwrap();
    });
}
