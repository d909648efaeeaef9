//! Launching a kernel. It runs at once, but a fault comes back from the next call, as it would from a GPU.

use warpsmith_base::demangle;
use warpsmith_ffi::kernels::{Stdout, arguments_at, verdict};
use warpsmith_ffi::{Handle, In, report};
use warpsmith_ptx::Kernel;
use warpsmith_runtime::{Device, ErrorKind, HeapChoice, Launch};

use crate::device::has_cooperative_launches;
use crate::function::Function;
use crate::limit;
use crate::state::Driver;
use crate::status::{Result, Status, ensure};
use crate::stream::with_stream;

const EXTRA_END: usize = 0;
const EXTRA_BUFFER: usize = 1;
const EXTRA_BUFFER_SIZE: usize = 2;
const ATTRIBUTE_COOPERATIVE: u32 = 2;
const ATTRIBUTE_CLUSTER_SIZE: u32 = 4;
const ATTRIBUTE_PROGRAMMATIC_EVENT: u32 = 7;
const ATTRIBUTE_COMPLETION_EVENT: u32 = 12;
const ATTRIBUTE_UPDATABLE_NODE: u32 = 13;
/// Two words for cooperative groups, and two for `grid_sync.ptx`.
const GRID_WORKSPACE_BYTES: u64 = 16;

#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: Handle,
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
struct Arguments {
    each: In<In<u8>>,
    extra: Option<In<usize>>,
}

impl Arguments {
    fn read(self, kernel: &Kernel) -> Result<Vec<Vec<u8>>> {
        let Some(extra) = self.extra.filter(|extra| extra.read().is_ok_and(|key| key != EXTRA_END)) else {
            return Ok(arguments_at(self.each, kernel)?);
        };
        ensure(self.each.is_null())?;
        let (mut buffer, mut size) = (None, 0);
        for index in (0..).step_by(2) {
            match extra.at(index)? {
                EXTRA_END => break,
                EXTRA_BUFFER => buffer = Some(extra.cast::<In<u8>>().at(index + 1)?),
                EXTRA_BUFFER_SIZE => size = extra.cast::<In<u64>>().at(index + 1)?.read()?,
                _ => return Err(Status::INVALID_VALUE),
            }
        }
        let buffer = buffer.filter(|_| size >= kernel.parameter_bytes()).ok_or(Status::INVALID_VALUE)?;
        let bytes = buffer.slice(kernel.parameter_bytes() as usize)?;
        Ok(kernel.parameters.iter().map(|it| bytes[it.offset as usize..][..it.size as usize].to_vec()).collect())
    }
}

impl Driver {
    fn launch(&mut self, context: Handle, function: Handle, mut launch: Launch, is_cooperative: bool) -> Result {
        let module = self.modules.get(&self.functions.get(&function).ok_or(Status::INVALID_HANDLE)?.module);
        module.filter(|it| it.context.is_none_or(|owner| owner == context)).ok_or(Status::INVALID_HANDLE)?;
        self.check_shape(&self.functions[&function], &launch, is_cooperative)?;
        let limits = self.context(context)?.limits;
        launch.stack_bytes = limits[limit::STACK] as u32;
        self.cpu.memory().choose_heap(HeapChoice { context: context.0 as u64, size: limits[limit::HEAP] });
        if !is_cooperative {
            return self.run(context, function, &launch);
        }
        launch.grid_workspace = self.cpu.allocate(GRID_WORKSPACE_BYTES, "the workspace of a cooperative launch")?;
        let result = self.run(context, function, &launch);
        self.cpu.free(launch.grid_workspace)?;
        result
    }

    fn check_shape(&self, function: &Function, launch: &Launch, is_cooperative: bool) -> Result {
        launch.check(&function.kernel).map_err(|error| self.refusal(error))?;
        ensure(launch.shared <= function.max_dynamic_shared as u32)?;
        let resident = function.blocks_per_multiprocessor(launch.threads_per_block() as i32, launch.shared.into());
        if is_cooperative && !has_cooperative_launches(self.gpu) {
            Err(Status::NOT_SUPPORTED)
        } else if is_cooperative && launch.blocks() > resident as u64 * u64::from(self.gpu.multiprocessors) {
            Err(Status::COOPERATIVE_LAUNCH_TOO_LARGE)
        } else {
            Ok(())
        }
    }

