//! The work that has not ended yet, and what each piece of it has to follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use warpsmith_sanitizer::streams::Past;

use crate::ids::ContextId;

/// Later work has a greater one.
pub(crate) type WorkId = u64;

/// The end of one piece of work, which may have come or be still to come.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub id: WorkId,
    /// When sanitizing: all that is ordered before it, once it has come.
    pub past: Option<Arc<OnceLock<Past>>>,
}

/// What a call waits for before it returns. [`SharedDriver::wait`](crate::SharedDriver::wait) does that.
#[derive(Debug, Default)]
#[must_use]
pub struct Wait {
    pub(crate) points: Vec<Point>,
    /// Its fault, if it has one by then, is the call's error.
    pub(crate) context: Option<ContextId>,
}

struct Piece<T> {
    /// It is taken when the piece starts.
    job: Option<T>,
    is_instant: bool,
    /// What it follows, less some of those that have ended.
    after: Vec<WorkId>,
    unended: usize,
    followers: Vec<WorkId>,
    is_awaited: bool,
}

/// `T` says what a piece does.
pub(crate) struct Work<T> {
    pieces: BTreeMap<WorkId, Piece<T>>,
    /// What could start, and needs a thread.
    ready: BTreeSet<WorkId>,
    /// What could start, and takes no time.
    instant: Vec<WorkId>,
    last_id: WorkId,
}

impl Wait {
    pub fn is_nothing(&self) -> bool {
        self.points.is_empty() && self.context.is_none()
    }
}

impl Point {
    pub fn past(&self) -> Option<&Past> {
        self.past.as_ref()?.get()
    }
}

impl<T> Work<T> {
    pub fn new() -> Self {
        Work { pieces: BTreeMap::new(), ready: BTreeSet::new(), instant: Vec::new(), last_id: 0 }
    }

    pub fn add(&mut self, job: T, is_instant: bool, after: impl IntoIterator<Item = WorkId>) -> WorkId {
        self.last_id += 1;
        let id = self.last_id;
        let follow = |earlier: &WorkId| self.pieces.get_mut(earlier).map(|piece| piece.followers.push(id)).is_some();
        let after: Vec<WorkId> = after.into_iter().filter(follow).collect();
        let unended = after.len();
        let piece = Piece { job: Some(job), is_instant, after, unended, followers: Vec::new(), is_awaited: false };
        self.pieces.insert(id, piece);
        if unended == 0 {
            self.make_ready(id);
        }
        id
    }

    /// Has an instant piece that has not started also follow a later one, and gives its job.
    pub fn postpone(&mut self, id: WorkId, until: WorkId) -> Option<&mut T> {
        let is_unended = self.pieces.get_mut(&until).map(|piece| piece.followers.push(id)).is_some();
        let mut after = std::mem::take(&mut self.pieces.get_mut(&id)?.after);
        after.retain(|earlier| !self.has_ended(*earlier));
        let piece = self.pieces.get_mut(&id)?;
        if is_unended {
            self.instant.retain(|ready| *ready != id);
            after.push(until);
            piece.unended += 1;
        }
        piece.after = after;
        piece.job.as_mut()
    }

    fn make_ready(&mut self, id: WorkId) {
        if self.pieces[&id].is_instant {
            self.instant.push(id);
        } else {
            self.ready.insert(id);
        }
    }

    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn last_id(&self) -> WorkId {
        self.last_id
    }

    pub fn has_ended(&self, id: WorkId) -> bool {
        !self.pieces.contains_key(&id)
    }

    /// From the oldest.
    pub fn ready(&self) -> impl ExactSizeIterator<Item = WorkId> {
        self.ready.iter().copied()
    }

    /// Of a piece that could start.
    pub fn ready_job(&self, id: WorkId) -> Option<&T> {
        self.pieces.get(&id).filter(|piece| piece.unended == 0)?.job.as_ref()
    }

    /// Something unended that a piece has to follow.
    pub fn obstacle(&mut self, id: WorkId) -> Option<WorkId> {
        loop {
            let last = *self.pieces.get(&id)?.after.last()?;
            if !self.has_ended(last) {
                return Some(last);
            }
            self.pieces.get_mut(&id)?.after.pop();
        }
    }

    pub fn start(&mut self, id: WorkId) -> T {
        self.ready.remove(&id);
        self.pieces.get_mut(&id).and_then(|piece| piece.job.take()).expect("only a ready piece is started")
    }

    pub fn next_instant(&mut self) -> Option<WorkId> {
        self.instant.pop()
    }

    pub fn note_awaited(&mut self, id: WorkId) {
        self.pieces.entry(id).and_modify(|piece| piece.is_awaited = true);
    }

    /// Gives whether a thread waits for it.
    pub fn end(&mut self, id: WorkId) -> bool {
        let piece = self.pieces.remove(&id).expect("a piece ends once");
        for id in piece.followers {
            let follower = self.pieces.get_mut(&id).expect("a follower ends later");
            follower.unended -= 1;
            if follower.unended == 0 {
                self.make_ready(id);
            }
        }
        piece.is_awaited
    }
}
