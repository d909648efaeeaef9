//! Launching a graph: its nodes become work, and its edges the order of that work.

use std::sync::Arc;

use super::action::{Action, Branching, Conditional};
use super::executable::Executable;
use super::plan::{Plan, Turn};
use crate::command::{Command, Integer};
use crate::driver::Driver;
use crate::error::{Error, Fault, Result};
use crate::ids::ExecutableId;
use crate::streams::Queue;
use crate::task::Task;
use crate::work::{Point, WorkId};

/// The state of one submission of a plan.
struct Submission {
    queue: Queue,
    frees_first: bool,
    /// The first node that could not be submitted. The nodes after it are left out, but what came before still runs.
    error: Option<Error>,
}

impl Driver {
    pub fn launch_graph(&mut self, queue: Queue, id: ExecutableId) -> Result {
        self.check_uncaptured(queue)?;
        let mut after = self.streams.predecessors(queue);
        let executable = self.executables.get(id)?;
        after.extend(executable.last_launch.clone());
        let plan = Arc::clone(&executable.plan);
        let frees_first = executable.flags & Executable::FREES_ON_LAUNCH != 0;
        let mut submission = Submission { queue, frees_first, error: None };

        let mut start = self.enqueue(queue, Task::Mark(None), after);
        for condition in &plan.conditions {
            if let Some(value) = condition.default {
                let reset = Command::WriteValue { address: condition.word.address, value: Integer::U32(value) };
                start = self.submit_after(queue, reset, vec![start])?;
            }
        }
        let last = self.submit_plan(&mut submission, &plan, vec![start]);
        let end = self.enqueue(queue, Task::Graph(Turn::End(plan)), last);
        self.executables.get(id)?.last_launch = Some(end.clone());
        self.streams.set_tail(queue, end);
        submission.error.map_or(Ok(()), Err)
    }

    /// Gives the points with which it ends.
    fn submit_plan(&mut self, submission: &mut Submission, plan: &Plan, start: Vec<Point>) -> Vec<Point> {
        let mut points: Vec<Point> = Vec::with_capacity(plan.steps.len());
        for step in &plan.steps {
            let after = match step.after.is_empty() {
                true => start.clone(),
                false => step.after.iter().map(|place| points[*place].clone()).collect(),
            };
            let runs = step.is_enabled && submission.error.is_none();
            let point = match runs.then(|| self.submit_action(submission, &step.action, after.clone())) {
                Some(Ok(point)) => point,
                left_out => {
                    submission.error = submission.error.or(left_out.and_then(Result::err));
                    self.enqueue(submission.queue, Task::Mark(None), after)
                }
            };
            points.push(point);
        }
        let last = points.into_iter().zip(&plan.steps).filter(|(_, step)| step.is_last).map(|(point, _)| point);
        last.chain(start).collect()
    }

    fn submit_action(
        &mut self,
        submission: &mut Submission,
        action: &Action<Arc<Plan>>,
        mut after: Vec<Point>,
    ) -> Result<Point> {
        let queue = submission.queue;
        let task = match action {
            Action::Command(command) => return self.submit_after(queue, command.clone(), after),
            Action::Values(commands) => {
                for command in commands {
                    after = vec![self.submit_after(queue, command.clone(), after)?];
                }
                Task::Mark(None)
            }
            Action::Allocate(reservation) => {
                self.note_allocated(reservation, submission.frees_first)?;
                Task::Allocate(reservation.address..reservation.address + reservation.size)
            }
            Action::Child(child) => {
                after = self.submit_plan(submission, child, after);
                Task::Mark(None)
            }
            Action::Conditional(conditional) => {
                // The join must not end before it has been given the decision to wait for.
                return Ok(self.all_at_once(|driver| {
                    let join = driver.enqueue(queue, Task::Mark(None), after.clone());
                    driver.submit_decision(conditional.clone(), queue, join.id, after);
                    join
                }));
            }
        };
        Ok(self.enqueue(queue, task, after))
    }

    fn submit_decision(&mut self, conditional: Conditional<Arc<Plan>>, queue: Queue, join: WorkId, after: Vec<Point>) {
        let decision = self.enqueue(queue, Task::Graph(Turn::Decide { conditional, queue, join }), after);
        self.postpone(join, decision);
    }

    fn postpone(&mut self, join: WorkId, until: Point) {
        if let Some(ticket) = self.work.postpone(join, until.id).and_then(|job| job.ticket.as_mut()) {
            ticket.postpone(&until);
        }
    }

    /// `point` is the turn's own, which has not ended yet.
    pub(crate) fn take_turn(&mut self, turn: Turn, point: Point) {
        match turn {
            Turn::Decide { conditional, queue, join } => self.decide(conditional, queue, join, point),
            Turn::End(plan) => {
                drop(plan);
                self.free_unused_reservations();
            }
        }
    }

    fn decide(&mut self, conditional: Conditional<Arc<Plan>>, queue: Queue, join: WorkId, point: Point) {
        let word =
            self.memory.bytes(conditional.condition, size_of::<u32>()).ok().and_then(|bytes| bytes.first_chunk());
        let value =
            word.map(|word| u32::from_le_bytes(*word)).filter(|_| self.contexts.fault_of(queue.context).is_none());
        let Some(body) = value.and_then(|value| conditional.body_for(value)) else { return };

        let mut submission = Submission { queue, frees_first: false, error: None };
        let last = self.submit_plan(&mut submission, body, vec![point]);
        if let Some(error) = submission.error {
            self.reporter.report(&format!("error: a node in the body of a conditional node cannot run: {error:?}"));
            self.reporter.note_fault(false);
            self.contexts.record_fault(queue.context, Fault::Other);
        }
        if conditional.branching == Branching::While {
            self.submit_decision(conditional, queue, join, last);
        } else {
            let end = self.enqueue(queue, Task::Mark(None), last);
            self.postpone(join, end);
        }
    }
}
