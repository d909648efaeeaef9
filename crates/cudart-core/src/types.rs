//! The plain types that many calls share.

/// An address that only the driver follows.
pub type Pointer = usize;
/// One of the driver's objects.
pub type Handle = usize;

pub const NULL: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stream(Handle);

impl Stream {
    /// The driver takes it for the legacy stream.
    pub const NULL: Stream = Stream(0);
    pub const PER_THREAD: Stream = Stream(2);

    pub fn or(self, default: Stream) -> Stream {
        if self == Stream::NULL { default } else { self }
    }
}

/// `cudaMemLocation`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}

/// `dim3`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Dim3(pub [u32; 3]);

/// `cudaExtent`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

/// `cudaPitchedPtr`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pitched {
    pub start: Pointer,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}
