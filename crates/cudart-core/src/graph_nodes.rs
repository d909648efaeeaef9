//! The nodes of a graph whose parameters the driver takes in another form: kernels, copies and fills.

use crate::copy::{Kind, Linear};
use crate::copy_shaped::{Parameters, Shaped};
use crate::driver::{context, fetch};
use crate::prelude::*;
use crate::types::Dim3;
use crate::{launch, registry};

// `cudaGraphNodeType`
const KERNEL: u32 = 0;
const COPY: u32 = 1;
const FILL: u32 = 2;
const ALLOCATION: u32 = 10;
const CONDITIONAL: u32 = 13;

// Where a kind's parameters hold the context, in words.
const COPY_CONTEXT: usize = 1;
const FILL_CONTEXT: usize = 5;
const CONDITIONAL_CONTEXT: usize = 3;

/// `cudaKernelNodeParams`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Kernel {
    function: Pointer,
    grid: Dim3,
    block: Dim3,
    shared: u32,
    arguments: Pointer,
    extra: Pointer,
}

/// `CUDA_KERNEL_NODE_PARAMS`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DriverKernel {
    common: Kernel,
    kernel: Handle,
    context: Handle,
}

/// `cudaGraphNodeParams`, and also `CUgraphNodeParams`. The words are a union of every kind's parameters.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Node {
    kind: u32,
    reserved: [u32; 3],
    words: [usize; 30],
}

/// `cudaMemcpyNodeParams`, or with a `Shaped`, `CUDA_MEMCPY_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyNode<T> {
    flags_and_context: [usize; 2],
    copy: T,
}

impl Kernel {
    fn for_driver(self) -> Result<DriverKernel> {
        launch::check_shape(self.grid, self.block)?;
        let common = Kernel { function: registry::function(self.function)?, ..self };
        Ok(DriverKernel { common, ..DriverKernel::default() })
    }
}

impl DriverKernel {
    fn for_program(self) -> Kernel {
        Kernel { function: registry::stub_of(self.common.function), ..self.common }
    }
}

impl Node {
    fn get<T: Copy>(&self) -> T {
        const { assert!(size_of::<T>() <= size_of::<[usize; 30]>()) };
        // SAFETY: it fits, and every such `T` here is made of integers.
        unsafe { self.words.as_ptr().cast::<T>().read() }
    }

    fn set<T: Copy>(&mut self, parameters: T) {
        const { assert!(size_of::<T>() <= size_of::<[usize; 30]>()) };
        self.words = Default::default();
        // SAFETY: it fits.
        unsafe { self.words.as_mut_ptr().cast::<T>().write(parameters) }
    }

    fn for_driver(mut self) -> Result<Node> {
        match self.kind {
            KERNEL => self.set(self.get::<Kernel>().for_driver()?),
            COPY => {
                let CopyNode::<Parameters> { flags_and_context, copy } = self.get();
                self.set(CopyNode { flags_and_context, copy: copy.for_driver()? });
                self.words[COPY_CONTEXT] = context()?;
            }
            FILL => self.words[FILL_CONTEXT] = context()?,
            CONDITIONAL => self.words[CONDITIONAL_CONTEXT] = context()?,
            _ => {}
        }
        Ok(self)
    }

    fn for_program(mut self) -> Result<Node> {
        match self.kind {
            KERNEL => self.set(self.get::<DriverKernel>().for_program()),
            COPY => {
                let copy = self.get::<CopyNode<Shaped>>().copy.for_program()?;
                self.set(CopyNode { flags_and_context: [0; 2], copy });
            }
            FILL => self.words[FILL_CONTEXT] = NULL,
            CONDITIONAL => self.words[CONDITIONAL_CONTEXT] = NULL,
            _ => {}
        }
        Ok(self)
    }
}

/// The driver writes an allocation's address, or a conditional's bodies, into the parameters.
pub fn add(out: Pointer, graph: Handle, after: Pointer, data: Pointer, count: usize, node: Out<Node>) -> Result {
    let mut converted = node.input().read()?.for_driver()?;
    call!(cuGraphAddNode_v2(out, graph, after, data, count, &raw mut converted))?;
    if matches!(converted.kind, ALLOCATION | CONDITIONAL) { node.write(converted.for_program()?) } else { Ok(()) }
}

fn add_copy(out: Pointer, graph: Handle, after: Pointer, count: usize, copy: Shaped) -> Result {
    call!(cuGraphAddMemcpyNode(out, graph, after, count, &copy, context()?))
}

fn set_copy(node: Handle, copy: Shaped) -> Result {
    call!(cuGraphMemcpyNodeSetParams(node, &copy))
}

fn update_copy(executable: Handle, node: Handle, copy: Shaped) -> Result {
    call!(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, context()?))
}

