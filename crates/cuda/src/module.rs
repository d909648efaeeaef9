//! Modules and libraries. A library is a module that belongs to no context, and its kernels are its functions.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use warpsmith_driver::process::{finish, is_exiting, wait_for_all_work, with_context, with_driver};
use warpsmith_driver::{ContextId, Driver, Error, FunctionId, ModuleId, Result, ensure};
use warpsmith_ffi::kernels::unsized_image;
use warpsmith_ffi::{In, Out, Text};

use crate::jit::Jit;

const EAGER_LOADING: u32 = 1;

/// A file's name and its bytes.
pub fn read_file(path: Text) -> Result<(String, Vec<u8>)> {
    let bytes = std::fs::read(OsStr::from_bytes(path.bytes()?)).map_err(|_| Error::FileNotFound)?;
    Ok((path.read()?.into_owned(), bytes))
}

fn read_memory(image: In<u8>) -> Result<(String, Vec<u8>)> {
    Ok(("<module>".to_owned(), unsized_image(image)?))
}

fn load(
    driver: &mut Driver,
    out: Out<ModuleId>,
    (name, image): (String, Vec<u8>),
    context: Option<ContextId>,
    jit: Jit,
) -> Result {
    out.required()?.write(jit.run(|| driver.load(context, &name, &image))?)
}

entry_points! {
    fn cuModuleLoad(out: Out<ModuleId>, path: Text) {
        with_context(|driver, context| load(driver, out, read_file(path)?, Some(context), Jit::default()))
    }

    fn cuModuleLoadData | cuModuleLoadFatBinary(out: Out<ModuleId>, image: In<u8>) {
        with_context(|driver, context| load(driver, out, read_memory(image)?, Some(context), Jit::default()))
    }

    fn cuModuleLoadDataEx(out: Out<ModuleId>, image: In<u8>, count: u32, options: In<u32>, values: Out<usize>) {
        with_context(|driver, context| {
            load(driver, out, read_memory(image)?, Some(context), Jit::new(count, options, values)?)
        })
    }

    fn cuLibraryLoadData(
        out: Out<ModuleId>, image: In<u8>, options: In<u32>, values: Out<usize>, count: u32,
        _library_options: usize, _library_values: usize, _library_count: u32,
    ) {
        with_driver(|driver| load(driver, out, read_memory(image)?, None, Jit::new(count, options, values)?))
    }

    fn cuLibraryLoadFromFile(
        out: Out<ModuleId>, path: Text, options: In<u32>, values: Out<usize>, count: u32,
        _library_options: usize, _library_values: usize, _library_count: u32,
    ) {
        with_driver(|driver| load(driver, out, read_file(path)?, None, Jit::new(count, options, values)?))
    }

    fn cuModuleUnload(module: ModuleId) {
        wait_for_all_work()?;
        with_context(|driver, _| match driver.modules.get(module)?.context {
            Some(_) => driver.unload(module),
            None => Err(Error::NotPermitted),
        })
    }

    fn cuLibraryUnload(library: ModuleId) {
        // The runtime unloads its libraries at exit, which must not wait for a kernel that waits for the host.
        if is_exiting() {
            finish();
            return Ok(());
        }
        wait_for_all_work()?;
        with_driver(|driver| {
            ensure(driver.modules.get(library).is_ok_and(|library| library.context.is_none()))?;
            driver.unload(library)
        })
    }

    fn cuModuleGetLoadingMode(out: Out<u32>) {
        with_driver(|_| out.write(EAGER_LOADING))
    }

    fn cuModuleGetFunction(out: Out<FunctionId>, module: ModuleId, name: Text) {
        with_context(|driver, _| out.write(driver.modules.get(module)?.function_named(name.bytes()?)?))
    }

    fn cuLibraryGetKernel(out: Out<FunctionId>, library: ModuleId, name: Text) {
        with_driver(|driver| out.write(driver.modules.get(library)?.function_named(name.bytes()?)?))
    }

    fn cuLibraryGetModule(out: Out<ModuleId>, library: ModuleId) {
        with_context(|driver, _| driver.modules.get(library).and_then(|_| out.write(library)))
    }

    fn cuModuleGetFunctionCount | cuLibraryGetKernelCount(out: Out<u32>, module: ModuleId) {
        with_driver(|driver| out.write(driver.modules.get(module)?.functions.len() as u32))
    }

    fn cuModuleEnumerateFunctions | cuLibraryEnumerateKernels(out: Out<FunctionId>, room: u32, module: ModuleId) {
        with_driver(|driver| {
            let functions = &driver.modules.get(module)?.functions;
            out.write_all(&functions[..functions.len().min(room as usize)])
        })
    }

    fn cuModuleGetGlobal_v2 | cuLibraryGetGlobal(
        address_out: Out<u64>, size_out: Out<u64>, module: ModuleId, name: Text,
    ) {
        with_context(|driver, _| {
            ensure(!(address_out.is_null() && size_out.is_null()))?;
            driver.modules.get(module)?;
            let (address, size) = driver.variable(module, &name.read()?)?;
            address_out.offer(address);
            size_out.offer(size);
            Ok(())
        })
    }

    fn cuLibraryGetManaged(address_out: Out<u64>, size_out: Out<u64>, library: ModuleId, name: Text) {
        with_driver(|driver| {
            ensure(!(address_out.is_null() && size_out.is_null()))?;
            let found = driver.variable(library, &name.read()?)?;
            let (address, size) = Some(found).filter(|(at, size)| driver.is_managed(*at, *size)).ok_or(Error::NotFound)?;
            address_out.offer(address);
            size_out.offer(size);
            Ok(())
        })
    }
}
