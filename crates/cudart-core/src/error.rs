//! Each thread's last error.

use std::cell::Cell;

use crate::export;
use crate::status::{Error, Status, texts};

thread_local! {
    static LAST: Cell<Status> = const { Cell::new(None) };
}

/// Work that has not ended is an answer, and no error.
pub fn remember(error: Error) {
    if error != Error::NotReady {
        LAST.set(Some(error));
    }
}

export! {
    fn cudaGetLastError() -> Status {
        LAST.take()
    }

    fn cudaPeekAtLastError() -> Status {
        LAST.get()
    }

    fn cudaGetErrorName(status: Status) -> *const u8 {
        texts(status)[0].as_ptr()
    }

    fn cudaGetErrorString(status: Status) -> *const u8 {
        texts(status)[1].as_ptr()
    }
}
