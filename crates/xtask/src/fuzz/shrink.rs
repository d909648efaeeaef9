//! Makes a failing kernel small: tries edit after edit, and keeps those after which it fails at the same stage.
//!
//! An edit may well make a kernel that is faulty itself. The interpreter refuses that, which is another stage.

use std::ops::Range;
use std::panic::catch_unwind;

use warpsmith_compiler::{AMDGPU, Emit, NVPTX, Options, pass_names};
use warpsmith_fuzz::with_source;
use warpsmith_ir::{Block, Cfg, Effects, Exit, ExitKind, Function, Module, Op, SymbolId, Type, Unroll, Value};

use super::trial::{Run, Stage, Trial, as_text};

enum Edit {
    /// Keeps one edge of a block's exit.
    Decide(Block, usize),
    /// Takes in the block that it jumps to.
    Join(Block),
    /// Of a block's instructions, drops the writes in this range.
    DropWrites(Block, Range<usize>),
    /// By a constant.
    Fix(Value, u64),
    /// By one of its operands.
    Bypass(Value, usize),
}

/// The number of instructions.
pub fn size(text: &str) -> usize {
    let is_outside = |line: &&str| line.ends_with([':', '{', '}']) || line.starts_with(['@', '!', ';']);
    let words = ["declare", "target", "attributes"];
    text.lines()
        .filter(|line| !line.is_empty() && !is_outside(line) && !words.iter().any(|word| line.starts_with(word)))
        .count()
}

pub fn shrink(trial: Trial, stage: Stage, run: Run) -> Trial {
    let mut shrinker = Shrinker { trial: Trial { is_hasty: true, ..trial }, stage, run };
    loop {
        let before = size(&shrinker.trial.text);
        shrinker.attempt(Trial { threads: 1, ..shrinker.trial.clone() });
        for writes in [16, 4, 1] {
            shrinker.sweep(|function, block| branch_edits(function, block, writes));
        }
        ["sroa", "inline", "simplify"].into_iter().for_each(|pass| shrinker.apply_pass(pass));
        shrinker.sweep(value_edits);
        if size(&shrinker.trial.text) >= before {
            return shrinker.trial;
        }
    }
}

struct Shrinker<'a> {
    trial: Trial,
    stage: Stage,
    run: Run<'a>,
}

impl Shrinker<'_> {
    fn attempt(&mut self, candidate: Trial) -> bool {
        let still_fails = (self.run)(&candidate).is_err_and(|failure| failure.stage == self.stage);
        if still_fails {
            self.trial = candidate;
        }
        still_fails
    }

    fn attempt_text(&mut self, text: String) -> bool {
        text != self.trial.text && self.attempt(Trial { text, ..self.trial.clone() })
    }

    /// Unless the fault is in that pass, it does what no small edit can.
    fn apply_pass(&mut self, pass: &str) {
        let disabled_passes = pass_names().filter(|other| *other != pass).map(str::to_owned).collect();
        let amd = self.trial.own_options().0.amd;
        let options = Options { level: 1, emit: Emit::Llvm, disabled_passes, amd, ..Options::default() };
        if let Ok(Ok(text)) = catch_unwind(|| as_text(&self.trial.text, &options)) {
            self.attempt_text(text);
        }
    }

    /// From the end backwards, since dropping a use frees all that it was made of.
    fn sweep(&mut self, edits: impl Fn(&Function, Block) -> Vec<Edit>) {
        let target = if self.trial.amd.is_some() { &AMDGPU } else { &NVPTX };
        let read =
            with_source(self.trial.text.as_bytes(), |sources, id| warpsmith_llvm::read_text(sources.get(id), target));
        let Ok(mut module) = read else { return };
        let functions: Vec<SymbolId> = module.definitions().map(|(symbol, ..)| symbol).collect();
        for symbol in functions.into_iter().rev() {
            let blocks = module.bodies[symbol].iter().flat_map(|body| Cfg::new(body).order).collect::<Vec<_>>();
            for block in blocks.into_iter().rev() {
                for edit in module.bodies[symbol].iter().flat_map(|body| edits(body, block)).collect::<Vec<_>>() {
                    let mut edited = module.clone();
                    let has_threads = self.trial.threads > 1;
                    let applies = edited.bodies[symbol].as_mut().and_then(|body| apply(body, &edit, has_threads));
                    if applies.is_some() && self.attempt_text(printed(edited.clone())) {
                        module = edited;
                    }
                }
            }
        }
    }
}

fn printed(mut module: Module) -> String {
    warpsmith_opt::remove_dead_symbols(&mut module);
    warpsmith_llvm::print(&module)
}

