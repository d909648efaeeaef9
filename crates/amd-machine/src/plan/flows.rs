//! How undefined values pass through the registers of each operation.
//!
//! A scalar register is undefined in all lanes if it holds a number, and in some if it holds a mask.

use smallvec::{SmallVec, smallvec};
use warpsmith_sanitizer::{Data, Flow, RegisterId, Rule, SiteId};

use crate::program::matrix::Packed;
use crate::program::memory::{Access, Action, Addressing, Offsets, ScalarAccess, ScalarAction};
use crate::program::scalar::{ExecEffect, ScalarAlu};
use crate::program::vector::{Alu, Destination, LaneMove, Place, Rest};
use crate::program::{Condition, Op, Program, StepId};
use crate::row::{Mask, RESULTS, RowId};
use crate::scalars::{EXEC, NOWHERE, SCC, ScalarId, ScalarSource};
use crate::wave::Wave;

const FIRST_ROW: RegisterId = 512;
const ADDRESS: &str = "uses as an address";
const BRANCH: &str = "branches on";

pub struct Watched {
    pub site: SiteId,
    /// Of a store, for when it is still in flight at a barrier.
    pub late: Option<SiteId>,
    pub movements: Vec<Movement>,
    /// The register that takes what another lane has offered.
    pub shuffled: Option<RegisterId>,
    /// For each action.
    pub data: SmallVec<[Data; 1]>,
}

pub struct Movement {
    pub flow: Flow,
    lanes: Lanes,
    conditions: Conditions,
}

#[derive(Clone, Copy)]
enum Lanes {
    Active,
    Inactive,
    All,
    One(ScalarSource),
}

#[derive(Clone, Copy)]
enum Conditions {
    None,
    /// Each mask, or with `true` its opposite.
    Masks([(ScalarSource, bool); 2]),
    Scc,
    AreZero([Place; 2]),
}

impl Movement {
    pub fn lanes(&self, wave: &Wave) -> Mask {
        match self.lanes {
            Lanes::Active => wave.exec(),
            Lanes::Inactive => wave.all & !wave.exec(),
            Lanes::All => wave.all,
            Lanes::One(lane) => 1 << (wave.scalars.read(lane) % wave.lanes() as u64),
        }
    }

    pub fn conditions(&self, wave: &Wave) -> [Mask; 2] {
        match self.conditions {
            Conditions::None => [0; 2],
            Conditions::Masks(masks) => {
                masks.map(
                    |(mask, is_opposite)| if is_opposite { !wave.scalars.read(mask) } else { wave.scalars.read(mask) },
                )
            }
            Conditions::Scc => [if wave.scc() { Mask::MAX } else { 0 }; 2],
            Conditions::AreZero(places) => {
                places.map(|place| (0..wave.lanes()).map(|lane| Mask::from(wave.word(place, lane) == 0) << lane).sum())
            }
        }
    }
}

pub fn is_scalar(register: RegisterId) -> bool {
    register < FIRST_ROW
}

fn scalars(first: ScalarId, count: usize) -> Vec<RegisterId> {
    (0..if first == NOWHERE { 0 } else { count as RegisterId })
        .map(|index| 1 + RegisterId::from(first) + index)
        .collect()
}

fn rows(first: RowId, count: usize) -> Vec<RegisterId> {
    (first..first + count).map(|row| FIRST_ROW + row as RegisterId).collect()
}

/// One word of an operand, or its last if it has fewer.
fn word(place: Place, words: u8, index: usize) -> Option<RegisterId> {
    let all = match place {
        Place::Row(row) => rows(row, words.into()),
        Place::Scalar(source) if source.mask == 0 => return None,
        Place::Scalar(source) => scalars(source.register, 1 + (source.mask >> 63) as usize),
    };
    all.get(index).or(all.last()).copied()
}

fn scalar(source: ScalarSource) -> Option<RegisterId> {
    word(Place::Scalar(source), 1, 0)
}

struct Builder {
    watched: Watched,
    /// How many registers a mask has.
    mask_words: usize,
}

