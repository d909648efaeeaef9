//! What the functions of one program share: the register file, the presets and shared memory.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_base::Span;
use warpsmith_device::{SHARED_START, SharedVariable, Watch};
use warpsmith_ptx::syntax::{Operand, Variable};
use warpsmith_sanitizer::{Flow, RegisterId};

use crate::image::{Image, Item};
use crate::operand::{Predicate, RegisterCounts, Slot};
use crate::program::{BasicBlock, Function, Preset, Program};

/// A multiple of nearly every alignment, so that gaps change nothing else about the layout.
const SHARED_GAP: u64 = 512;

pub struct Linker {
    pub program: Program,
    pub parameter_bytes: u64,
    pub watch: Watch,
    pub is_clustered: bool,
    registers: RegisterId,
    /// The module's functions that the kernel can reach, in the order of the program's.
    reached: Vec<usize>,
    places: FxHashMap<usize, usize>,
    /// The numbers of parameters for which calls through pointers have been seen.
    pointee_arities: FxHashSet<usize>,
    presets: FxHashMap<(Preset, Option<Preset>), u32>,
    /// The first row of each, and whether it has two.
    preset_rows: FxHashSet<(u32, bool)>,
    /// Counts the loads and stores.
    trail: u8,
    shared: FxHashMap<Span, u64>,
}

impl Linker {
    pub fn new(kernel: usize, parameter_bytes: u64, watch: Watch, is_clustered: bool) -> Linker {
        let program = Program {
            registers: RegisterCounts { rows: Slot::RESERVED, predicates: Predicate::RESERVED },
            shared_end: SHARED_START,
            dynamic_shared_align: 1,
            ..Program::default()
        };
        Linker {
            program,
            parameter_bytes,
            watch,
            is_clustered,
            registers: Flow::OFFERED + 1,
            reached: vec![kernel],
            places: FxHashMap::default(),
            pointee_arities: FxHashSet::default(),
            presets: FxHashMap::default(),
            preset_rows: FxHashSet::default(),
            trail: 0,
            shared: FxHashMap::default(),
        }
    }

    pub fn next_function(&self) -> Option<usize> {
        self.reached.get(self.program.functions.len()).copied()
    }

    pub fn add_function(&mut self, function: Function, mut blocks: Vec<BasicBlock>) {
        let entry = self.program.blocks.len() as u32;
        blocks.iter_mut().for_each(|block| block.exit.for_each_successor(|next| *next += entry));
        self.program.blocks.append(&mut blocks);
        self.program.functions.push(Function { entry, ..function });
    }

    pub fn finish(mut self) -> Program {
        self.program.presets.sort_by_key(|(_, preset)| !preset.differs_between_blocks());
        self.program
    }

    pub fn require(&mut self, function: usize) -> usize {
        *self.places.entry(function).or_insert_with(|| {
            self.reached.push(function);
            self.reached.len() - 1
        })
    }

    /// Any kernel may have left a pointer in memory, so every function whose address the module takes may be one.
    pub fn require_pointees(&mut self, module: &Image, parameters: usize) {
        if !self.pointee_arities.insert(parameters) {
            return;
        }
        let syntax = &module.syntax;
        let variables =
            syntax.variables.iter().chain(syntax.functions.iter().flat_map(|function| function.variables()));
        let in_data = variables.flat_map(|variable| &variable.relocations).map(|relocation| relocation.symbol);
        let instructions = syntax.functions.iter().flat_map(|function| function.instructions());
        let in_code = instructions.filter(|at| !syntax[at.opcode].starts_with("call")).flat_map(|at| &at.operands);
        let in_code = in_code.filter_map(|operand| if let Operand::Name(name) = operand { Some(*name) } else { None });
        for name in in_data.chain(in_code) {
            if let Some(&Item::Function(index)) = module.items.get(&name)
                && let function = &syntax.functions[index]
                && function.body.is_some()
                && !function.is_kernel
                && function.parameters.len() == parameters
            {
                let place = self.require(index);
                self.program.pointees.insert(Image::function_address(index), place);
            }
        }
    }

    pub fn new_register_ids(&mut self, count: usize) -> std::ops::Range<RegisterId> {
        let first = self.registers;
        self.registers += count as RegisterId;
        first..self.registers
    }

    pub fn new_predicate(&mut self) -> Predicate {
        self.program.registers.predicates += 1;
        Predicate::at(self.program.registers.predicates - 1)
    }

    pub fn new_trail(&mut self) -> u8 {
        self.trail = self.trail.wrapping_add(1);
        self.trail
    }

    /// A value of up to 64 bits. `high` is its upper word, if it has one.
    pub fn preset(&mut self, low: Preset, high: Preset, bits: u32) -> Slot {
        let key = (low, (bits > 32).then_some(high));
        if !self.presets.contains_key(&key) {
            let row = self.program.new_register(bits.min(64), false).row;
            self.program.presets.extend((row..).zip([low].into_iter().chain(key.1)));
            self.preset_rows.insert((row, bits > 32));
            self.presets.insert(key, row);
        }
        Slot { row: self.presets[&key], bits: bits.min(64) }
    }

    /// Whether a slot is the whole of a preset. Half of a 64-bit one does not count: a row remembers one shape, which
    /// would be wrong for a register of the other width.
    pub fn is_preset(&self, slot: Slot) -> bool {
        self.preset_rows.contains(&(slot.row, slot.bits > 32))
    }

    /// Only the shared variables that a kernel uses take room in its blocks.
    pub fn shared_address(&mut self, module: &Image, variable: &Variable) -> u64 {
        *self.shared.entry(variable.span).or_insert_with(|| {
            let address = (self.program.shared_end + self.program.shared_gap).next_multiple_of(variable.align.into());
            self.program.shared_gap = if self.watch == Watch::Sanitize { SHARED_GAP } else { 0 };
            self.program.shared_end = address + variable.size;
            self.program.shared.push(SharedVariable {
                name: module.syntax[variable.name].to_owned(),
                address,
                size: variable.size,
            });
            address
        })
    }
}
