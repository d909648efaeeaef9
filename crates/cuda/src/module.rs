//! Modules and libraries. A library is a module that belongs to no context, and its kernels are its functions.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use warpsmith_base::{Diagnostic, Sources};
use warpsmith_fatbin::ptx_in;
use warpsmith_ffi::kernels::unsized_image;
use warpsmith_ffi::{Handle, In, Out, Text};
use warpsmith_ptx::Version;
use warpsmith_runtime::{Device, Error};

use crate::function::Function;
use crate::jit::{Failure, Jit};
use crate::memory::{Allocation, Kind};
use crate::state::{Driver, with_context, with_driver};
use crate::status::{Result, Status, ensure};

const EAGER_LOADING: u32 = 1;

pub struct Module {
    /// None for a library.
    pub context: Option<Handle>,
    pub loaded: warpsmith_runtime::Module,
    /// The PTX, which reports quote.
    pub sources: Sources,
    /// In the order of its kernels.
    functions: Vec<Handle>,
}

pub fn invalid_ptx(fault: &Diagnostic, sources: &Sources) -> Failure {
    Failure { status: Status::INVALID_PTX, report: fault.render(sources) }
}

/// Adds the PTX of an image to `sources`.
pub fn read_image(sources: &mut Sources, name: &str, image: &[u8], sm: u8) -> std::result::Result<(), Failure> {
    let ptx = ptx_in(image, sm)?;
    let text = ptx.split(|&byte| byte == 0).next().unwrap_or_default();
    let source = sources.add(name, text).map_err(|fault| invalid_ptx(&fault, &Sources::default()))?;
    let refusal = |status, why: &str| Err(Failure { status, report: format!("error: {name} {why}") });
    match (warpsmith_ptx::stated_version(source.bytes), Version::all().last()) {
        _ if !warpsmith_ptx::is_ptx(source) => refusal(Status::INVALID_IMAGE, "is no PTX, fatbin or cubin"),
        (Some((major, minor)), Some(last)) if (major, minor) > (last.major(), last.minor()) => refusal(
            Status::UNSUPPORTED_PTX_VERSION,
            &format!("has the unsupported .version {major}.{minor}: the newest is {last}"),
        ),
        _ => Ok(()),
    }
}

/// A file's name and its bytes.
pub fn read_file(path: Text) -> Result<(String, Vec<u8>)> {
    let bytes = std::fs::read(OsStr::from_bytes(path.bytes()?)).map_err(|_| Status::FILE_NOT_FOUND)?;
    Ok((path.read()?.into_owned(), bytes))
}

fn read_memory(image: In<u8>) -> Result<(String, Vec<u8>)> {
    Ok(("<module>".to_owned(), unsized_image(image)?))
}

impl Driver {
    /// Loads the last of `sources`, and refuses it if any of its kernels is faulty.
    pub fn load_verified(&mut self, sources: &Sources) -> std::result::Result<warpsmith_runtime::Module, Failure> {
        let failure = |error: Error| Failure { report: error.diagnostic.render(sources), status: error.into() };
        let ptx = sources.iter().next_back().expect("an image has been read");
        let loaded = self.cpu.load(ptx).map_err(failure)?;
        match self.cpu.loaded(&loaded).and_then(|module| module.verify(self.settings.launch().watch)) {
            Ok(()) => Ok(loaded),
            Err(error) => self.cpu.unload(loaded).and(Err(error)).map_err(failure),
        }
    }

    fn load(
        &mut self,
        out: Out<Handle>,
        (name, image): (String, Vec<u8>),
        context: Option<Handle>,
        jit: Jit,
    ) -> Result {
        let (mut sources, out, handle) = (Sources::default(), out.required()?, Handle::fresh());
        let loaded = jit.run(|| {
            read_image(&mut sources, &name, &image, self.gpu.sm)?;
            self.load_verified(&sources)
        })?;
        let functions = Function::all_of(self.gpu, handle, self.cpu.loaded(&loaded)?.syntax());
        let functions = functions.into_iter().map(|function| self.functions.add(function)).collect();
        self.modules.insert(handle, Module { context, loaded, sources, functions });
        out.write(handle)
    }

    pub fn unload(&mut self, handle: Handle) -> Result {
        let module = self.modules.remove(&handle).ok_or(Status::INVALID_HANDLE)?;
        module.functions.iter().for_each(|function| _ = self.functions.remove(function));
        self.allocations.retain(|_, allocation| allocation.kind != Kind::Variable { module: handle });
        Ok(self.cpu.unload(module.loaded)?)
    }

