//! Runs a kernel with the intrinsics of the vendor that it is for.

use warpsmith_ir::{Module, Vendor};

use crate::amd::Amd;
use crate::nvidia::Nvidia;
use crate::{Arena, Failure, Grid, Trace};

impl Grid<'_> {
    /// Loads the module's variables beside the buffers in `global`, and runs a kernel on the bytes of its parameters.
    ///
    /// A module for an AMD GPU has to name its processor. Its waves have 64 lanes if its features say so.
    pub fn launch(
        &self,
        module: &Module,
        global: &mut Arena,
        kernel: &str,
        arguments: &[Vec<u8>],
    ) -> Result<Trace, Failure> {
        if module.context.target().vendor != Vendor::Amd {
            return self.launch_with(&mut Nvidia::new(&module.context), module, global, kernel, arguments);
        }
        let mut amd = Amd::new(module, self, kernel, arguments, global).map_err(Failure::unsupported)?;
        self.launch_with(&mut amd, module, global, kernel, arguments)
    }
}
