//! Where the library's notices go.

use warpsmith::{Notice, Result};

use super::{files, files_read, streams};

pub fn deliver(notice: Notice<'_>) -> Result<()> {
    match notice {
        Notice::Listing(text) => return streams::report(text),
        Notice::Print(text) => return files::write(None, text),
        Notice::Warning(text) => streams::complain(text),
        Notice::FileRead(path) => files_read::note(path),
        _ => {}
    }
    Ok(())
}
