//! The line table: `.loc`, and the names of the functions that it says were inlined.

use smallvec::SmallVec;
use warpsmith_ir::{Context, DebugLine, Loc};

use crate::text::Text;

/// Of a longer chain of inlined calls, the outer ones are left out.
const MAX_DEPTH: usize = 32;
const NAME_LABEL: &str = "$L__info_string";

/// What has been said of the lines of one function.
#[derive(Default)]
pub struct Lines {
    /// The line that is in force, after those of the calls that lead to it.
    current: SmallVec<[DebugLine; 4]>,
    /// The numbers of the source's functions that have been named, some more than once.
    pub named: Vec<u32>,
}

impl Lines {
    pub fn locate(&mut self, context: &Context, loc: Loc, out: &mut String) {
        let line = context.lines[context.locations[loc].line as usize];
        let mut chain: SmallVec<[DebugLine; 4]> = match context.locations.describes_inlining {
            _ if line.line == 0 => return,
            true => context.inlined_lines(loc).take(MAX_DEPTH).filter(|it| it.line != 0).collect(),
            false => SmallVec::from_slice(&[line]),
        };
        chain.reverse();
        let shared = chain.iter().zip(&self.current).take_while(|(new, old)| place(new) == place(old)).count();
        if shared == chain.len() && shared == self.current.len() {
            return;
        }
        // ptxas wants the line of a call to have come before the lines that are inlined at it.
        for depth in shared.min(chain.len() - 1)..chain.len() {
            ("\t.loc ", place(&chain[depth])).put(out);
            if let Some(call) = chain[..depth].last() {
                (", function_name ", NAME_LABEL, chain[depth].function, ", inlined_at ", place(call)).put(out);
                self.named.push(chain[depth].function);
            }
            out.push('\n');
        }
        self.current = chain;
    }
}

fn place(line: &DebugLine) -> (u32, &'static str, u32, &'static str, u32) {
    (line.file + 1, " ", line.line, " ", line.column)
}

/// Writes the section with the names that [`Lines::named`] refers to.
pub fn function_names(context: &Context, mut named: Vec<u32>, out: &mut String) {
    if named.is_empty() {
        return;
    }
    named.sort_unstable();
    named.dedup();
    out.push_str("\n.section .debug_str\n{\n");
    for function in named {
        (NAME_LABEL, function, ":\n.b8 ").put(out);
        context.source_functions[function as usize].bytes().for_each(|byte| (u32::from(byte), ",").put(out));
        out.push_str("0\n");
    }
    out.push_str("}\n");
}
