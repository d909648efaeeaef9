//! Operations on scalar registers.

use crate::call::Call;
use crate::scalars::{EXEC, SCC, ScalarId, ScalarSource};
use crate::wave::Wave;

/// Binds a function to an operation's operands.
pub type ScalarFunction = fn(&ScalarAlu) -> Call;

#[derive(Clone, Copy)]
pub struct ScalarAlu {
    pub function: ScalarFunction,
    pub sources: [ScalarSource; 2],
    pub to: ScalarId,
    pub words: u8,
    pub exec: ExecEffect,
    pub sets_scc: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExecEffect {
    None,
    /// The result goes to `exec`, and what that held goes to the result's register.
    Save,
    /// The result goes to both.
    Write,
}

impl ScalarAlu {
    /// Whether every operand has one word, and `exec` is at most one of them.
    pub fn is_narrow(&self) -> bool {
        self.words == 1
            && self.exec == ExecEffect::None
            && self.sources.iter().all(|it| (it.mask | it.constant) >> 32 == 0)
    }

    /// `function` takes two sources, what the result's register and the next hold, and `scc`. It gives the result, and
    /// `scc`. A source of 32 bits is extended with zeros.
    pub fn bind(&self, function: impl Fn(u64, u64, u64, bool) -> (u64, bool) + Send + Sync + 'static) -> Call {
        let ScalarAlu { sources: [a, b], to, words, exec, .. } = *self;
        if self.is_narrow() {
            return Call::new(move |waves: &mut [&mut Wave]| {
                for Wave { scalars, .. } in waves {
                    let [a, b, old] = [scalars.read_word(a), scalars.read_word(b), scalars[to]];
                    let (result, scc) = function(a.into(), b.into(), old.into(), scalars[SCC] != 0);
                    scalars[SCC] = scc.into();
                    scalars[to] = result as u32;
                }
            });
        }
        Call::new(move |waves: &mut [&mut Wave]| {
            for Wave { scalars, .. } in waves {
                let b = scalars.read(b);
                let (result, scc) = function(scalars.read(a), b, scalars.pair(to), scalars[SCC] != 0);
                scalars[SCC] = scc.into();
                scalars.set(to, words, if exec == ExecEffect::Save { b } else { result });
                if exec != ExecEffect::None {
                    scalars.set(EXEC, words, result);
                }
            }
        })
    }
}
