//! The analyses of a function's control flow, which passes share until one of them changes an edge.

use std::cell::RefCell;
use std::rc::Rc;

use warpsmith_ir::{Cfg, Dominators, Function, Loops};

/// Whoever changes an edge must call [`Flow::forget`]. `--verify-each` checks that.
#[derive(Default)]
pub struct Flow {
    cfg: Kept<Cfg>,
    dominators: Kept<Dominators>,
    loops: Kept<Loops>,
}

type Kept<T> = RefCell<Option<Rc<T>>>;

fn kept<T>(place: &Kept<T>, make: impl FnOnce() -> T) -> Rc<T> {
    place.borrow_mut().get_or_insert_with(|| Rc::new(make())).clone()
}

impl Flow {
    pub fn cfg(&self, function: &Function) -> Rc<Cfg> {
        kept(&self.cfg, || Cfg::new(function))
    }

    pub fn dominators(&self, function: &Function) -> Rc<Dominators> {
        kept(&self.dominators, || Dominators::new(&self.cfg(function)))
    }

    pub fn loops(&self, function: &Function) -> Rc<Loops> {
        kept(&self.loops, || Loops::new(&self.cfg(function), &self.dominators(function)))
    }

    pub fn forget(&self) {
        self.cfg.take();
        self.dominators.take();
        self.loops.take();
    }

    pub fn is_true_of(&self, function: &Function) -> bool {
        self.cfg.borrow().as_ref().is_none_or(|cfg| cfg.has_same_edges(&Cfg::new(function)))
    }
}