entry_points! {
    fn cudaGraphNodeGetParams(node: Handle, out: Out<Node>) {
        out.write(fetch::<Node>(|out| call!(cuGraphNodeGetParams(node, out)))?.for_program()?)
    }

    fn cudaGraphNodeSetParams(node: Handle, parameters: In<Node>) {
        let mut parameters = parameters.read()?.for_driver()?;
        call!(cuGraphNodeSetParams(node, &raw mut parameters))
    }

    fn cudaGraphExecNodeSetParams(executable: Handle, node: Handle, parameters: In<Node>) {
        let mut parameters = parameters.read()?.for_driver()?;
        call!(cuGraphExecNodeSetParams(executable, node, &raw mut parameters))
    }

    fn cudaGraphAddKernelNode(out: Pointer, graph: Handle, after: Pointer, count: usize, kernel: In<Kernel>) {
        let kernel = kernel.read()?.for_driver()?;
        call!(cuGraphAddKernelNode_v2(out, graph, after, count, &kernel))
    }

    fn cudaGraphKernelNodeGetParams(node: Handle, out: Out<Kernel>) {
        out.write(fetch::<DriverKernel>(|out| call!(cuGraphKernelNodeGetParams_v2(node, out)))?.for_program())
    }

    fn cudaGraphKernelNodeSetParams(node: Handle, kernel: In<Kernel>) {
        let kernel = kernel.read()?.for_driver()?;
        call!(cuGraphKernelNodeSetParams_v2(node, &kernel))
    }

    fn cudaGraphExecKernelNodeSetParams(executable: Handle, node: Handle, kernel: In<Kernel>) {
        let kernel = kernel.read()?.for_driver()?;
        call!(cuGraphExecKernelNodeSetParams_v2(executable, node, &kernel))
    }

    fn cudaGraphAddMemsetNode(out: Pointer, graph: Handle, after: Pointer, count: usize, fill: Pointer) {
        call!(cuGraphAddMemsetNode(out, graph, after, count, fill, context()?))
    }

    fn cudaGraphExecMemsetNodeSetParams(executable: Handle, node: Handle, fill: Pointer) {
        call!(cuGraphExecMemsetNodeSetParams(executable, node, fill, context()?))
    }

    fn cudaGraphAddMemcpyNode(out: Pointer, graph: Handle, after: Pointer, count: usize, copy: In<Parameters>) {
        add_copy(out, graph, after, count, copy.read()?.for_driver()?)
    }

    fn cudaGraphAddMemcpyNode1D(
        out: Pointer, graph: Handle, after: Pointer, count: usize, to: Pointer, from: Pointer, size: usize, kind: Kind,
    ) {
        add_copy(out, graph, after, count, Linear { to, from, size, kind }.try_into()?)
    }

    fn cudaGraphAddMemcpyNodeToSymbol(
        out: Pointer, graph: Handle, after: Pointer, count: usize,
        symbol: Pointer, from: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        add_copy(out, graph, after, count, Linear::to_symbol(symbol, from, size, offset, kind)?.try_into()?)
    }

    fn cudaGraphAddMemcpyNodeFromSymbol(
        out: Pointer, graph: Handle, after: Pointer, count: usize,
        to: Pointer, symbol: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        add_copy(out, graph, after, count, Linear::from_symbol(to, symbol, size, offset, kind)?.try_into()?)
    }

    fn cudaGraphMemcpyNodeGetParams(node: Handle, out: Out<Parameters>) {
        out.write(fetch::<Shaped>(|out| call!(cuGraphMemcpyNodeGetParams(node, out)))?.for_program()?)
    }

    fn cudaGraphMemcpyNodeSetParams(node: Handle, copy: In<Parameters>) {
        set_copy(node, copy.read()?.for_driver()?)
    }

    fn cudaGraphMemcpyNodeSetParams1D(node: Handle, to: Pointer, from: Pointer, size: usize, kind: Kind) {
        set_copy(node, Linear { to, from, size, kind }.try_into()?)
    }

    fn cudaGraphMemcpyNodeSetParamsToSymbol(
        node: Handle, symbol: Pointer, from: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        set_copy(node, Linear::to_symbol(symbol, from, size, offset, kind)?.try_into()?)
    }

    fn cudaGraphMemcpyNodeSetParamsFromSymbol(
        node: Handle, to: Pointer, symbol: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        set_copy(node, Linear::from_symbol(to, symbol, size, offset, kind)?.try_into()?)
    }

    fn cudaGraphExecMemcpyNodeSetParams(executable: Handle, node: Handle, copy: In<Parameters>) {
        update_copy(executable, node, copy.read()?.for_driver()?)
    }

    fn cudaGraphExecMemcpyNodeSetParams1D(
        executable: Handle, node: Handle, to: Pointer, from: Pointer, size: usize, kind: Kind,
    ) {
        update_copy(executable, node, Linear { to, from, size, kind }.try_into()?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
        executable: Handle, node: Handle, symbol: Pointer, from: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        update_copy(executable, node, Linear::to_symbol(symbol, from, size, offset, kind)?.try_into()?)
    }

    fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        executable: Handle, node: Handle, to: Pointer, symbol: Pointer, size: usize, offset: usize, kind: Kind,
    ) {
        update_copy(executable, node, Linear::from_symbol(to, symbol, size, offset, kind)?.try_into()?)
    }
}
