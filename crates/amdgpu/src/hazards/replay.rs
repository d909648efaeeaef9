//! The rules of processors that replay instructions after a page fault (xnack).

use super::Remedy;
use super::rule::{Rule, any, rule, unbounded};
use super::terms::traits::{ANY, OVERWRITES_SOURCE, SMEM, STORE, Traits, VMEM};
use super::terms::uses::{ANY_READ, ANY_WRITE, VECTOR_KEEP};

pub(super) fn rules() -> impl Iterator<Item = Rule> {
    [SMEM, VMEM].into_iter().flat_map(runs_of)
}

/// After a page fault, a run of memory instructions of one `kind` starts again, so none may spoil another's address.
fn runs_of(kind: Traits) -> [Rule; 5] {
    let run = || unbounded().until(any(ANY).but(kind));
    let load = any(kind).with(ANY_WRITE);
    let text = "it joins a run of memory instructions that could not be replayed after a page fault";
    [
        rule(text, any(kind).with(ANY_READ | VECTOR_KEEP)).then(run(), load),
        rule(text, load).then(run(), any(kind).with(ANY_READ | VECTOR_KEEP)),
        rule(text, load).then(run(), any(kind).and(OVERWRITES_SOURCE)),
        rule(text, load.and(OVERWRITES_SOURCE)).then(run(), any(kind)),
        rule(text, load).then(run(), any(kind).and(STORE)),
    ]
    .map(|rule| rule.mended_by(Remedy::States(1)))
}
