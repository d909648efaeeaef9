//! The names of the driver's objects. Each is looked up at every use, so C may pass any value for one.

use warpsmith_base::Handle;

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(transparent)]
        pub struct $name(pub usize);

        impl From<Handle> for $name {
            fn from(Handle(number): Handle) -> $name {
                $name(number)
            }
        }
    )*};
}

ids!(ArrayId, ContextId, EventId, FunctionId, ModuleId, PhysicalId, PoolId, ReferenceId, StreamId);
ids!(CaptureId, ExecutableId, GraphId, NodeId, UserObjectId);

impl ContextId {
    pub const NULL: ContextId = ContextId(0);
}

impl StreamId {
    /// The legacy stream, unless the program was built for per-thread default streams.
    pub const NULL: StreamId = StreamId(0);
    /// The default stream that all of a context's threads share.
    pub const LEGACY: StreamId = StreamId(1);
    pub const PER_THREAD: StreamId = StreamId(2);

    pub fn is_default(self) -> bool {
        self <= StreamId::PER_THREAD
    }

    pub fn is_legacy(self) -> bool {
        self <= StreamId::LEGACY
    }
}