fn branch_edits(function: &Function, block: Block, writes: usize) -> Vec<Edit> {
    let data = &function[block];
    let positions: Vec<usize> = (0..data.insts.len()).filter(|&at| is_write(function, data.insts[at])).collect();
    let drops = positions.rchunks(writes).map(|chunk| Edit::DropWrites(block, chunk[0]..chunk[chunk.len() - 1] + 1));
    let decisions = (0..data.exit.edges.len()).rev().map(|edge| Edit::Decide(block, edge));
    decisions.chain(drops).chain([Edit::Join(block)]).collect()
}

fn value_edits(function: &Function, block: Block) -> Vec<Edit> {
    let params = function[block].params.iter().filter(|_| block != Block::ENTRY);
    let edits = |&value: &Value| {
        let bypasses = (0..function.args(value).len()).map(move |operand| Edit::Bypass(value, operand));
        [Edit::Fix(value, 0), Edit::Fix(value, 1)].into_iter().chain(bypasses)
    };
    params.chain(&function[block].insts).rev().flat_map(edits).collect()
}

fn is_write(function: &Function, value: Value) -> bool {
    function[value].effects().intersects(Effects::WRITES | Effects::SIDE_EFFECT)
}

/// `None` if the edit has no meaning any more. While there are several threads, what keeps them apart must stay.
fn apply(function: &mut Function, edit: &Edit, has_threads: bool) -> Option<()> {
    let cfg = Cfg::new(function);
    let is_used = |function: &Function, value: Value| function.count_uses(&cfg.order)[value] > 0;
    let must_stay = |function: &Function, value: Value| has_threads && matches!(function.op(value), Op::Intrinsic(..));
    match *edit {
        Edit::Decide(block, edge) => {
            let exit = Some(&function[block].exit).filter(|exit| exit.edges.len() > 1)?;
            function[block].exit = Exit::jump(exit.edges.get(edge)?.clone(), exit.loc);
        }
        Edit::Join(block) => {
            let exit = Some(&function[block].exit).filter(|exit| exit.kind == ExitKind::Jump)?;
            let edge = Some(exit.edges[0].clone())
                .filter(|edge| cfg.is_reachable(block) && cfg.incoming(edge.to).len() == 1)?;
            let next = std::mem::take(&mut function[edge.to]);
            next.params.into_iter().zip(edge.args).for_each(|(param, arg)| function.replace(param, arg));
            function[block].insts.extend(next.insts);
            function[block].exit = next.exit;
        }
        Edit::DropWrites(block, ref range) => {
            for value in function[block].insts.get(range.clone())?.to_vec() {
                if is_write(function, value) && !must_stay(function, value) && !function.ty(value).is_pointer() {
                    let zero = function.constant(function.ty(value), 0);
                    function.replace(value, zero);
                }
            }
        }
        Edit::Fix(value, bits) => {
            let ty = function.ty(value);
            (is_used(function, value) && !must_stay(function, value) && (ty.is_int() || bits == 0 && !ty.is_pointer()))
                .then_some(())?;
            let constant = function.constant(ty, bits);
            replace(function, &cfg, value, constant);
        }
        Edit::Bypass(value, operand) => {
            let operand = *function.args(value).get(operand)?;
            let ty = function.ty(value);
            (is_used(function, value) && ty == function.ty(operand) && !(has_threads && ty == Type::PTR))
                .then_some(())?;
            replace(function, &cfg, value, operand);
        }
    }
    function.resolve_aliases();
    remove_unused(function);
    Some(())
}

fn replace(function: &mut Function, cfg: &Cfg, old: Value, new: Value) {
    for &block in &cfg.order {
        if let Some(position) = function[block].params.iter().position(|&param| param == old) {
            function[block].params.remove(position);
            cfg.incoming(block).iter().for_each(|edge| _ = edge.get_mut(function).args.remove(position));
        }
    }
    function.replace(old, new);
}

/// This is not left to the optimiser, which is what is under suspicion.
fn remove_unused(function: &mut Function) {
    let cfg = Cfg::new(function);
    function.clear_unreachable(&cfg);
    let mut uses = function.count_uses(&cfg.order);
    for &block in cfg.order.iter().rev() {
        for value in std::mem::take(&mut function[block].insts).into_iter().rev() {
            if uses[value] > 0 || is_write(function, value) {
                function[block].insts.push(value);
            } else {
                function.args(value).iter().for_each(|&arg| uses[arg] -= 1);
            }
        }
        function[block].insts.reverse();
        for param in
            function[block].params.clone().into_iter().filter(|&param| block != Block::ENTRY && uses[param] == 0)
        {
            let nothing = function.undef(function.ty(param));
            replace(function, &cfg, param, nothing);
        }
        if cfg.incoming(block).len() < 2 {
            function[block].unroll = Unroll::Unspecified;
        }
    }
}