    pub fn module(&self, handle: Handle) -> Result<&Module> {
        self.modules.get(&handle).ok_or(Status::INVALID_HANDLE)
    }

    fn function_named(&self, module: Handle, name: Text) -> Result<Handle> {
        let (module, name) = (self.module(module)?, name.bytes()?);
        let index = module.loaded.kernels().iter().position(|kernel| kernel.name.as_bytes() == name);
        index.map(|index| module.functions[index]).ok_or(Status::NOT_FOUND)
    }

    fn list_functions(&self, module: Handle, out: Out<Handle>, room: u32) -> Result {
        let functions = &self.module(module)?.functions;
        out.write_all(&functions[..functions.len().min(room as usize)])
    }
}

entry_points! {
    fn cuModuleLoad(out: Out<Handle>, path: Text) {
        with_context(|driver, context| driver.load(out, read_file(path)?, Some(context), Jit::default()))
    }

    fn cuModuleLoadData | cuModuleLoadFatBinary(out: Out<Handle>, image: In<u8>) {
        with_context(|driver, context| driver.load(out, read_memory(image)?, Some(context), Jit::default()))
    }

    fn cuModuleLoadDataEx(out: Out<Handle>, image: In<u8>, count: u32, options: In<u32>, values: Out<usize>) {
        with_context(|driver, context| {
            driver.load(out, read_memory(image)?, Some(context), Jit::new(count, options, values)?)
        })
    }

    fn cuLibraryLoadData(
        out: Out<Handle>, image: In<u8>, options: In<u32>, values: Out<usize>, count: u32,
        _library_options: usize, _library_values: usize, _library_count: u32,
    ) {
        with_driver(|driver| driver.load(out, read_memory(image)?, None, Jit::new(count, options, values)?))
    }

    fn cuLibraryLoadFromFile(
        out: Out<Handle>, path: Text, options: In<u32>, values: Out<usize>, count: u32,
        _library_options: usize, _library_values: usize, _library_count: u32,
    ) {
        with_driver(|driver| driver.load(out, read_file(path)?, None, Jit::new(count, options, values)?))
    }

    fn cuModuleUnload(module: Handle) {
        with_context(|driver, _| match driver.module(module)?.context {
            Some(_) => driver.unload(module),
            None => Err(Status::NOT_PERMITTED),
        })
    }

    fn cuLibraryUnload(library: Handle) {
        with_driver(|driver| {
            ensure(driver.module(library).is_ok_and(|library| library.context.is_none()))?;
            driver.unload(library)
        })
    }

    fn cuModuleGetLoadingMode(out: Out<u32>) {
        with_driver(|_| out.write(EAGER_LOADING))
    }

    fn cuModuleGetFunction(out: Out<Handle>, module: Handle, name: Text) {
        with_context(|driver, _| out.write(driver.function_named(module, name)?))
    }

    fn cuLibraryGetKernel(out: Out<Handle>, library: Handle, name: Text) {
        with_driver(|driver| out.write(driver.function_named(library, name)?))
    }

    fn cuLibraryGetModule(out: Out<Handle>, library: Handle) {
        with_context(|driver, _| driver.module(library).and_then(|_| out.write(library)))
    }

    fn cuModuleGetFunctionCount | cuLibraryGetKernelCount(out: Out<u32>, module: Handle) {
        with_driver(|driver| out.write(driver.module(module)?.functions.len() as u32))
    }

    fn cuModuleEnumerateFunctions | cuLibraryEnumerateKernels(out: Out<Handle>, room: u32, module: Handle) {
        with_driver(|driver| driver.list_functions(module, out, room))
    }

    fn cuModuleGetGlobal_v2 | cuLibraryGetGlobal(address_out: Out<u64>, size_out: Out<u64>, module: Handle, name: Text) {
        with_context(|driver, _| {
            ensure(!(address_out.is_null() && size_out.is_null()))?;
            let Module { loaded, context, .. } = driver.module(module)?;
            let (address, size) = driver.cpu.variable(loaded, &name.read()?)?;
            let variable = Allocation::new(size, Kind::Variable { module }, context.unwrap_or_default());
            driver.allocations.entry(address).or_insert(variable);
            address_out.offer(address);
            size_out.offer(size);
            Ok(())
        })
    }
}
