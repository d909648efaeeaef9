//! One launch with its inputs, and how a device runs it.

use std::time::Duration;

use warpsmith_base::{Scalar, Source, little_endian};
use warpsmith_runtime::{Device, Launch, Module, Result, Watch};

pub struct Case<'a> {
    /// The kernel's name in the IR, and in the code.
    pub kernel: &'a str,
    pub entry: &'a str,
    /// An argument that points to a buffer has room for its address, which is filled in for each run.
    pub launch: Launch,
    pub buffers: Vec<Buffer<'a>>,
}

pub struct Buffer<'a> {
    /// Its place among the parameters.
    pub position: usize,
    /// What faults call it.
    pub label: String,
    pub scalar: Scalar,
    pub bytes: &'a [u8],
}

/// One element of one of a case's buffers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Element {
    pub buffer: usize,
    pub index: usize,
}

/// Where each buffer was, and what it held after a run.
pub(crate) struct Results {
    pub addresses: Vec<u64>,
    pub buffers: Vec<Vec<u8>>,
}

impl Case<'_> {
    /// Makes room for the buffers, and gives their addresses.
    pub(crate) fn allocate_on(&self, device: &mut dyn Device) -> Result<Vec<u64>> {
        self.buffers.iter().map(|buffer| device.allocate(buffer.bytes.len() as u64, &buffer.label)).collect()
    }

    pub(crate) fn arguments(&self, addresses: &[u64]) -> Vec<Vec<u8>> {
        let mut arguments = self.launch.arguments.clone();
        for (buffer, address) in self.buffers.iter().zip(addresses) {
            // A tensor map starts with its address.
            arguments[buffer.position][..8].copy_from_slice(&address.to_le_bytes());
        }
        arguments
    }

    /// The buffers come before the module's variables, so that on the machine they have the interpreter's addresses.
    pub(crate) fn run(
        &self,
        device: &mut dyn Device,
        code: Source<'_>,
        watch: Watch,
        patience: Duration,
    ) -> Result<Results> {
        let addresses = self.allocate_on(device)?;
        self.buffers.iter().zip(&addresses).try_for_each(|(buffer, &address)| device.write(address, buffer.bytes))?;
        let module = device.load(code)?;
        let timeout = self.launch.timeout.or(Some(patience));
        let launch = Launch { arguments: self.arguments(&addresses), timeout, watch, ..self.launch.clone() };
        device.launch(&module, self.entry_in(&module)?, &launch, &())?;
        let read = |(buffer, &address): (&Buffer<'_>, &u64)| Ok(device.read(address, buffer.bytes.len())?.into_owned());
        let buffers = self.buffers.iter().zip(&addresses).map(read).collect::<Result<_>>()?;
        addresses.iter().try_for_each(|&address| device.free(address))?;
        device.unload(module).map(|()| Results { addresses, buffers })
    }

    /// A module's only kernel is taken whatever its name, since another compiler may have renamed it.
    fn entry_in<'m>(&self, module: &'m Module) -> Result<&'m str> {
        Ok(&module.kernel(Some(self.entry).filter(|_| module.kernels().len() > 1))?.name)
    }

    pub(crate) fn offset(&self, Element { buffer, index }: Element) -> usize {
        index * self.buffers[buffer].scalar.size()
    }

    pub(crate) fn bytes<'r>(&self, element: Element, results: &'r Results) -> &'r [u8] {
        &results.buffers[element.buffer][self.offset(element)..][..self.buffers[element.buffer].scalar.size()]
    }

    pub(crate) fn bits(&self, element: Element, results: &Results) -> u64 {
        little_endian(self.bytes(element, results))
    }

    /// Such as `arg1[32]`.
    pub(crate) fn name(&self, Element { buffer, index }: Element) -> String {
        format!("arg{}[{index}]", self.buffers[buffer].position)
    }

    pub(crate) fn differences(&self, one: &Results, other: &Results) -> Vec<Element> {
        let mut elements = Vec::new();
        for (buffer, (one, other)) in one.buffers.iter().zip(&other.buffers).enumerate().filter(|(_, (a, b))| a != b) {
            let size = self.buffers[buffer].scalar.size();
            let pairs = one.chunks(size).zip(other.chunks(size)).enumerate();
            elements.extend(pairs.filter(|(_, (a, b))| a != b).map(|(index, _)| Element { buffer, index }));
        }
        elements
    }
}
