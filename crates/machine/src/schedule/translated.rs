//! Moves one warp into translated code and out of it, and runs the executor for the steps that need it.

use warpsmith_device::{Pointer, Region, SHARED_START, SHARED_WINDOW, Window, in_block};

use super::group::Group;
use super::warp::{Effort, POLLS, SLICE, Stop, Translated, WarpState};
use crate::execute::{Context, run_instructions};
use crate::jit::{Halt, Ring, Translation, Workspace};
use crate::operand::Slot;
use crate::program::{BlockId, Exit};
use crate::row::{Mask, Row};

/// What going into the code and out again costs, and what calling for the executor does, in the executor's instructions.
const COST_OF_ENTERING: usize = 6;
const COST_OF_HELPING: usize = 3;
/// How many times dearer it is to enter with lanes that are apart.
const COST_OF_BEING_APART: usize = 6;

/// One stay of some warps in translated code.
pub struct Stay<'c> {
    pub code: &'c Translation,
    /// What it has cost besides the translated instructions, in the executor's.
    cost: usize,
}

/// The rows of lanes that the code knows nothing of, and so may overwrite.
struct Bystanders {
    mask: Mask,
    rows: Vec<(Slot, Row)>,
}

pub fn new_workspace(code: &Translation, context: &Context<'_>) -> Workspace {
    let launch = context.launch;
    let shared = [in_block(SHARED_START, context.rank), launch.dispatch.shared_bytes];
    Workspace::new(code, launch.program, |preset| launch.block_preset(preset, [0; 3]), shared)
}

/// For a site. The blocks that share a workspace each have their own shared memory, so that gets a null host.
fn region_of(context: &mut Context<'_>, window: Window, address: u64) -> Option<Region> {
    let pointer = Pointer::new(window, address, 0);
    match pointer.window {
        Window::Shared => Some(Region {
            host: std::ptr::null_mut(),
            base: SHARED_WINDOW + in_block(SHARED_START, context.rank),
            size: context.launch.dispatch.shared_bytes,
            writable: true,
        }),
        Window::Global => context.region(pointer),
        Window::Generic | Window::Local => None,
    }
}

impl<'c> Stay<'c> {
    pub fn new(code: &'c Translation) -> Stay<'c> {
        Stay { code, cost: 0 }
    }

    /// A translated instruction takes about a quarter of the time of the executor's.
    pub fn end(self, instructions: i64) {
        self.code.credit(instructions * 3 / 4 - self.cost as i64);
    }
}

impl WarpState {
    /// Runs a group, which has been taken from those that are ready, and the others at its depth, for as long as the code
    /// can. False if they have not run, and are the executor's.
    #[allow(unsafe_code)]
    #[inline(never)]
    pub fn run_translated(
        &mut self,
        context: &mut Context<'_>,
        workspace: &mut Option<Workspace>,
        group: Group,
        effort: &mut Effort,
    ) -> Result<bool, Stop> {
        let Some(code) = context.launch.jit.usable() else {
            if let Some(code) =
                context.launch.jit.chosen().filter(|_| std::mem::take(&mut self.translated.is_suspended))
            {
                self.take_registers(code, Halt::Paused(group.block));
            }
            return Ok(false);
        };
        let mut stay = Stay::new(code);
        let bystanders = self.save_bystanders(context, group);
        stay.cost += bystanders.rows.len();
        if !self.enter(&mut stay, context, group, 0) {
            stay.end(0);
            return Ok(false);
        }
        let workspace = workspace.get_or_insert_with(|| new_workspace(code, context));
        workspace.grant(if self.warp.polls >= POLLS { 0 } else { SLICE as i64 - effort.instructions as i64 }, false);
        let mut ring = Ring::default();
        let mut outcome = Ok(());
        // SAFETY: the warp has just entered, and it and its block outlive the ring. The workspace is this launch's.
        unsafe {
            ring.push(&mut self.translated.frame);
            ring.run(code, workspace, |_, workspace| {
                outcome = self.help(&mut stay, workspace, context);
                &raw mut self.translated.frame
            });
        }
        outcome?;
        context.had_effect |= workspace.take_effect();
        effort.instructions += workspace.spent() as usize;
        let halt = self.withdraw(&mut stay);
        bystanders.rows.iter().for_each(|(slot, row)| self.warp.row_mut(*slot).blend(row, bystanders.mask));
        stay.end(workspace.spent());
        self.go_on(halt, context, effort).map(|()| true)
    }

    /// The lanes that would enter with a group.
    pub fn lanes_beside(&self, group: Group) -> Mask {
        self.ready.iter().filter(|other| other.depth == group.depth).fold(group.mask, |mask, other| mask | other.mask)
    }

    fn save_bystanders(&self, context: &Context<'_>, group: Group) -> Bystanders {
        let mask = self.warp.live & !self.lanes_beside(group);
        if mask == 0 {
            return Bystanders { mask, rows: Vec::new() };
        }
        let functions = &context.launch.program.functions;
        let function = &functions[functions.partition_point(|function| function.entry <= group.block) - 1];
        Bystanders {
            mask,
            rows: function.rows.iter().map(|row| (Slot::at(*row), *self.warp.row(Slot::at(*row)))).collect(),
        }
    }

