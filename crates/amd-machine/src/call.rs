//! Work on the registers of some waves, bound to its operands, and the quickest way to call it.
//!
//! Processors that guard against speculation, as most virtual ones do, guess only that an indirect jump or call will go
//! where it last went. A miss costs more than a whole instruction of a wave. So kinds of instruction are told apart by
//! tests, and each function is called from a place of its own.

// For the choice of vector instructions, and for a comment in assembly.
#![allow(unsafe_code)]

use crate::wave::Wave;

pub trait Work: Fn(&mut [&mut Wave]) + Send + Sync + 'static {}

impl<F: Fn(&mut [&mut Wave]) + Send + Sync + 'static> Work for F {}

pub struct Call {
    work: Box<dyn Work>,
    /// Which of 32 places it is called from. Different functions that share one only run more slowly.
    pub site: u8,
}

impl Call {
    pub fn new(work: impl Work) -> Call {
        Call { work: Box::new(work), site: 0 }
    }

    /// Compiles `work`, which has to be `#[inline(always)]`, for the host's best vector instructions.
    pub fn vectorised(work: impl Work) -> Call {
        #[cfg(target_arch = "x86_64")]
        if warpsmith_device::Vectors::detect().has_avx2() {
            #[target_feature(enable = "avx2,fma,bmi2")]
            fn with_avx2(work: impl Work) -> Call {
                // Only a closure that is written here gets these features.
                Call::new(move |waves: &mut [&mut Wave]| work(waves))
            }
            // SAFETY: the CPU has these features.
            return unsafe { with_avx2(work) };
        }
        Call::new(work)
    }

    pub fn run(&self, wave: &mut Wave) {
        (self.work)(&mut [wave]);
    }
}

#[inline(never)]
pub fn run_all(calls: &[Call], waves: &mut [&mut Wave]) {
    for Call { work, site } in calls {
        macro_rules! choose {
            ($mark:expr;) => {{
                keep_apart::<{ $mark }>();
                work(waves);
                keep_apart::<{ $mark }>();
            }};
            ($mark:expr; $bit:literal $($rest:literal)*) => {
                if site & $bit == 0 { choose!($mark; $($rest)*) } else { choose!($mark + $bit; $($rest)*) }
            };
        }
        choose!(0; 16 8 4 2 1);
    }
}

/// Emits nothing, and keeps the compiler from merging the code before and after it with other code, or into a table.
#[inline(always)]
pub fn keep_apart<const MARK: u8>() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it is only a comment.
    unsafe {
        std::arch::asm!("/* {} */", const MARK, options(nomem, nostack, preserves_flags));
    }
}
