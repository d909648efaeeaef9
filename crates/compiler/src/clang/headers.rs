//! The headers that CUDA source is parsed with: a toolkit's, or ours where there is none.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::as_operand;
use crate::toolkit;

/// The name and the text of one of our headers.
pub(super) type OwnFile = (&'static str, &'static str);

/// What line tables and diagnostics call the folder of our headers, wherever it is.
pub(super) const OWN_FOLDER_NAME: &str = "/warpsmith";

/// What nvcc has and clang lacks.
const SUPPLEMENT: OwnFile = ("warpsmith_supplement.h", include_str!("include/supplement.h"));

const WITH_TOOLKIT: [OwnFile; 3] = [
    ("warpsmith_toolkit.h", include_str!("include/toolkit.h")),
    // clang includes these and needs nothing in them. pip's wheels lack the first, and CUDA 13 the second.
    ("curand_mtgp32_kernel.h", ""),
    ("texture_fetch_functions.h", ""),
];

const WITHOUT_TOOLKIT: [OwnFile; 8] = [
    ("warpsmith_prelude.h", concat!(include_str!("include/prelude.h"), include_str!("include/maths.h"))),
    ("vector_types.h", include_str!("include/vector_types.h")),
    ("driver_types.h", include_str!("include/driver_types.h")),
    ("cuda_runtime_api.h", include_str!("include/cuda_runtime_api.h")),
    ("cuda_runtime.h", include_str!("include/cuda_runtime.h")),
    // With the prelude there is nothing left for these to declare.
    ("cuda.h", ""),
    ("device_launch_parameters.h", ""),
    ("vector_functions.h", "#include \"vector_types.h\"\n"),
];

const OWN_MATHS: OwnFile = ("warpsmith_own_maths.h", include_str!("include/own_maths.h"));

pub struct Headers {
    /// The folders of a toolkit's headers.
    pub toolkit: Option<Vec<PathBuf>>,
    has_libdevice: bool,
}

impl Headers {
    /// `has_libraries` says whether the user names libraries, which may supply what libdevice does.
    pub fn find(has_libraries: bool) -> Headers {
        let toolkit = toolkit::header_folders();
        Headers { has_libdevice: toolkit.is_some() || has_libraries || toolkit::libdevice().is_ok(), toolkit }
    }

    /// The names and the texts of the files that [`Headers::add_to`] needs in its folder.
    pub fn own_files(&self) -> impl Iterator<Item = OwnFile> + use<> {
        let files = if self.toolkit.is_some() { &WITH_TOOLKIT[..] } else { &WITHOUT_TOOLKIT };
        files.iter().copied().chain([SUPPLEMENT]).chain((!self.has_libdevice).then_some(OWN_MATHS))
    }

    pub fn add_to(&self, command: &mut Command, folder: &Path) {
        // clang would look for a whole toolkit, laid out in one way. It is shown none, and given the headers.
        let mut cuda_path = OsString::from("--cuda-path=");
        cuda_path.push(folder);
        // The folder's name may be new each time, and must not reach the output.
        let mut renaming = OsString::from("-fdebug-prefix-map=");
        renaming.extend([folder.as_os_str(), "=".as_ref(), OWN_FOLDER_NAME.as_ref()]);
        command.arg("-nocudainc").arg(cuda_path).arg(renaming);
        // Told of no version, clang would look for CUDA 9.0's way to launch a kernel.
        command.args(["-Xclang", "-target-sdk-version=11.0"]);
        let include = |command: &mut Command, (name, _): OwnFile| _ = command.arg("-include").arg(folder.join(name));
        if let Some(headers) = &self.toolkit {
            headers.iter().for_each(|headers| _ = command.arg("-isystem").arg(as_operand(headers)));
            command.arg("-idirafter").arg(folder);
            include(command, WITH_TOOLKIT[0]);
        } else {
            command.arg("-isystem").arg(folder);
            include(command, WITHOUT_TOOLKIT[0]);
        }
        if !self.has_libdevice {
            include(command, OWN_MATHS);
        }
        include(command, SUPPLEMENT);
    }
}
