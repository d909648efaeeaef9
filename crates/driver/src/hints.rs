//! What to do about an image with no PTX, which depends on the client that made it.

use warpsmith_fatbin::NoPtx;

/// A part of the path of a library that the client loads, and the hint for it. Clients come before the libraries that they use.
const CLIENTS: [(&str, &str); 6] = [
    (
        "/libtorch_cuda.",
        "PyTorch's own kernels have no PTX, so keep tensors on the CPU, where Triton's kernels take them",
    ),
    (
        "/libtriton.",
        "run Triton under `warpsmith exec`, or unset TRITON_DISABLE_LINE_INFO so that its cubins hold their PTX",
    ),
    (
        "/numba_cuda/",
        "Numba keeps the PTX under `warpsmith exec` and `pytest --warpsmith`, but not in what `cache=True` stored \
         elsewhere: point NUMBA_CACHE_DIR at an empty folder",
    ),
    (
        "/pycuda/",
        "PyCUDA keeps the PTX under `warpsmith exec`, but not in its older cubins: set PYCUDA_DISABLE_CACHE=1",
    ),
    (
        "/libnvrtc.so",
        "from NVRTC take `nvrtcGetPTX`, or give it `-lineinfo`; `warpsmith exec` sees to that for cuda.core",
    ),
    ("/libnvJitLink.so", "run under `warpsmith exec`, which stands in for nvJitLink, or give nvJitLink `-lineinfo`"),
];
const FOR_BUILDS: &str = "keep PTX in it: `-gencode arch=compute_80,code=compute_80` for nvcc, `-lineinfo` for ptxas; \
                          or build it under `warpsmith exec`";

pub(crate) fn hint(reason: NoPtx) -> Option<&'static str> {
    match reason {
        NoPtx::OnlyMachineCode => {
            let loaded = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
            let client = CLIENTS.iter().find(|(library, _)| loaded.contains(library));
            Some(client.map_or(FOR_BUILDS, |(_, hint)| hint))
        }
        NoPtx::ForOtherGpus => Some("WARPSMITH_ARCH says which GPU that is"),
        NoPtx::Damaged => None,
    }
}