    /// Prepares the frame for a group that is no longer among those that are ready, and takes the others at its depth from
    /// those. False if the code does not provide for their state, which is then unchanged.
    #[inline(always)]
    pub fn enter(&mut self, stay: &mut Stay<'_>, context: &mut Context<'_>, group: Group, index: u32) -> bool {
        let Translated { frame, is_suspended, depth, .. } = &mut self.translated;
        stay.cost += COST_OF_ENTERING;
        if !std::mem::take(is_suspended) {
            let shallower = self.ready.iter().take_while(|other| other.depth < group.depth).count();
            let others = self.ready[shallower..].iter().map(|other| (other.block, other.mask));
            let cells = stay.code.cells_at(group.block);
            stay.cost += if others.len() == 0 { cells } else { COST_OF_BEING_APART * (COST_OF_ENTERING + cells) };
            if !self.meeting.is_empty() || !frame.enter(stay.code, &self.warp, (group.block, group.mask), others) {
                return false;
            }
            self.ready.truncate(shallower);
        }
        assert!(self.warp.holds(context.launch.program.registers));
        *depth = group.depth;
        frame.start_at(stay.code, group.block, group.mask);
        Ring::connect(frame, &mut self.warp, &mut context.shared, index);
        true
    }

    fn group_at(&self, block: BlockId) -> Group {
        Group { block, depth: self.translated.depth, mask: self.translated.frame.mask() }
    }

    /// For a warp whose code has called for the executor. After a fault, it drops out of its ring.
    #[inline(never)]
    pub fn help(
        &mut self,
        stay: &mut Stay<'_>,
        workspace: &mut Workspace,
        context: &mut Context<'_>,
    ) -> Result<(), Stop> {
        let code = stay.code;
        let frame = &mut self.translated.frame;
        let Halt::InStep(index) = frame.halt() else { unreachable!("only a step needs the executor") };
        stay.cost += COST_OF_HELPING;
        if workspace.refill(code, |window, address| region_of(context, window, address)) {
            frame.retry(code, index);
            return Ok(());
        }
        let step = code.step(index);
        let instructions = step.instructions(context.launch.program);
        let outcome = context.vectors.run(
            #[inline(always)]
            |_| {
                stay.cost += instructions.len() + frame.lend(code, index, &mut self.warp);
                run_instructions(instructions, &mut self.warp, context, frame.mask())?;
                Ok(frame.take_back(code, index, &self.warp))
            },
        );
        if self.warp.polls >= POLLS {
            workspace.end_budget();
        }
        if !matches!(outcome, Ok(true)) {
            frame.drop_out(code);
        }
        outcome.map(drop).map_err(|(fault, origin)| Stop { fault, group: self.group_at(step.block), origin })
    }

    /// For a warp whose code has halted. The lanes that were waiting elsewhere are ready again.
    #[inline(always)]
    pub fn withdraw<'c>(&mut self, stay: &mut Stay<'c>) -> Halted<'c> {
        let halt = self.translated.frame.halt();
        self.warp.live = self.translated.frame.live();
        match halt {
            Halt::Ended if self.warp.live == 0 => {}
            Halt::AtBarrier(_) => self.translated.is_suspended = true,
            _ => stay.cost += self.take_registers(stay.code, halt),
        }
        Halted { code: stay.code, halt }
    }

    /// Says how many registers have moved.
    #[inline(never)]
    fn take_registers(&mut self, code: &Translation, halt: Halt) -> usize {
        let mut waiting = Vec::new();
        self.warp.forget_shapes();
        let moved = self.translated.frame.leave(code, halt, &mut self.warp, |block, mask| waiting.push((block, mask)));
        let depth = self.translated.depth;
        waiting.into_iter().for_each(|(block, mask)| self.make_ready(Group { block, depth, mask }));
        moved
    }

    /// Takes the lanes that were running to where the scheduler has them.
    #[inline(always)]
    pub fn go_on(
        &mut self,
        Halted { code, halt }: Halted<'_>,
        context: &mut Context<'_>,
        effort: &mut Effort,
    ) -> Result<(), Stop> {
        match halt {
            Halt::Ended => Ok(()),
            Halt::Paused(block) => {
                self.queue(self.group_at(block), true, effort);
                Ok(())
            }
            Halt::AtBarrier(block) | Halt::AtExit(block) => self.finish_block(block, usize::MAX, context, effort),
            Halt::InStep(step) => {
                self.finish_block(code.step(step).block, code.step(step).positions.end, context, effort)
            }
        }
    }

    /// Runs the instructions from `position` on, if there are any, and takes the exit.
    #[inline(never)]
    fn finish_block(
        &mut self,
        id: BlockId,
        position: usize,
        context: &mut Context<'_>,
        effort: &mut Effort,
    ) -> Result<(), Stop> {
        let block = &context.launch.program.blocks[id as usize];
        let group = self.group_at(id);
        if let Some(rest) = block.instructions.get(position..) {
            run_instructions(rest, &mut self.warp, context, group.mask).map_err(|(fault, origin)| Stop {
                fault,
                group,
                origin,
            })?;
        }
        match block.exit {
            Exit::Jump(next) => self.go(group, next, effort),
            Exit::Branch { condition, taken, otherwise } => {
                let holds = self.warp.test(condition);
                for (mask, next) in [(group.mask & holds, taken), (group.mask & !holds, otherwise)] {
                    if mask != 0 {
                        self.go(group.only(mask), next, effort);
                    }
                }
            }
            ref exit => {
                if let Exit::Meet { members, .. } = *exit {
                    self.meets_at_once(members, group.mask);
                }
                return self.leave(context, exit, group, effort).map_err(|fault| Stop {
                    fault,
                    group,
                    origin: block.exit_origin,
                });
            }
        }
        Ok(())
    }
}

/// Where the lanes that were running are.
pub struct Halted<'c> {
    code: &'c Translation,
    halt: Halt,
}
