//! The one way in for a stream's work. Each command runs at once, which is an order that streams and events allow.

use warpsmith_device::{HeapChoice, Launch};

use crate::command::{Command, Integer, KernelLaunch};
use crate::driver::Driver;
use crate::error::{Error, Result, ensure};
use crate::ids::ContextId;
use crate::limits::Limit;
use crate::streams::Queue;

impl Driver {
    /// An error means that the command was refused. A kernel's fault comes back from later calls, as from a GPU.
    pub fn submit(&mut self, queue: Queue, command: Command) -> Result {
        match command {
            Command::Copy { to, from, size } => self.executor.copy(to, from, size),
            Command::CopyBox { to, from, extent } => self.executor.copy_box(to, from, extent),
            Command::Fill { to, element, pitch, extent } => self.executor.fill(to, element, pitch, extent),
            Command::Launch(launch) => self.launch(queue.context, launch),
            Command::Record(event) => self.record(queue.context, event),
            Command::WaitForEvent(event) => self.event(event).map(drop),
            Command::WriteValue { address, value } => {
                self.check_value(address, value)?;
                self.executor.write_value(address, value)
            }
            Command::WaitForValue { address, value, condition } => {
                self.check_value(address, value)?;
                self.executor.wait_for_value(address, value, condition)
            }
        }
    }

    /// A stream reads and writes only aligned values, and none in managed memory.
    fn check_value(&self, address: u64, value: Integer) -> Result {
        ensure(address.is_multiple_of(value.size() as u64) && !self.is_managed(address, 0))
    }

    fn launch(&mut self, id: ContextId, request: KernelLaunch) -> Result {
        let KernelLaunch { function, grid, block, shared, arguments, is_cooperative } = request;
        let function = self.modules.function(function)?;
        let module = self.modules.get(function.module)?;
        if module.context.is_some_and(|owner| owner != id) {
            return Err(Error::InvalidHandle);
        }
        let context = self.contexts.get(id)?;
        let stack_bytes = context.limits[Limit::Stack] as u32;
        let launch = Launch { grid, block, shared, arguments, stack_bytes, ..self.executor.settings.launch() };
        launch.check(&function.kernel).map_err(|error| self.executor.refusal(error))?;
        ensure(shared <= function.max_dynamic_shared() as u32)?;
        if is_cooperative {
            function.check_resident(launch.blocks(), launch.threads_per_block() as i32, shared.into())?;
        }

        let name = &function.kernel.name;
        context.has_used_printf |= self.executor.cpu.loaded(&module.loaded)?.may_print(name, &launch);
        let heap = HeapChoice { context: id.0 as u64, size: context.limits[Limit::Heap] };
        let fault = self.executor.run(module, name, launch, heap, is_cooperative)?;
        fault.map_or(Ok(()), |fault| self.contexts.record_fault(id, fault))
    }
}