pub fn of(program: &Program, step: StepId, site: SiteId) -> Watched {
    let watched = Watched { site, late: None, movements: Vec::new(), shuffled: None, data: SmallVec::new() };
    let mut builder = Builder { watched, mask_words: if program.isa.wave64 { 2 } else { 1 } };
    let name = |part: usize| {
        program.notes[step].names.get(part).or(program.notes[step].names.first()).map_or("", |name| name.stem())
    };
    match program.steps[step].op {
        Op::Vector(ref alu) => builder.vector(&[(alu, name(0))]),
        Op::Pair(ref pair) => builder.vector(&[(&pair[0], name(0)), (&pair[1], name(1))]),
        Op::Scalar(ref alu) => builder.scalar(alu, name(0)),
        Op::Lanes(ref lane_move) => builder.lane_move(lane_move),
        Op::Memory(ref access) => builder.access(access),
        Op::ScalarMemory(ref access) => builder.scalar_access(access),
        Op::Product(ref product) => {
            let items = product.items(32 * builder.mask_words);
            let [a, b] = product.factors.map(|factor| packed(factor.packed, factor.items));
            let operands = [a, b, packed(product.addend, items)];
            let rule = Rule::Matrix(operands.iter().map(Vec::len).filter(|length| *length > 0).collect());
            builder.add(
                rule,
                Lanes::All,
                operands.concat().into_iter().map(Some).collect(),
                packed(product.result, items),
            );
        }
        Op::Repack(ref repack) => builder.clean(Lanes::Active, packed(repack.result, repack.count)),
        Op::Branch { condition: Condition::Scc(_), .. } => builder.need(Lanes::All, scalars(SCC, 1), BRANCH),
        Op::Branch { condition: Condition::Any(mask, _), .. } => builder.need(Lanes::All, scalars(mask, 1), BRANCH),
        Op::Jump { target, link } => {
            builder.need(Lanes::All, Vec::from_iter(scalar(target)), BRANCH);
            link.into_iter().for_each(|(register, _)| builder.clean(Lanes::All, scalars(register, 2)));
        }
        Op::ReadState { to, words, .. } | Op::ScalarRelative { to, words, .. } => {
            builder.clean(Lanes::All, scalars(to, words.into()))
        }
        _ => {}
    }
    builder.watched
}

fn packed(packed: Packed, items: usize) -> Vec<RegisterId> {
    if let Place::Row(row) = packed.place { rows(row, (items * packed.stride).div_ceil(32)) } else { Vec::new() }
}

impl Builder {
    fn add(
        &mut self,
        rule: Rule,
        lanes: Lanes,
        sources: Vec<Option<RegisterId>>,
        results: Vec<RegisterId>,
    ) -> &mut Movement {
        let flow = Flow { site: self.watched.site, rule, sources, results, needs: Vec::new() };
        self.watched.movements.push_mut(Movement { flow, lanes, conditions: Conditions::None })
    }

    fn clean(&mut self, lanes: Lanes, results: Vec<RegisterId>) {
        self.add(Rule::Ignore, lanes, Vec::new(), results);
    }

    fn need(&mut self, lanes: Lanes, registers: Vec<RegisterId>, purpose: &'static str) {
        self.add(Rule::Ignore, lanes, Vec::new(), Vec::new()).flow.needs =
            registers.into_iter().map(|it| (it, purpose)).collect();
    }

    /// The results go by way of the machine's own rows, as their values do.
    fn vector(&mut self, alus: &[(&Alu, &str)]) {
        for (&(alu, name), row) in alus.iter().zip(RESULTS) {
            for index in 0..alu.words.into() {
                self.vector_word(alu, name, index, rows(row + index, 1));
            }
        }
        for (&(alu, _), row) in alus.iter().zip(RESULTS) {
            let result = |index: usize| vec![Some(rows(row, 2)[index])];
            for index in 0..alu.words.into() {
                match (alu.to, alu.part) {
                    (Destination::Row(to), Some((_, Rest::Kept))) => self.add(
                        Rule::Pack,
                        Lanes::Active,
                        [result(0), vec![word(Place::Row(to), 1, 0)]].concat(),
                        rows(to, 1),
                    ),
                    (Destination::Row(to), _) => {
                        self.add(Rule::Move, Lanes::Active, result(index), rows(to + index, 1))
                    }
                    (Destination::Scalar(to), _) => self.add(Rule::Move, Lanes::All, result(0), scalars(to, 1)),
                    (Destination::None, _) => continue,
                };
            }
            for mask in alu.flag_to.into_iter().chain(alu.sets_exec.then_some(EXEC)) {
                self.add(Rule::Compute, Lanes::Active, result(0), scalars(mask, self.mask_words));
                self.clean(Lanes::Inactive, scalars(mask, self.mask_words));
                if mask == EXEC {
                    self.need(Lanes::All, scalars(EXEC, 1), BRANCH);
                }
            }
        }
    }

