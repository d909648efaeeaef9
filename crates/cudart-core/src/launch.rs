//! Launching a kernel, by `<<<>>>` or by a call.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use crate::prelude::*;
use crate::types::Dim3;
use crate::{device, registry};

// `cudaDeviceAttr`
const MAX_THREADS_PER_BLOCK: u32 = 1;
const MAX_BLOCK_WIDTH: u32 = 2;
const MAX_GRID_WIDTH: u32 = 5;

/// What stands between `<<<` and `>>>`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    grid: Dim3,
    block: Dim3,
    shared: usize,
    stream: Stream,
}

/// `cudaLaunchConfig_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Configuration {
    shape: Shape,
    attributes: Pointer,
    attribute_count: u32,
}

/// `CUlaunchConfig`
#[repr(C)]
pub struct DriverConfiguration {
    grid: Dim3,
    block: Dim3,
    shared: u32,
    stream: Stream,
    attributes: Pointer,
    attribute_count: u32,
}

thread_local! {
    /// A stack, since a launch's arguments may launch too. It has no destructor, so that it works after `main`.
    static PENDING: ManuallyDrop<RefCell<SmallVec<[Shape; 4]>>> = ManuallyDrop::default();
}

impl Shape {
    /// A size that does not fit is too large for any device.
    fn shared(self) -> u32 {
        self.shared.try_into().unwrap_or(u32::MAX)
    }

    /// The driver has no error of its own for a faulty shape.
    fn explain(self, error: Error) -> Error {
        if error == Error::InvalidValue { check_shape(self.grid, self.block).err().unwrap_or(error) } else { error }
    }
}

/// Refuses a grid or a block that no kernel could have.
pub fn check_shape(grid: Dim3, block: Dim3) -> Result {
    let device = device::current()?;
    let check = |size: u32, which| match (1..=device::attribute(which, device)? as u32).contains(&size) {
        true => Ok(()),
        false => Err(Error::InvalidConfiguration),
    };
    for (Dim3(sizes), first) in [(grid, MAX_GRID_WIDTH), (block, MAX_BLOCK_WIDTH)] {
        sizes.into_iter().zip(first..).try_for_each(|(size, which)| check(size, which))?;
    }
    check(block.0.into_iter().product(), MAX_THREADS_PER_BLOCK)
}

impl Configuration {
    pub fn for_driver(self, default: Stream) -> DriverConfiguration {
        let Configuration { shape, attributes, attribute_count } = self;
        let stream = shape.stream.or(default);
        DriverConfiguration {
            grid: shape.grid,
            block: shape.block,
            shared: shape.shared(),
            stream,
            attributes,
            attribute_count,
        }
    }
}

fn launch(stub: Pointer, shape: Shape, arguments: Pointer) -> Result {
    let Shape { grid: Dim3([x, y, z]), block: Dim3([width, height, depth]), stream, .. } = shape;
    let kernel = registry::kernel(stub)?;
    call!(cuLaunchKernel(kernel, x, y, z, width, height, depth, shape.shared(), stream, arguments, NULL))
        .map_err(|error| shape.explain(error))
}

entry_points! {
    fn __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared: usize, on: Stream) {
        PENDING.with(|pending| pending.borrow_mut().push(Shape { grid, block, shared, stream: on }));
        Ok(())
    }

    fn __cudaPopCallConfiguration(grid: Out<Dim3>, block: Out<Dim3>, shared: Out<usize>, on: Out<Stream>) {
        let shape = PENDING.with(|pending| pending.borrow_mut().pop()).ok_or(Error::MissingConfiguration)?;
        grid.offer(shape.grid);
        block.offer(shape.block);
        shared.offer(shape.shared);
        on.write(shape.stream)
    }

    /// nvcc's stubs ignore its error, and only hand the result to `__cudaLaunchKernel`. So the launch does the lookup.
    fn __cudaGetKernel(out: Out<Pointer>, stub: Pointer) {
        out.write(stub)
    }

    fn __cudaLaunchKernel / __cudaLaunchKernel_ptsz(
        stub: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared: usize, stream: Stream,
    ) {
        launch(stub, Shape { grid, block, shared, stream }, arguments)
    }

    fn cudaLaunchKernel / cudaLaunchKernel_ptsz(
        stub: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared: usize, stream: Stream,
    ) {
        launch(stub, Shape { grid, block, shared, stream }, arguments)
    }

    fn cudaLaunchCooperativeKernel / cudaLaunchCooperativeKernel_ptsz(
        stub: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared: usize, stream: Stream,
    ) {
        let shape = Shape { grid, block, shared, stream };
        let Dim3([x, y, z]) = grid;
        let Dim3([width, height, depth]) = block;
        let kernel = registry::kernel(stub)?;
        call!(cuLaunchCooperativeKernel(kernel, x, y, z, width, height, depth, shape.shared(), stream, arguments))
            .map_err(|error| shape.explain(error))
    }

    fn cudaLaunchKernelExC / cudaLaunchKernelExC_ptsz [default] (
        configuration: In<Configuration>, stub: Pointer, arguments: Pointer,
    ) {
        let configuration = configuration.read()?;
        let for_driver = configuration.for_driver(default);
        call!(cuLaunchKernelEx(&raw const for_driver, registry::kernel(stub)?, arguments, NULL))
            .map_err(|error| configuration.shape.explain(error))
    }
}
