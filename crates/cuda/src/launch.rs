//! Launching a kernel.

use warpsmith_driver::process::{wait, with_context, with_stream};
use warpsmith_driver::{Command, Error, EventId, FunctionId, KernelLaunch, Result, StreamId, ensure};
use warpsmith_ffi::kernels::arguments_at;
use warpsmith_ffi::{In, Out};
use warpsmith_ptx::Kernel;

const EXTRA_END: usize = 0;
const EXTRA_BUFFER: usize = 1;
const EXTRA_BUFFER_SIZE: usize = 2;
pub const ATTRIBUTE_COOPERATIVE: u32 = 2;
pub const ATTRIBUTE_CLUSTER_SIZE: u32 = 4;
const ATTRIBUTE_PROGRAMMATIC_EVENT: u32 = 7;
const ATTRIBUTE_COMPLETION_EVENT: u32 = 12;
const ATTRIBUTE_UPDATABLE_NODE: u32 = 13;

#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: StreamId,
}

/// `CUlaunchConfig`
#[derive(Clone, Copy)]
#[repr(C)]
struct Configuration {
    shape: Shape,
    attributes: In<Attribute>,
    attribute_count: u32,
}

/// `CUlaunchAttribute`, whose value is a union.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    _padding: u32,
    value: [u32; 16],
}

/// The two ways to give a kernel's arguments: the address of each, or a list that leads to all of them in one buffer.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub each: In<In<u8>>,
    pub extra: Option<In<usize>>,
}

impl Arguments {
    pub fn read(self, kernel: &Kernel) -> Result<Vec<Vec<u8>>> {
        let Some(extra) = self.extra.filter(|extra| extra.read().is_ok_and(|key| key != EXTRA_END)) else {
            return Ok(arguments_at(self.each, kernel)?);
        };
        ensure(self.each.is_null())?;
        let mut buffer = None;
        let mut size = 0;
        for index in (0..).step_by(2) {
            match extra.at(index)? {
                EXTRA_END => break,
                EXTRA_BUFFER => buffer = Some(extra.cast::<In<u8>>().at(index + 1)?),
                EXTRA_BUFFER_SIZE => size = extra.cast::<In<u64>>().at(index + 1)?.read()?,
                _ => return Err(Error::InvalidValue),
            }
        }
        let buffer = buffer.filter(|_| size >= kernel.parameter_bytes()).ok_or(Error::InvalidValue)?;
        let bytes = buffer.slice(kernel.parameter_bytes() as usize)?;
        Ok(kernel.parameters.iter().map(|it| bytes[it.offset as usize..][..it.size as usize].to_vec()).collect())
    }
}

fn cluster_size(attributes: &[Attribute]) -> Option<[u32; 3]> {
    let size = attributes.iter().rfind(|attribute| attribute.id == ATTRIBUTE_CLUSTER_SIZE)?.value.first_chunk();
    size.copied().filter(|size| *size != [0; 3])
}

fn volume(extent: [u32; 3]) -> i32 {
    extent.into_iter().fold(1, u32::saturating_mul).try_into().unwrap_or(i32::MAX)
}

fn launch(function: FunctionId, shape: Shape, arguments: Arguments, attributes: &[Attribute]) -> Result {
    let Shape { grid, block, shared, stream } = shape;
    crate::harness::announce_launch(function);
    wait(with_stream(stream, |driver, queue| {
        let mut is_cooperative = false;
        let mut events = Vec::new();
        for Attribute { id, value, .. } in attributes {
            match *id {
                ATTRIBUTE_COOPERATIVE => is_cooperative = value[0] != 0,
                ATTRIBUTE_PROGRAMMATIC_EVENT | ATTRIBUTE_COMPLETION_EVENT => {
                    let event = EventId((u64::from(value[1]) << 32 | u64::from(value[0])) as usize);
                    ensure(driver.event(event)?.is_only_for_order())?;
                    events.push(event);
                }
                // It is for a launch that is being captured.
                ATTRIBUTE_UPDATABLE_NODE => ensure(value[0] == 0)?,
                // The rest are hints, but for the size of a cluster.
                _ => {}
            }
        }
        let arguments = arguments.read(&driver.modules.function(function)?.kernel)?;
        let cluster = cluster_size(attributes);
        let launch = KernelLaunch { function, grid, block, cluster, shared, arguments, is_cooperative };
        driver.submit(queue, Command::Launch(launch))?;
        events.into_iter().try_for_each(|event| driver.submit(queue, Command::Record(event)))?;
        Ok(driver.after_launch(queue))
    })?)
}

entry_points! {
    fn cuLaunchKernel | cuLaunchKernel_ptsz(
        function: FunctionId, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32,
        stream: StreamId, each: In<In<u8>>, extra: In<usize>,
    ) {
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared, stream };
        launch(function, shape, Arguments { each, extra: Some(extra) }, &[])
    }

    fn cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        function: FunctionId, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32,
        stream: StreamId, each: In<In<u8>>,
    ) {
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared, stream };
        let cooperative = Attribute { id: ATTRIBUTE_COOPERATIVE, _padding: 0, value: [1; 16] };
        launch(function, shape, Arguments { each, extra: None }, &[cooperative])
    }

    fn cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        configuration: In<Configuration>, function: FunctionId, each: In<In<u8>>, extra: In<usize>,
    ) {
        let Configuration { shape, attributes, attribute_count } = configuration.read()?;
        launch(function, shape, Arguments { each, extra: Some(extra) }, attributes.slice(attribute_count as usize)?)
    }

    fn cuOccupancyMaxActiveClusters(out: Out<u32>, function: FunctionId, configuration: In<Configuration>) {
        let Configuration { shape, attributes, attribute_count } = configuration.read()?;
        let cluster = cluster_size(attributes.slice(attribute_count as usize)?);
        with_context(|driver, _| {
            let function = driver.modules.function(function)?;
            out.write(function.resident_clusters(cluster, volume(shape.block), shape.shared.into())?)
        })
    }

    fn cuOccupancyMaxPotentialClusterSize(out: Out<u32>, function: FunctionId, configuration: In<Configuration>) {
        let Shape { block, shared, .. } = configuration.read()?.shape;
        with_context(|driver, _| {
            let function = driver.modules.function(function)?;
            let fits = function.blocks_per_multiprocessor(volume(block), shared.into()) > 0;
            let own = function.kernel.clustering.required.map(|size| volume(size) as u32);
            out.write(if fits { own.unwrap_or(function.max_blocks_per_cluster()) } else { 0 })
        })
    }
}
