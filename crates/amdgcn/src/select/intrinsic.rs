//! The intrinsics that the table leaves to code, but for those of buffers and inputs.

use smallvec::smallvec;
use warpsmith_amd_intrinsics::Row;
use warpsmith_amdgpu::isa::{Generation, Modifier, Special};
use warpsmith_ir::{IntCond, IntrinsicId, Op, Type, Value};

use super::Selector;
use super::words::{ONES, Source, Word, Words, ZERO, words_of};
use crate::code::Traffic;
use crate::mir::{Bank, Class, Opcode, Operand};
use crate::needs::input_of;
use crate::plan::Spread;

/// The message that asks for the time.
const GET_REAL_TIME: i64 = 131;

/// `operands` is the greatest of theirs.
pub fn spread(row: &Row, operands: Spread) -> Spread {
    match row.handler() {
        _ if row.has("scalar") => Spread::Scalar,
        _ if row.has("own") => Spread::Divergent,
        Some("descriptor" | "points_to") => operands,
        _ => operands.max(Spread::Uniform),
    }
}

impl Selector<'_> {
    pub fn intrinsic(&mut self, value: Value, id: IntrinsicId) -> Words {
        let name = &self.context.intrinsics[id].name;
        let Some(row) = self.program.rows[id] else {
            return self.refuse(value, format!("`{name}` cannot be compiled for AMD's GPUs"));
        };
        let args = self.function.args(value);
        let ty = self.function.ty(value);
        let float = args.iter().map(|arg| self.function.ty(*arg)).find(|ty| ty.is_float());
        let names = row
            .spellings(float.map_or("", |float| ["f16", "f32", "f64"][float.bits() as usize / 32]))
            .unwrap_or_default();
        if !row.allows(&self.processor.target) || !names.is_empty() && !self.processor.has(&names) {
            return self.refuse(value, format!("{} does not have `{name}`", self.processor.target.processor));
        }
        match row.handler().unwrap_or_default() {
            "" => self.follow(row, &names, value),
            "input" => input_of(name).map(|input| self.read_input(name, input)).unwrap_or_default(),
            "wave_size" => smallvec![Word::Const(self.processor.lanes())],
            "lds_size" => smallvec![Word::Const(self.program.lds.bytes(self.symbol))],
            "wave_id" => {
                let word = self.trap_register(8);
                smallvec![self.field(word, 25, 5, false)]
            }
            "points_to" => {
                let base = self.aperture_base(if row.name == "is.shared" {
                    Special::SharedBase
                } else {
                    Special::PrivateBase
                });
                let high = self.pair(args[0])[1];
                smallvec![self.compare(IntCond::Eq, &[high], &[base])]
            }
            "div_scale" | "div_fmas" if float == Some(Type::F16) => self.unsupported(value),
            "div_scale" => {
                let [numerator, denominator] = [args[0], args[1]].map(|arg| Source::from(&self.words(arg)[..]));
                let scaled = if self.constant(args[2]) == 0 { denominator } else { numerator };
                let results = [self.fresh_tuple(Bank::Vector, scaled.words().len() as u8), self.fresh_mask()];
                let name = if scaled.is_wide { "v_div_scale_f64" } else { "v_div_scale_f32" };
                self.valu_into(name, &results.map(Operand::Regs), &[scaled, denominator, numerator], None);
                words_of(results[0]).into_iter().chain([Word::Reg(results[1])]).collect()
            }
            "div_fmas" => {
                let sources = [0, 1, 2].map(|index| self.float_source(args[index]));
                let mask = self.word(args[3]);
                let mask = self.mask_regs(mask);
                self.scale_back(mask, sources).words().into()
            }
            "count_below" => smallvec![self.count_below(row.name == "mbcnt.hi", args)],
            "ballot" => self.ballot(value, args[0]),
            "inverse_ballot" if self.function.ty(args[0]).total_bits() != self.processor.lanes() => {
                self.refuse(value, "this mask does not have a bit for each lane")
            }
            "inverse_ballot" => {
                let words = self.words(args[0]);
                let mask = self.fresh_mask();
                self.copy_all(mask, &words);
                smallvec![Word::Reg(mask)]
            }
            "first_lane" => {
                let words = self.words(args[0]);
                let words = self.without_masks(words, ty).into_iter().map(|word| self.in_scalar(word)).collect();
                self.with_masks(words, ty)
            }
            "write_lane" => self.write_lane(args),
            "swap_lanes" => {
                let old = [args[0], args[1]].map(|arg| {
                    let word = self.word(arg);
                    self.consumable(&[word])
                });
                let new = [(); 2].map(|()| self.fresh(Bank::Vector, 1));
                let [fetches, is_bound] = [args[2], args[3]].map(|arg| self.constant(arg) as i32);
                self.emit(&names, Class::Valu, &new.map(Operand::Regs), &[]);
                self.tie(&old).with_any(Modifier::Fi, fetches).with_any(Modifier::BoundCtrl, is_bound);
                new.map(Word::Reg).into()
            }
            "reduce" => {
                let (op, start) = match row.name.rsplit('.').next().unwrap_or_default() {
                    "add" => (Op::Add, ZERO),
                    "and" => (Op::And, ONES),
                    "or" => (Op::Or, ZERO),
                    "xor" => (Op::Xor, ZERO),
                    "min" => (Op::Smin, Word::Const(i32::MAX as u32)),
                    "max" => (Op::Smax, Word::Const(i32::MIN as u32)),
                    "umin" => (Op::Umin, ONES),
                    _ => (Op::Umax, ZERO),
                };
                let word = self.word(args[0]);
                smallvec![self.fold_lanes(op, start, word)]
            }
            "scaled_matrix" => self.scaled_matrix(&names, args),
            "descriptor" => self.descriptor(value, args),
            "buffer" => self.buffer_access(row, value),
            "buffer_to_lds" => self.buffer_to_lds(row, value),
            "global_to_lds" => self.global_to_lds(value),
            "transposed" => self.transposed_load(&names, value),
            "global_sync" => {
                let [count, resource] = [args[0], args[1]].map(|arg| self.word(arg));
                // On CDNA its number has to be even.
                let count = self.tuple(Bank::Vector, &[count, Word::Undefined]).word(0);
                let resource = self.in_scalar(resource);
                let setting = self.binary_const(Op::Shl, resource, 16);
                self.set_m0(setting);
                self.emit(&names, Class::Ordered, &[], &[count.into()]).glued().with(Modifier::Gds, 1);
                self.push(Opcode::Settle(Traffic::all()), Class::Ordered, &[], &[]);
                Words::new()
            }
            "barrier" => {
                self.push(Opcode::Settle(Traffic::LDS), Class::Ordered, &[], &[]);
                if self.processor.generation() >= Generation::Gfx12 {
                    self.emit("s_barrier_signal", Class::Ordered, &[], &[Operand::Int(-1)]);
                    self.emit("s_barrier_wait", Class::Ordered, &[], &[Operand::Int(-1)]);
                } else {
                    self.emit("s_barrier", Class::Ordered, &[], &[]);
                }
                Words::new()
            }
            "nothing" => {
                self.push(Opcode::Settle(Traffic::empty()), Class::Ordered, &[], &[]);
                Words::new()
            }
            "end" => {
                self.emit("s_endpgm", Class::Boundary, &[], &[]);
                Words::new()
            }
            "message_with_answer" if !matches!(ty, Type::I32 | Type::I64) => self.unsupported(value),
            "message_with_answer" => self.scalar_effect(
                &format!("s_sendmsg_rtn_b{}", ty.bits()),
                ty.bits() as u8 / 32,
                &[self.constant(args[0])],
            ),
            "time" if self.processor.has("s_memrealtime") => self.scalar_effect("s_memrealtime", 2, &[]),
            "time" => self.scalar_effect("s_sendmsg_rtn_b64", 2, &[GET_REAL_TIME]),
            "cycles" => self.cycles(),
            _ => self.unsupported(value),
        }
    }

    /// An argument that the table marks as one.
    pub fn constant(&self, arg: Value) -> i64 {
        let bits = self.function.ty(arg).bits();
        self.function
            .bits(arg)
            .map_or(0, |value| if bits == 1 { value as i64 } else { warpsmith_ir::signed(value, bits) })
    }

    /// The next instruction has to be glued to this.
    pub fn set_m0(&mut self, word: Word) {
        let word = self.in_scalar(word);
        let sources = self.scalar_operands(&[word.into()]);
        self.emit("s_mov_b32", Class::Salu, &[Operand::Special(Special::M0)], &sources);
    }

    fn scalar_effect(&mut self, name: &str, words: u8, constants: &[i64]) -> Words {
        let to = self.fresh_tuple(Bank::Scalar, words);
        let sources: Vec<Operand> = constants.iter().map(|constant| Operand::Int(*constant)).collect();
        self.emit(name, Class::Ordered, &[to.into()], &sources);
        words_of(to)
    }

    fn cycles(&mut self) -> Words {
        const LOW: i64 = 29;
        const HIGH: i64 = 30;
        let read = |this: &mut Self, register: i64, bits: i64| {
            this.scalar_effect("s_getreg_b32", 1, &[register | (bits - 1) << 11])[0]
        };
        match self.processor.generation() {
            Generation::Gfx11 => smallvec![read(self, LOW, 20), ZERO],
            Generation::Gfx12 => {
                // If the high word changes meanwhile, the low one has just been zero.
                let [before, low, after] = [HIGH, LOW, HIGH].map(|register| read(self, register, 32));
                smallvec![self.choose_where(IntCond::Eq, [&[before], &[after]], &[low], &[ZERO])[0], after]
            }
            _ => self.scalar_effect("s_memtime", 2, &[]),
        }
    }

    fn count_below(&mut self, is_high: bool, args: &[Value]) -> Word {
        let [mask, earlier] = [args[0], args[1]].map(|arg| self.word(arg));
        if is_high && !self.processor.isa.wave64 {
            return earlier;
        }
        let count = self
            .valu(if is_high { "v_mbcnt_hi_u32_b32" } else { "v_mbcnt_lo_u32_b32" }, &[mask.into(), earlier.into()]);
        self.with_width(count, (self.width(earlier).max(5) + 1).min(32))
    }

    fn ballot(&mut self, value: Value, condition: Value) -> Words {
        let ty = self.function.ty(value);
        if !matches!(ty, Type::I32 | Type::I64) {
            return self.unsupported(value);
        }
        let mask = self.word(condition);
        let lanes = if mask == ONES { Word::Reg(self.copy_of_exec()) } else { self.active(mask) };
        let lanes = self.mask_regs(lanes);
        let mut words = self.freed(lanes);
        words.resize(ty.bits() as usize / 32, ZERO);
        words
    }

    fn write_lane(&mut self, args: &[Value]) -> Words {
        let [new, lane, old] = [0, 1, 2].map(|index| self.words(args[index]));
        let write = |(&new, &old): (&Word, &Word)| {
            let new = self.tuple(Bank::Scalar, &[new]);
            let old = self.consumable(&[old]);
            let to = self.fresh(Bank::Vector, 1);
            // Only `m0` can be a second scalar on gfx9.
            self.set_m0(lane[0]);
            self.emit("v_writelane_b32", Class::Valu, &[to.into()], &[new.into(), Operand::Special(Special::M0)])
                .glued();
            self.tie(&[old]);
            Word::Reg(to)
        };
        new.iter().zip(&old).map(write).collect()
    }

    /// Each matrix takes as many registers as its format needs.
    fn scaled_matrix(&mut self, names: &str, args: &[Value]) -> Words {
        let [formats, selects] = [[3, 4], [5, 7]].map(|places| places.map(|place| self.constant(args[place]) as i32));
        let [a, b] = [0, 1].map(|side| {
            let mut words = self.words(args[side]);
            words.resize([8, 8, 6, 6].get(formats[side] as usize).copied().unwrap_or(4), ZERO);
            self.tuple(Bank::Vector, &words)
        });
        let scales = [args[6], args[8]].map(|arg| self.word(arg));
        let sum = self.words(args[2]);
        let sum = self.consumable(&sum);
        let to = self.fresh_tuple(Bank::Vector, sum.count);
        let mut sources = vec![a.into(), b.into(), sum.into()];
        let inst = if scales == [ZERO; 2] {
            self.emit(&names.replace("_scale", ""), Class::Matrix, &[to.into()], &sources)
        } else {
            sources.extend(scales.map(|scale| Operand::from(self.tuple(Bank::Vector, &[scale]))));
            let bits = |bit: i32| selects[0] >> bit & 1 | (selects[1] >> bit & 1) << 1;
            self.emit(names, Class::Matrix, &[to.into()], &sources)
                .with(Modifier::OpSel, bits(0))
                .with(Modifier::OpSelHi, bits(1))
        };
        inst.with_any(Modifier::Cbsz, formats[0]).with_any(Modifier::Blgp, formats[1]).ties.push((0, 3));
        inst.writes_early = true;
        words_of(to)
    }
}
