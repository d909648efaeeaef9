//! Where an export keeps its four channels.

use warpsmith_amdgpu_spec::Bits;

/// The bit of `compr`, with which two channels share each register.
pub(super) const COMPRESSED: u128 = 1 << 10;

/// The bit that enables a channel, and the place of its register, in an instruction with these `bits`.
pub(super) fn places(channel: u8, bits: u128) -> (u128, Bits) {
    let register = if bits & COMPRESSED == 0 { channel } else { channel / 2 };
    (1 << channel, Bits::at(32 + 8 * register, 8))
}