    /// Each word of a wide result depends on the same word of the sources: compilers leave the other undefined.
    fn vector_word(&mut self, alu: &Alu, name: &str, index: usize, results: Vec<RegisterId>) {
        let sources: Vec<_> = alu.sources.iter().map(|source| word(source.place, source.words, index)).collect();
        let registers =
            |count: usize| sources.iter().take(count).filter(|it| it.is_some()).copied().collect::<Vec<_>>();
        let operation = name.trim_start_matches("v_").trim_start_matches("dual_").trim_start_matches("pk_");
        let is = |starts: &[&str]| starts.iter().any(|start| operation.starts_with(start));
        let lanes = if matches!(alu.to, Destination::Scalar(_)) { Lanes::All } else { Lanes::Active };
        let (rule, sources, conditions) = match alu.flag_from {
            _ if alu.dpp.is_some() || alu.relative.is_some() => (Rule::Ignore, Vec::new(), Conditions::None),
            Some(mask) if is(&["cndmask"]) => {
                (Rule::Select, vec![sources[1], sources[0], scalar(mask)], Conditions::Masks([(mask, false); 2]))
            }
            _ if is(&["and_b"]) && registers(2).len() == 2 => {
                (Rule::And, sources, Conditions::AreZero([0, 1].map(|at| alu.sources[at].place)))
            }
            _ if is(&["mov", "accvgpr", "swap"]) => (Rule::Move, vec![sources[0]], Conditions::None),
            _ if is(&["perm", "align", "pack", "cvt_pk"]) => (Rule::Pack, registers(2), Conditions::None),
            _ if is(&["or", "lshl_or", "and_or", "bfi", "bitop3"]) => (Rule::Pack, registers(3), Conditions::None),
            _ if is(&["lshrrev_b64", "ashrrev_i64"]) => {
                (Rule::Pack, Vec::from([0, 1].map(|at| word(alu.sources[1].place, 2, at))), Conditions::None)
            }
            _ if is(&["and", "lshlrev", "lshrrev", "ashrrev", "bfe"]) => (Rule::Rearrange, sources, Conditions::None),
            _ if is(&["sub_u", "sub_nc", "subrev_u", "subrev_nc"]) => (Rule::Subtract, sources, Conditions::None),
            _ => (Rule::Compute, sources, Conditions::None),
        };
        self.add(rule, lanes, sources, results).conditions = conditions;
    }

    fn scalar(&mut self, alu: &ScalarAlu, name: &str) {
        let [a, b] = alu.sources;
        let mut sources = vec![scalar(a), scalar(b)];
        let to = if alu.exec == ExecEffect::Save { EXEC } else { alu.to };
        let mut results = scalars(to, alu.words.into());
        results.extend(scalars(SCC, alu.sets_scc.into()));
        let negates = |words: [&str; 2]| words.iter().any(|word| name.contains(word));
        let negations = [negates(["n1_", "not0"]), negates(["n2_", "not1"])];
        // What decides an `and` is a clear bit.
        let deciding = |is_and: bool| Conditions::Masks([(a, is_and != negations[0]), (b, is_and != negations[1])]);
        let (rule, conditions) = match name.trim_start_matches("s_") {
            name if name.starts_with("and") || name.starts_with("nand") => (Rule::Logic, deciding(true)),
            name if name.starts_with("or") || name.starts_with("nor") => (Rule::Logic, deciding(false)),
            name if name.starts_with("cselect") => {
                sources.extend(scalars(SCC, 1).into_iter().map(Some));
                (Rule::Select, Conditions::Scc)
            }
            name if name.starts_with("mov") => (Rule::Move, Conditions::None),
            name if name.starts_with("pack") => (Rule::Pack, Conditions::None),
            name => {
                if name.starts_with("addk") || name.starts_with("mulk") || name.starts_with("bitset") {
                    sources.extend(scalars(alu.to, 1).into_iter().map(Some));
                }
                (Rule::Compute, Conditions::None)
            }
        };
        self.add(rule, Lanes::All, sources, results).conditions = conditions;
        if alu.exec == ExecEffect::Save {
            self.clean(Lanes::All, scalars(alu.to, alu.words.into()));
        }
        if to == EXEC || alu.exec == ExecEffect::Write {
            self.need(Lanes::All, scalars(to, 1), BRANCH);
        }
    }