    fn run(&mut self, context: Handle, function: Handle, launch: &Launch) -> Result {
        let function = &self.functions[&function];
        let (module, name) = (&self.modules[&function.module], &function.kernel.name);
        let context = self.contexts.get_mut(&context).ok_or(Status::INVALID_CONTEXT)?;
        context.has_used_printf |= self.cpu.loaded(&module.loaded)?.may_print(name, launch);
        let Err(error) = self.cpu.launch(&module.loaded, name, launch, &Stdout) else { return Ok(()) };
        report(&format!("in kernel `{}`:\n{}", demangle(name), error.diagnostic.render(&module.sources)));
        let kind = error.kind;
        match kind {
            // Faulty PTX was refused when it was loaded, so this is an instruction that the machine lacks.
            ErrorKind::Code => return Err(Status::NOT_SUPPORTED),
            ErrorKind::Request | ErrorKind::OutOfMemory => return Err(Status::LAUNCH_OUT_OF_RESOURCES),
            ErrorKind::Assertion => context.fault = Some(error.into()),
            _ => self.fault = Some(error.into()),
        }
        verdict::note_unreported();
        // A test may make a kernel trap or assert on purpose, and check that it does.
        if self.settings.sanitizes && !matches!(kind, ErrorKind::Trap | ErrorKind::Assertion) {
            verdict::note_finding();
        }
        Ok(())
    }
}

fn launch(function: Handle, shape: Shape, arguments: Arguments, attributes: &[Attribute]) -> Result {
    let Shape { grid, block, shared, stream } = shape;
    with_stream(stream, |driver, context| {
        let (mut is_cooperative, mut events) = (false, Vec::new());
        for Attribute { id, value, .. } in attributes {
            match *id {
                ATTRIBUTE_COOPERATIVE => is_cooperative = value[0] != 0,
                ATTRIBUTE_CLUSTER_SIZE if value[..3].iter().any(|blocks| *blocks > 1) => {
                    report("error: a launch with clusters of several blocks is not supported");
                    return Err(Status::NOT_SUPPORTED);
                }
                ATTRIBUTE_PROGRAMMATIC_EVENT | ATTRIBUTE_COMPLETION_EVENT => {
                    let event = Handle((u64::from(value[1]) << 32 | u64::from(value[0])) as usize);
                    ensure(driver.event(event)?.is_only_for_order())?;
                    events.push(event);
                }
                // It is for a launch that is being captured.
                ATTRIBUTE_UPDATABLE_NODE => ensure(value[0] == 0)?,
                // The rest are hints.
                _ => {}
            }
        }
        let arguments = arguments.read(&driver.function(function)?.kernel)?;
        let launch = Launch { grid, block, shared, arguments, ..driver.settings.launch() };
        driver.launch(context, function, launch, is_cooperative)?;
        events.into_iter().try_for_each(|event| driver.record(event, context))
    })
}

entry_points! {
    fn cuLaunchKernel | cuLaunchKernel_ptsz(
        function: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32, stream: Handle,
        each: In<In<u8>>, extra: In<usize>,
    ) {
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared, stream };
        launch(function, shape, Arguments { each, extra: Some(extra) }, &[])
    }

    fn cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        function: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared: u32, stream: Handle,
        each: In<In<u8>>,
    ) {
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], shared, stream };
        let cooperative = Attribute { id: ATTRIBUTE_COOPERATIVE, _padding: 0, value: [1; 16] };
        launch(function, shape, Arguments { each, extra: None }, &[cooperative])
    }

    fn cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        configuration: In<Configuration>, function: Handle, each: In<In<u8>>, extra: In<usize>,
    ) {
        let Configuration { shape, attributes, attribute_count } = configuration.read()?;
        launch(function, shape, Arguments { each, extra: Some(extra) }, attributes.slice(attribute_count as usize)?)
    }
}
