//! The PTX that ptxas leaves in a cubin with `-lineinfo` or `-g`. It has lost only its `.loc` and `.file` lines.

use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection};
use warpsmith_base::Sources;
use warpsmith_ptx::{Gpu, Variant, link_program};

use crate::{ABI_VERSION_AT, NoPtx};

/// In a relocatable cubin a number follows, and a linked one has such a section for each of its parts.
const PTX_SECTION: &str = ".nv_debug_ptx_txt";

/// `sm` is as for [`ptx_in`](crate::ptx_in).
pub fn ptx_in_cubin(cubin: &[u8], sm: u8) -> Result<Vec<u8>, NoPtx> {
    let file = ElfFile64::<Endianness>::parse(cubin).map_err(|_| NoPtx::OnlyMachineCode)?;
    let mut parts = Sources::default();
    for section in file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(PTX_SECTION))) {
        // Each line ends in a NUL.
        let lines = section.data().map_err(|_| NoPtx::Damaged)?;
        let text: Vec<u8> = lines.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect();
        parts.add(PTX_SECTION, text).map_err(|_| NoPtx::Damaged)?;
    }
    let flags = file.elf_header().e_flags(file.endian()).0.to_le_bytes();
    let own_sm = flags[usize::from(cubin[ABI_VERSION_AT] >= 8)];
    let first = parts.iter().next().ok_or(NoPtx::OnlyMachineCode)?;
    let count = parts.iter().len();
    match count {
        // Machine code runs only within its family.
        _ if sm != u8::MAX && !Gpu::at_least(sm).runs(own_sm, Variant::Family) => Err(NoPtx::ForOtherGpus),
        1 => Ok(first.bytes.to_vec()),
        _ => link_program(&mut parts, None).map(|linked| linked.bytes.to_vec()).map_err(|_| NoPtx::Damaged),
    }
}