    fn lane_move(&mut self, lane_move: &LaneMove) {
        let mut shuffle = |from: RowId, to: Vec<RegisterId>| {
            self.add(Rule::Move, Lanes::All, vec![word(Place::Row(from), 1, 0)], vec![Flow::OFFERED]);
            self.watched.shuffled = to.first().copied();
        };
        match *lane_move {
            LaneMove::Read { to, from, .. } => shuffle(from, scalars(to, 1)),
            LaneMove::Gather { to, from, .. } => shuffle(from, rows(to, 1)),
            // A mask that is spilled so is not undefined as a whole.
            LaneMove::Write { to, lane, .. } => self.clean(Lanes::One(lane), rows(to, 1)),
            LaneMove::Scatter { to, .. } => self.clean(Lanes::Active, rows(to, 1)),
            LaneMove::Swap { rows: [first, second], .. } => {
                self.clean(Lanes::Active, [rows(first, 1), rows(second, 1)].concat())
            }
        }
    }

    /// One movement says what the access needs and cleans its results. The taint of what it loads comes with its review.
    fn access(&mut self, access: &Access) {
        let with = |base: ScalarSource, offsets| match offsets {
            Offsets::Row(row) => [Vec::from_iter(scalar(base)), rows(row, 1)].concat(),
            Offsets::Zero | Offsets::ByLane => Vec::from_iter(scalar(base)),
        };
        let address = match access.addressing {
            Addressing::Flat(row) | Addressing::Global(row) => rows(row, 2),
            Addressing::Based(base, offsets) | Addressing::Scratch(base, offsets) | Addressing::Lds(base, offsets) => {
                with(base, offsets)
            }
            Addressing::Buffer { descriptor, index, offset, scalar_offset } => {
                let own = index.into_iter().chain(offset).flat_map(|row| rows(row, 1));
                own.chain(scalars(descriptor, 1)).chain(scalar(scalar_offset)).collect()
            }
        };
        let mut needs: Vec<_> = address.into_iter().map(|register| (register, ADDRESS)).collect();
        let mut results = Vec::new();
        for (_, action) in &access.actions {
            let words = action.bytes().div_ceil(4);
            let elements = match *action {
                Action::Load { to, part, .. } => {
                    results.extend(rows(to, words));
                    // Half a register is as good as the other half.
                    rows(to, words).into_iter().map(|register| part.is_none().then_some(register)).collect()
                }
                Action::Store { from, .. } => rows(from, words).into_iter().map(Some).collect(),
                Action::LoadTransposed { to, is_halved, .. } => {
                    results.extend(rows(to, words >> u8::from(is_halved)));
                    vec![None]
                }
                Action::Count { to, .. } => {
                    results.extend(rows(to, words));
                    Vec::new()
                }
                Action::Convert(formatted) => {
                    results.extend(rows(formatted.row, if formatted.is_store { 0 } else { words }));
                    vec![None]
                }
                Action::LoadToLds { .. } => vec![None],
                Action::Update { data, to, .. } => {
                    needs.extend(
                        data.into_iter().flat_map(|row| rows(row, words)).map(|register| (register, "gives an atomic")),
                    );
                    results.extend(to.into_iter().flat_map(|to| rows(to, words)));
                    Vec::new()
                }
            };
            self.watched.data.push(Data { is_elementwise: !elements.is_empty(), registers: elements, is_lone: false });
        }
        self.add(Rule::Ignore, Lanes::Active, Vec::new(), results).flow.needs = needs;
    }

    fn scalar_access(&mut self, access: &ScalarAccess) {
        let is_load = matches!(access.action, ScalarAction::Load { .. });
        let registers = scalars(access.data, access.bytes.div_ceil(4));
        let needs =
            scalars(access.base, 2).into_iter().chain(scalar(access.scalar_offset)).map(|register| (register, ADDRESS));
        let results = if matches!(access.action, ScalarAction::Store) { Vec::new() } else { registers.clone() };
        self.add(Rule::Ignore, Lanes::All, Vec::new(), results).flow.needs = needs.collect();
        let mut registers: Vec<_> = registers.into_iter().map(Some).collect();
        registers.resize(access.bytes.div_ceil(4), None);
        self.watched.data = smallvec![Data { registers, is_elementwise: is_load, is_lone: false }];
    }
}
