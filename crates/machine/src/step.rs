//! What an instruction is decoded to, and the loop that runs it.
//!
//! Most steps are closures. But a CPU, above all in a virtual machine, guesses the target of a call far worse than the
//! way of a branch, and a wrong guess costs more than adding two rows. So the commonest steps are data, and the loop
//! finds their code by branches.

use warpsmith_device::{Fault, Outcome, Vectors};

use crate::access::Context;
use crate::common::Common;
use crate::transfer::runs::WordTransfer;
use crate::warp::{Mask, Warp};

/// Something that the lanes of a mask, which is never empty, do together. A fourth variant would bring a jump table.
#[repr(u8)]
pub enum Step {
    Common(Common),
    Transfer(WordTransfer),
    Other { action: Box<dyn Action>, only_if_tainted: bool },
}

pub trait Action: Fn(&mut Warp, &mut Context<'_>, Mask) -> Outcome + Send + Sync + 'static {}
impl<F: Fn(&mut Warp, &mut Context<'_>, Mask) -> Outcome + Send + Sync + 'static> Action for F {}

pub fn step(action: impl Action) -> Step {
    Step::Other { action: Box::new(action), only_if_tainted: false }
}

/// A step compiled for the best vector instructions that this CPU has. `action` has to be `#[inline(always)]`.
#[allow(unsafe_code)]
pub fn vectorised(action: impl Action) -> Step {
    #[cfg(target_arch = "x86_64")]
    if Vectors::detect().has_avx2() {
        /// A closure takes on the features of the function that it is written in.
        #[target_feature(enable = "avx2,fma,bmi2")]
        #[allow(clippy::redundant_closure)]
        fn with_avx2(action: impl Action) -> Step {
            step(move |warp, context, mask| action(warp, context, mask))
        }
        // SAFETY: the CPU has these features.
        return unsafe { with_avx2(action) };
    }
    step(action)
}

impl Step {
    #[inline]
    pub fn run(&self, warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
        match self {
            Step::Other { action, .. } => action(warp, context, mask),
            _ => run_all(std::slice::from_ref(self), warp, context, mask),
        }
    }
}

/// Steps that are done as one.
pub fn sequence(steps: Vec<Step>) -> Step {
    step(move |warp, context, mask| run_all(&steps, warp, context, mask))
}

/// A fault comes with the index of its step.
pub type Outcomes = Result<(), (usize, Box<Fault>)>;

#[inline(never)]
pub fn run_all(steps: &[Step], warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcome {
    context.vectors.run(
        #[inline(always)]
        move |_| run_here(steps, warp, context, mask).map_err(|(_, fault)| fault),
    )
}

/// For a caller that is already inside [`Vectors::run`].
#[inline(always)]
pub fn run_here(steps: &[Step], warp: &mut Warp, context: &mut Context<'_>, mask: Mask) -> Outcomes {
    let mut rest = steps.iter();
    while let Some(step) = rest.next() {
        let outcome = match step {
            Step::Common(common) => {
                common.run(warp, mask);
                continue;
            }
            Step::Transfer(transfer) => transfer.run(warp, context, mask),
            Step::Other { only_if_tainted: true, .. } if !context.has_taint() => continue,
            Step::Other { action, .. } => action(warp, context, mask),
        };
        if let Err(fault) = outcome {
            return Err((steps.len() - rest.len() - 1, fault));
        }
    }
    Ok(())
}
