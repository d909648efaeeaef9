//! `CUresult`: its values, their names, and which of the machine's errors is which.

use warpsmith_ffi::{Null, Out};
use warpsmith_runtime::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

/// Most refusals are of an argument.
pub fn ensure(is_valid: bool) -> Result {
    if is_valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
}

impl Status {
    /// Whether it is one that a kernel leaves behind, for every later call.
    pub fn is_fault(self) -> bool {
        matches!(self.0, 700 | 702 | 710 | 714..=719)
    }
}

impl From<Null> for Status {
    fn from(Null: Null) -> Status {
        Status::INVALID_VALUE
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Status {
        match error.kind {
            ErrorKind::Code => Status::INVALID_PTX,
            ErrorKind::NotFound => Status::NOT_FOUND,
            ErrorKind::Request => Status::INVALID_VALUE,
            ErrorKind::OutOfMemory => Status::OUT_OF_MEMORY,
            ErrorKind::Bounds => Status::ILLEGAL_ADDRESS,
            ErrorKind::Align => Status::MISALIGNED_ADDRESS,
            ErrorKind::Deadlock | ErrorKind::Timeout => Status::LAUNCH_TIMEOUT,
            ErrorKind::Assertion => Status::ASSERT,
            ErrorKind::StackOverflow => Status::HARDWARE_STACK_ERROR,
            // A trap, and all that the sanitizers find.
            _ => Status::LAUNCH_FAILED,
        }
    }
}

fn describe(text: Option<&'static str>, out: Out<*const u8>) -> Result {
    out.write::<Status>(text.map_or(std::ptr::null(), str::as_ptr))?;
    ensure(text.is_some())
}

entry_points! {
    fn cuGetErrorName(status: Status, name: Out<*const u8>) {
        describe(status.texts().map(|[name, _]| name), name)
    }

    fn cuGetErrorString(status: Status, meaning: Out<*const u8>) {
        describe(status.texts().map(|[_, meaning]| meaning), meaning)
    }
}

macro_rules! errors {
    ($($value:literal $name:ident $meaning:literal,)*) => {
        impl Status {
            pub const SUCCESS: Status = Status(0);
            $(pub const $name: Status = Status($value);)*

            /// Its name and its meaning, each with a NUL.
            fn texts(self) -> Option<[&'static str; 2]> {
                match self {
                    Status::SUCCESS => Some(["CUDA_SUCCESS\0", "no error\0"]),
                    $(Status::$name => Some([concat!("CUDA_ERROR_", stringify!($name), "\0"), concat!($meaning, "\0")]),)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    1 INVALID_VALUE "invalid argument",
    2 OUT_OF_MEMORY "out of memory",
    3 NOT_INITIALIZED "cuInit has not been called",
    4 DEINITIALIZED "the driver is shutting down",
    5 PROFILER_DISABLED "the profiler is off",
    6 PROFILER_NOT_INITIALIZED "the profiler is not set up",
    7 PROFILER_ALREADY_STARTED "the profiler is running already",
    8 PROFILER_ALREADY_STOPPED "the profiler is stopped already",
    34 STUB_LIBRARY "this driver is a stub",
    36 CALL_REQUIRES_NEWER_DRIVER "this call needs a newer driver",
    46 DEVICE_UNAVAILABLE "the device is busy",
    47 MULTICAST_RESOURCE_FULL "there is no room for another multicast",
    100 NO_DEVICE "there is no device",
    101 INVALID_DEVICE "invalid device ordinal",
    102 DEVICE_NOT_LICENSED "the device has no licence",
    200 INVALID_IMAGE "the module's image is invalid",
    201 INVALID_CONTEXT "invalid context, or none is current",
    202 CONTEXT_ALREADY_CURRENT "the context is current already",
    205 MAP_FAILED "mapping failed",
    206 UNMAP_FAILED "unmapping failed",
    207 ARRAY_IS_MAPPED "the array is mapped",
    208 ALREADY_MAPPED "mapped already",
    209 NO_BINARY_FOR_GPU "the image has no code that this device runs",
    210 ALREADY_ACQUIRED "acquired already",
    211 NOT_MAPPED "not mapped",
    212 NOT_MAPPED_AS_ARRAY "not mapped as an array",
    213 NOT_MAPPED_AS_POINTER "not mapped as a pointer",
    214 ECC_UNCORRECTABLE "a memory error could not be corrected",
    215 UNSUPPORTED_LIMIT "the device has no such limit",
    216 CONTEXT_ALREADY_IN_USE "another thread has the context",
    217 PEER_ACCESS_UNSUPPORTED "these devices cannot reach each other",
    218 INVALID_PTX "the PTX does not compile",
    219 INVALID_GRAPHICS_CONTEXT "invalid graphics context",
    220 NVLINK_UNCORRECTABLE "a link error could not be corrected",
    221 JIT_COMPILER_NOT_FOUND "there is no compiler for PTX",
    222 UNSUPPORTED_PTX_VERSION "the PTX is of too new a version",
    223 JIT_COMPILATION_DISABLED "compiling PTX is switched off",
    224 UNSUPPORTED_EXEC_AFFINITY "the device has no such execution affinity",
    225 UNSUPPORTED_DEVSIDE_SYNC "a kernel cannot wait for the device",
    226 CONTAINED "a device error was contained",
    227 INSUFFICIENT_LOADER_VERSION "the loader is too old",
    300 INVALID_SOURCE "invalid kernel source",
    301 FILE_NOT_FOUND "file not found",
    302 SHARED_OBJECT_SYMBOL_NOT_FOUND "a shared object lacks a symbol",
    303 SHARED_OBJECT_INIT_FAILED "a shared object failed to start",
    304 OPERATING_SYSTEM "a system call failed",
    400 INVALID_HANDLE "invalid handle",
    401 ILLEGAL_STATE "the object's state does not allow this",
    402 LOSSY_QUERY "the answer would be incomplete",
    500 NOT_FOUND "named symbol not found",
    600 NOT_READY "the work has not ended yet",
    700 ILLEGAL_ADDRESS "a kernel made an illegal memory access",
    701 LAUNCH_OUT_OF_RESOURCES "the launch asks for too many resources",
    702 LAUNCH_TIMEOUT "a kernel timed out, or can make no progress",
    703 LAUNCH_INCOMPATIBLE_TEXTURING "the launch has the wrong texturing mode",
    704 PEER_ACCESS_ALREADY_ENABLED "peer access is on already",
    705 PEER_ACCESS_NOT_ENABLED "peer access is not on",
    708 PRIMARY_CONTEXT_ACTIVE "the primary context is active",
    709 CONTEXT_IS_DESTROYED "the current context has been destroyed",
    710 ASSERT "an assertion failed in a kernel",
    711 TOO_MANY_PEERS "too many peers",
    712 HOST_MEMORY_ALREADY_REGISTERED "some of this host memory is registered already",
    713 HOST_MEMORY_NOT_REGISTERED "this host memory is not registered",
    714 HARDWARE_STACK_ERROR "a kernel overflowed its stack",
    715 ILLEGAL_INSTRUCTION "a kernel ran an illegal instruction",
    716 MISALIGNED_ADDRESS "a kernel used a misaligned address",
    717 INVALID_ADDRESS_SPACE "a kernel used an address of the wrong space",
    718 INVALID_PC "a kernel jumped outside its code",
    719 LAUNCH_FAILED "a kernel trapped, or failed a check",
    720 COOPERATIVE_LAUNCH_TOO_LARGE "too many blocks for a cooperative launch",
    721 TENSOR_MEMORY_LEAK "a kernel kept its tensor memory",
    800 NOT_PERMITTED "operation not permitted",
    801 NOT_SUPPORTED "operation not supported",
    802 SYSTEM_NOT_READY "the system is not ready",
    803 SYSTEM_DRIVER_MISMATCH "the two parts of the driver differ in version",
    804 COMPAT_NOT_SUPPORTED_ON_DEVICE "the device has no forward compatibility",
    805 MPS_CONNECTION_FAILED "no connection to the MPS server",
    806 MPS_RPC_FAILURE "a call to the MPS server failed",
    807 MPS_SERVER_NOT_READY "the MPS server is not ready",
    808 MPS_MAX_CLIENTS_REACHED "too many MPS clients",
    809 MPS_MAX_CONNECTIONS_REACHED "too many MPS connections",
    810 MPS_CLIENT_TERMINATED "the MPS server ended this client",
    811 CDP_NOT_SUPPORTED "kernels cannot launch kernels here",
    812 CDP_VERSION_MISMATCH "two versions of dynamic parallelism are mixed",
    900 STREAM_CAPTURE_UNSUPPORTED "not allowed during a capture",
    901 STREAM_CAPTURE_INVALIDATED "an earlier error spoilt the capture",
    902 STREAM_CAPTURE_MERGE "two captures would merge",
    903 STREAM_CAPTURE_UNMATCHED "the capture began in another stream",
    904 STREAM_CAPTURE_UNJOINED "a stream of the capture has not joined",
    905 STREAM_CAPTURE_ISOLATION "a dependency would leave the capture",
    906 STREAM_CAPTURE_IMPLICIT "the legacy stream would depend on a capture",
    907 CAPTURED_EVENT "the event belongs to a capture",
    908 STREAM_CAPTURE_WRONG_THREAD "the capture began on another thread",
    909 TIMEOUT "the wait timed out",
    910 GRAPH_EXEC_UPDATE_FAILURE "the graph cannot be updated so",
    911 EXTERNAL_DEVICE "a device outside CUDA failed",
    912 INVALID_CLUSTER_SIZE "invalid cluster size",
    913 FUNCTION_NOT_LOADED "the function is not loaded",
    914 INVALID_RESOURCE_TYPE "a resource of the wrong type",
    915 INVALID_RESOURCE_CONFIGURATION "the resources do not suit the request",
    916 KEY_ROTATION "rotating a key failed",
    917 STREAM_DETACHED "the stream is detached",
    918 GRAPH_RECAPTURE_FAILURE "the graph cannot be captured again",
    919 FABRIC_NOT_READY "the fabric is not ready",
    999 UNKNOWN "unknown error",
}
