//! What a launch needs of the driver from sm_90 on: clusters, and tensor maps.

use warpsmith_device::{Error, ErrorKind, Launch, Result, volume};
use warpsmith_ptx::tensor_map::{Field, TensorMap};

use super::driver::{Configuration, Driver, EncodedMap, Handle};

const CLUSTER_SIZE: u32 = 4;
const ALLOWS_LARGE_CLUSTERS: i32 = 14;
const PORTABLE_CLUSTER: u64 = 8;

fn too_old(what: &str) -> Error {
    Error::new(ErrorKind::Driver, format!("NVIDIA's driver is too old for {what}"))
}

/// Encodes a tiled map of the machine's as the GPU has it.
pub fn encode_again(driver: &Driver, bytes: &[u8]) -> Result<EncodedMap> {
    let encode = driver.cuTensorMapEncodeTiled.ok_or_else(|| too_old("tensor maps"))?;
    let map = TensorMap(bytes.try_into().map_err(|_| Error::new(ErrorKind::Request, "a tensor map has 128 bytes"))?);
    let all = |field: fn(usize) -> Field| std::array::from_fn(|axis| map.get(field(axis)));
    let [sides, steps] = [all(Field::Box), all(Field::Step)].map(|values: [u64; 5]| values.map(|value| value as u32));
    let [element, swizzle] = map.element_and_swizzle();
    let [interleave, fill] = [Field::Interleave, Field::Fill].map(|field| map.get(field) as u32);
    let rank = map.rank().min(5) as u32;
    let address = map.get(Field::Address);
    let mut encoded = EncodedMap([0; 128]);
    // SAFETY: the arrays have room for any rank.
    let status = unsafe {
        encode(
            &mut encoded,
            element,
            rank,
            address,
            &all(Field::Size),
            &all(Field::Stride),
            &sides,
            &steps,
            interleave,
            swizzle,
            0,
            fill,
        )
    };
    driver.check(status, "encode a tensor map").map(|()| encoded)
}

/// # Safety
/// The arguments lead to all the bytes of the function's parameters.
pub unsafe fn launch_in_clusters(
    driver: &Driver,
    function: Handle,
    launch: &Launch,
    stream: Handle,
    arguments: &[*const u8],
    doing: &str,
) -> Result<()> {
    let start = driver.cuLaunchKernelEx.ok_or_else(|| too_old("clusters"))?;
    let size = launch.cluster_size();
    if volume(size) > PORTABLE_CLUSTER {
        // SAFETY: it takes only numbers.
        driver.check(unsafe { (driver.cuFuncSetAttribute)(function, ALLOWS_LARGE_CLUSTERS, 1) }, doing)?;
    }
    let mut attribute = [0; 18];
    attribute[0] = CLUSTER_SIZE;
    attribute[2..5].copy_from_slice(&size);
    let Launch { grid, block, shared, .. } = *launch;
    let configuration = Configuration { grid, block, shared, stream, attribute: &attribute, attribute_count: 1 };
    // SAFETY: the caller's promise.
    driver.check(unsafe { start(&configuration, function, arguments.as_ptr(), std::ptr::null()) }, doing)
}
