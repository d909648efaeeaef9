//! Finding the PTX in what a program loads: text, or a fatbin.

use warpsmith_base::Sources;
use warpsmith_fatbin::{later_gpu_in, ptx_in};
use warpsmith_ptx::{Gpu, Version};

use crate::error::{Error, LoadError, Result};

/// As [`read_image`], and gives the GPU that the PTX is run as. A real GPU would run a fatbin's machine code, so where
/// that has no PTX of its own, the PTX for a later GPU stands in.
pub(crate) fn read_module(name: &str, image: &[u8], gpu: &'static Gpu) -> Result<(&'static Gpu, Sources), LoadError> {
    let read = |gpu| read_image(name, image, gpu).map(|sources| (gpu, sources));
    read(gpu).or_else(|failure| match later_gpu_in(image, gpu.sm) {
        Some(later) if failure.error == Error::NoBinaryForGpu => read(later),
        _ => Err(failure),
    })
}

/// Gives sources that hold the image's PTX for this GPU, and nothing else.
pub(crate) fn read_image(name: &str, image: &[u8], gpu: &Gpu) -> Result<Sources, LoadError> {
    let ptx = ptx_in(image, gpu.sm)?;
    let text = ptx.split(|&byte| byte == 0).next().unwrap_or_default();
    let mut sources = Sources::default();
    let source = sources.add(name, text).map_err(|fault| LoadError::invalid_ptx(&fault, &Sources::default()))?;
    let refusal = |error, why: &str| Err(LoadError { error, report: format!("error: {name} {why}") });
    match (warpsmith_ptx::stated_version(source.bytes), Version::all().last()) {
        _ if !warpsmith_ptx::is_ptx(source) => refusal(Error::InvalidImage, "is no PTX, fatbin or cubin"),
        (Some((major, minor)), Some(last)) if (major, minor) > (last.major(), last.minor()) => refusal(
            Error::UnsupportedPtxVersion,
            &format!("has the unsupported .version {major}.{minor}: the newest is {last}"),
        ),
        _ => Ok(sources),
    }
}
