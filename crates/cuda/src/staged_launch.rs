//! The older way to launch: calls set a function's block, shared memory and arguments one by one, and it keeps them.

use warpsmith_driver::process::{wait, with_driver, with_stream};
use warpsmith_driver::{Command, Error, FunctionId, HandleKind, ReferenceId, Result, StagedLaunch, StreamId, ensure};
use warpsmith_ffi::In;

const DEFAULT_TEXTURE_UNIT: i32 = -1;

fn stage(function: FunctionId, change: impl FnOnce(&mut StagedLaunch) -> Result) -> Result {
    with_driver(|driver| change(&mut driver.modules.function_mut(function)?.staged))
}

fn launch(function: FunctionId, [width, height]: [u32; 2], stream: StreamId) -> Result {
    wait(with_stream(stream, |driver, queue| {
        let own = driver.modules.function(function)?;
        let launch = own.staged.launch(function, &own.kernel, [width, height, 1])?;
        driver.submit(queue, Command::Launch(launch))?;
        Ok(driver.after_launch(queue))
    })?)
}

entry_points! {
    fn cuFuncSetBlockShape(function: FunctionId, x: u32, y: u32, z: u32) {
        stage(function, |staged| staged.set_block([x, y, z]))
    }

    fn cuFuncSetSharedSize(function: FunctionId, bytes: u32) {
        stage(function, |staged| {
            staged.shared = bytes;
            Ok(())
        })
    }

    fn cuParamSetSize(function: FunctionId, bytes: u32) {
        stage(function, |staged| staged.set_size(bytes))
    }

    fn cuParamSeti(function: FunctionId, offset: u32, value: u32) {
        stage(function, |staged| staged.write(offset, &value.to_le_bytes()))
    }

    fn cuParamSetf(function: FunctionId, offset: u32, value: f32) {
        stage(function, |staged| staged.write(offset, &value.to_le_bytes()))
    }

    fn cuParamSetv(function: FunctionId, offset: u32, bytes: In<u8>, size: u32) {
        stage(function, |staged| staged.write(offset, bytes.slice(size as usize)?))
    }

    /// Every launch has all of its module's references anyway.
    fn cuParamSetTexRef(function: FunctionId, unit: i32, reference: ReferenceId) {
        with_driver(|driver| {
            driver.modules.function(function)?;
            driver.reference(HandleKind::Texture, reference).map_err(|_| Error::InvalidValue)?;
            ensure(unit == DEFAULT_TEXTURE_UNIT)
        })
    }

    fn cuLaunch(function: FunctionId) {
        launch(function, [1, 1], StreamId::NULL)
    }

    fn cuLaunchGrid(function: FunctionId, width: u32, height: u32) {
        launch(function, [width, height], StreamId::NULL)
    }

    fn cuLaunchGridAsync(function: FunctionId, width: u32, height: u32, stream: StreamId) {
        launch(function, [width, height], stream)
    }
}
