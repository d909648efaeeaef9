//! Assembles one translated step. What seldom runs is put aside, after all the rest.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, dynasm};
use warpsmith_device::{LOCAL_START, Window};

use super::allocate::{Allocator, Register};
use super::arithmetic::{self, Operand};
use super::vex::{VMOVMSKPS, VPMOVMSKB};
use super::{Assembler, CONSTANTS, Emitter, FRAME, WORKSPACE};
use crate::jit::graph::{CHUNK_BYTES, CHUNK_LANES, CHUNKS, Id};
use crate::jit::layout::{frame, site, workspace};
use crate::jit::op::{Fetch, Op};
use crate::jit::plan::{Site, Work};
use crate::row::{LANES, Row};

const ROW_BYTES: i32 = size_of::<Row>() as i32;

/// Code that is put aside.
pub enum Aside {
    /// Tells which site has missed, and at which address: that in a register, or that of the first lane of a mask.
    Miss { site: usize, register: Register, addresses: Option<i32>, failed: DynamicLabel },
    /// The rest of [`Op::Below`], when that does not hold in all the lanes. `rax` has the last lane's sum.
    NotAllBelow { to: Register, a: Register, b: Register, offsets: i32, back: DynamicLabel },
    /// Stores a chunk when not all of the warp's lanes do.
    PartialStore { address: Register, offset: i32, value: Register, mask: Register, chunk: u8, back: DynamicLabel },
}

struct StepEmitter<'e, 'p, 'w> {
    emitter: &'e mut Emitter<'p>,
    work: &'w Work,
    /// The index, among all sites, of its first.
    first_site: usize,
    /// Hands the step to the executor.
    failed: DynamicLabel,
}

impl Emitter<'_> {
    pub fn step(&mut self, work: &Work, failed: DynamicLabel) {
        let graph = &work.graph;
        let schedule = graph.schedule();
        let mut registers = Allocator::new(graph, &schedule, self.plan.scratch_start + work.scratch);
        let first_site = self.sites.len();
        self.sites.extend_from_slice(&work.sites);
        let mut step = StepEmitter { emitter: self, work, first_site, failed };
        for (place, &id) in schedule.iter().enumerate() {
            if registers.is_repeatable(id) {
                continue;
            }
            let node = graph.node(id);
            let operands = node.operands();
            let immediate = match (node.op, operands) {
                (Op::Integer { is_wide, .. }, [_, b]) => {
                    graph.literal_of(*b).and_then(|b| if is_wide { (b as i64).try_into().ok() } else { Some(b as i32) })
                }
                (Op::RequireAtMost, [_, b]) => graph.literal_of(*b).map(|b| b as i32),
                _ => None,
            };
            let code = &mut step.emitter.code;
            let mut sources = [0; 4];
            let fetched = &operands[..operands.len() - usize::from(immediate.is_some())];
            sources.iter_mut().zip(fetched).for_each(|(source, id)| *source = registers.fetch(code, *id, operands));
            registers.release(place, operands);
            let has_result = !node.op.is_store() && !matches!(node.op, Op::RequireAtMost | Op::RequireNoStrays { .. });
            let preferred = sources[if matches!(node.op, Op::MultiplyAdd { .. }) { 2 } else { 0 }];
            let to = if has_result { registers.assign(code, id, &[], Some(preferred)) } else { 0 };
            step.node(id, to, sources, immediate.map_or(Operand::Register(sources[1]), Operand::Immediate));
        }
        self.workspace_bytes = self.workspace_bytes.max(registers.spills_end);
    }

    pub fn aside(&mut self, label: DynamicLabel, aside: Aside) {
        let code = &mut self.code;
        dynasm!(code; =>label);
        match aside {
            Aside::Miss { site, register, addresses, failed } => {
                match addresses {
                    None => dynasm!(code; mov [Rq(WORKSPACE) + workspace::MISSED_ADDRESS], Rq(register)),
                    Some(rows) => {
                        dynasm!(code; tzcnt ecx, Rd(register));
                        for half in 0..2 {
                            dynasm!(code
                                ; mov eax, [Rq(WORKSPACE) + rcx * 4 + (rows + ROW_BYTES * half)]
                                ; mov [Rq(WORKSPACE) + (workspace::MISSED_ADDRESS + 4 * half)], eax
                            );
                        }
                    }
                }
                dynasm!(code; mov DWORD [Rq(WORKSPACE) + workspace::MISSED_SITE], site as i32 + 1; jmp =>failed);
            }
            Aside::NotAllBelow { to, a, b, offsets, back } => {
                let mixed = code.new_dynamic_label();
                dynasm!(code
                    ; cmp Rd(a), Rd(b)
                    ; jb =>mixed
                    ; shr rax, 32
                    ; jnz =>mixed
                    ; xor Rd(to), Rd(to)
                    ; jmp =>back
                    ; =>mixed
                    ; lea eax, [Rq(b) + i32::MIN]
                    ; vmovd xmm14, eax
                    ; vpbroadcastd ymm14, xmm14
                );
                for chunk in 0..CHUNKS as i32 {
                    dynasm!(code
                        ; vmovd xmm15, Rd(a)
                        ; vpbroadcastd ymm15, xmm15
                        ; vpaddd ymm15, ymm15, [Rq(CONSTANTS) + (offsets + CHUNK_BYTES * chunk)]
                        ; vpcmpgtd ymm15, ymm14, ymm15
                    );
                    VMOVMSKPS.encode(code, [0, 0, 15], &[]);
                    dynasm!(code; mov cl, al; ror ecx, 8);
                }
                dynasm!(code; mov Rd(to), ecx; jmp =>back);
            }
            Aside::PartialStore { address, offset, value, mask, chunk, back } => {
                let first = usize::from(chunk) * CHUNK_LANES;
                let distances = self.constant(std::array::from_fn(|lane| (LANES - 1 - first - lane) as u32));
                let whole = self.code.new_dynamic_label();
                // Some processors take very long over a masked store.
                dynasm!(self.code
                    ; rorx eax, Rd(mask), first as i8
                    ; test al, al
                    ; jz =>back
                    ; cmp al, -1
                    ; je =>whole
                    ; vmovd xmm15, Rd(mask)
                    ; vpbroadcastd ymm15, xmm15
                    ; vpsllvd ymm15, ymm15, [Rq(CONSTANTS) + distances]
                    ; vpmaskmovd [Rq(address) + offset], ymm15, Ry(value)
                    ; jmp =>back
                    ; =>whole
                    ; vmovups [Rq(address) + offset], Ry(value)
                    ; jmp =>back
                );
            }
        }
    }
}

impl StepEmitter<'_, '_, '_> {
    fn put_aside(&mut self, aside: Aside) -> DynamicLabel {
        let label = self.emitter.code.new_dynamic_label();
        self.emitter.asides.push((label, aside));
        label
    }

    fn node(&mut self, id: Id, to: Register, [a, b, c, d]: [Register; 4], second: Operand) {
        let failed = self.failed;
        let code = &mut self.emitter.code;
        match self.work.graph.node(id).op {
            Op::Given | Op::Literal(_) => {}
            Op::Load { offset, bytes: 1 } => dynasm!(code; movzx Rd(to), BYTE [Rq(a) + offset]),
            Op::Load { offset, bytes: 2 } => dynasm!(code; movzx Rd(to), WORD [Rq(a) + offset]),
            Op::Load { offset, bytes: 4 } => dynasm!(code; mov Rd(to), [Rq(a) + offset]),
            Op::Load { offset, .. } => dynasm!(code; mov Rq(to), [Rq(a) + offset]),
            Op::Store { offset, bytes: 4 } => dynasm!(code; mov [Rq(a) + offset], Rd(b)),
            Op::Store { offset, .. } => dynasm!(code; mov [Rq(a) + offset], Rq(b)),
            Op::Integer { op, is_wide } => arithmetic::integer(code, op, is_wide, to, a, second),
            Op::Extend { is_signed: true } => dynasm!(code; movsxd Rq(to), Rd(a)),
            Op::Extend { is_signed: false } => dynasm!(code; mov Rd(to), Rd(a)),
            Op::Choose => dynasm!(code; mov rax, Rq(c); test Rd(a), Rd(a); cmovnz rax, Rq(b); mov Rq(to), rax),
            Op::Signs => {
                // Packing works on each half by itself.
                let order = self.emitter.constant([0, 4, 1, 5, 2, 6, 3, 7]);
                dynasm!(self.emitter.code
                    ; vpackssdw ymm14, Ry(a), Ry(b)
                    ; vpackssdw ymm15, Ry(c), Ry(d)
                    ; vpacksswb ymm15, ymm14, ymm15
                    ; vmovups ymm14, [Rq(CONSTANTS) + order]
                    ; vpermd ymm15, ymm14, ymm15
                );
                VPMOVMSKB.encode(&mut self.emitter.code, [to, 0, 15], &[]);
            }
            Op::Below { offsets, span } => {
                let back = code.new_dynamic_label();
                let not_all = self.put_aside(Aside::NotAllBelow { to, a, b, offsets, back });
                dynasm!(self.emitter.code
                    ; mov eax, Rd(a)
                    ; mov ecx, Rd(b)
                    ; add rax, span
                    ; cmp rax, rcx
                    ; jae =>not_all
                    ; mov Rd(to), -1
                    ; =>back
                );
            }
            Op::Locate { site } => self.locate(site as usize, to, a),
            Op::SiteField { site, offset } => {
                dynasm!(code; mov Rq(to), [Rq(WORKSPACE) + (site::offset(self.first_site + site as usize) + offset)]);
            }
            Op::Prefetch { offset } => dynasm!(code; prefetcht0 [Rq(a) + offset]),
            Op::NoteEffect => dynasm!(code; or [Rq(WORKSPACE) + workspace::HAD_EFFECT], Rd(a)),
            Op::RequireAtMost => match second {
                Operand::Register(b) => dynasm!(code; cmp Rd(a), Rd(b); ja =>failed),
                Operand::Immediate(b) => dynasm!(code; cmp Rd(a), b; ja =>failed),
            },
            Op::RequireNoStrays { site, addresses } => {
                let miss = Aside::Miss {
                    site: self.first_site + site as usize,
                    register: b,
                    addresses: Some(addresses),
                    failed,
                };
                let is_shared = self.work.sites[site as usize].window == Window::Shared;
                let missed = if is_shared { failed } else { self.put_aside(miss) };
                dynasm!(self.emitter.code; test Rd(a), Rd(a); jnz =>missed);
            }
            Op::LoadChunk { offset, fetch } => load_chunk(code, to, a, offset, fetch),
            Op::Splat => dynasm!(code; vmovd Rx(to), Rd(a); vpbroadcastd Ry(to), Rx(to)),
            Op::Unary(op) => arithmetic::unary(code, op, to, a),
            Op::Binary(op) => arithmetic::binary(code, op, to, a, b),
            Op::MultiplyAdd { is_double } => arithmetic::multiply_add(code, is_double, to, [a, b, c]),
            Op::Blend => dynasm!(code; vblendvps Ry(to), Ry(c), Ry(b), Ry(a)),
            Op::Gather { offset } => self.gather(to, a, offset, b, c),
            Op::StoreChunk { offset } => dynasm!(code; vmovups [Rq(a) + offset], Ry(b)),
            Op::StoreLanes { offset, chunk } => {
                let back = code.new_dynamic_label();
                let partial =
                    self.put_aside(Aside::PartialStore { address: a, offset, value: b, mask: c, chunk, back });
                dynasm!(self.emitter.code; cmp Rd(c), -1; jne =>partial; vmovups [Rq(a) + offset], Ry(b); =>back);
            }
            Op::Scatter { offsets, values, bytes } => scatter(code, [a, b, c], offsets, values, bytes),
        }
    }

    fn locate(&mut self, index: usize, to: Register, address: Register) {
        let Site { window, ref bytes, align, .. } = self.work.sites[index];
        let failed = self.failed;
        if align > 1 {
            dynasm!(self.emitter.code; test Rd(address), align as i32 - 1; jnz =>failed);
        }
        match window {
            Window::Shared => dynasm!(self.emitter.code
                ; lea eax, [Rq(address) + bytes.start]
                ; sub eax, [Rq(WORKSPACE) + workspace::SHARED_START]
                ; lea rcx, [rax + (bytes.end - bytes.start)]
                ; cmp rcx, [Rq(WORKSPACE) + workspace::SHARED_BYTES]
                ; ja =>failed
                ; add rax, [Rq(FRAME) + frame::SHARED]
                ; lea Rq(to), [rax + -bytes.start]
            ),
            Window::Local => {
                let program = self.emitter.program;
                let end = program.kernel_frame() as i32 + program.functions[0].frame_size as i32;
                dynasm!(self.emitter.code
                    ; cmp Rd(address), LOCAL_START as i32
                    ; jb =>failed
                    ; mov eax, Rd(address)
                    ; cmp rax, end - bytes.end
                    ; jg =>failed
                    ; shl rax, LANES.ilog2() as i8
                    ; add rax, [Rq(FRAME) + frame::LOCAL]
                    ; mov Rq(to), rax
                );
            }
            Window::Global | Window::Generic => {
                let site = self.first_site + index;
                let missed = self.put_aside(Aside::Miss { site, register: address, addresses: None, failed });
                let fields = site::offset(site);
                let code = &mut self.emitter.code;
                dynasm!(code
                    ; mov rax, Rq(address)
                    ; sub rax, [Rq(WORKSPACE) + (fields + site::START)]
                    ; cmp rax, [Rq(WORKSPACE) + (fields + site::COUNT)]
                    ; jae =>missed
                    ; add rax, [Rq(WORKSPACE) + (fields + site::HOST)]
                );
                if window == Window::Generic {
                    dynasm!(code
                        ; mov rcx, [Rq(FRAME) + frame::SHARED]
                        ; and rcx, [Rq(WORKSPACE) + (fields + site::IS_SHARED)]
                        ; add rax, rcx
                    );
                }
                dynasm!(code; mov Rq(to), rax);
            }
        }
    }

    /// Addresses that are not known to be consecutive often are, and a gather takes several times as long as a load.
    fn gather(&mut self, to: Register, address: Register, offset: i32, offsets: Register, active: Register) {
        let consecutive = self.emitter.constant(std::array::from_fn(|lane| 4 * lane as u32));
        let code = &mut self.emitter.code;
        let [scattered, done] = [(); 2].map(|()| code.new_dynamic_label());
        dynasm!(code
            ; vpbroadcastd ymm15, Rx(offsets)
            ; vpaddd ymm15, ymm15, [Rq(CONSTANTS) + consecutive]
            ; vpcmpeqd ymm15, ymm15, Ry(offsets)
            ; vpand ymm15, ymm15, Ry(active)
        );
        VMOVMSKPS.encode(code, [0, 0, 15], &[]);
        dynasm!(code
            ; cmp al, -1
            ; jne =>scattered
            ; vmovd eax, Rx(offsets)
            ; vmovups Ry(to), [Rq(address) + rax + offset]
            ; jmp =>done
            ; =>scattered
            ; vmovaps ymm14, Ry(active)
            ; vpxor xmm15, xmm15, xmm15
            ; vpgatherdd ymm15, [Rq(address) + Ry(offsets) + offset], ymm14
            ; vmovaps Ry(to), ymm15
            ; =>done
        );
    }
}

fn load_chunk(code: &mut Assembler, to: Register, address: Register, offset: i32, fetch: Fetch) {
    match fetch {
        Fetch::Whole => dynasm!(code; vmovups Ry(to), [Rq(address) + offset]),
        Fetch::Widened(1) => dynasm!(code; vmovq xmm15, QWORD [Rq(address) + offset]; vpmovzxbd Ry(to), xmm15),
        Fetch::Widened(_) => dynasm!(code; vpmovzxwd Ry(to), OWORD [Rq(address) + offset]),
        Fetch::Repeated(1) => dynasm!(code; vpbroadcastb Ry(to), BYTE [Rq(address) + offset]),
        Fetch::Repeated(2) => dynasm!(code; vpbroadcastw Ry(to), WORD [Rq(address) + offset]),
        Fetch::Repeated(_) => dynasm!(code; vpbroadcastd Ry(to), DWORD [Rq(address) + offset]),
        Fetch::Halves(upper) => dynasm!(code
            ; vmovups Rx(to), [Rq(address) + offset]
            ; vinsertf128 Ry(to), Ry(to), [Rq(address) + upper], 1
        ),
    }
}

fn scatter(code: &mut Assembler, [address, mask, table]: [Register; 3], offsets: i32, values: i32, bytes: u8) {
    let [next, done] = [(); 2].map(|()| code.new_dynamic_label());
    dynasm!(code
        ; mov ecx, Rd(mask)
        ; test ecx, ecx
        ; jz =>done
        ; =>next
        ; tzcnt eax, ecx
        ; vmovd xmm15, DWORD [Rq(WORKSPACE) + rax * 4 + values]
    );
    for word in 1..i32::from(bytes / 4) {
        dynasm!(code; vpinsrd xmm15, xmm15, DWORD [Rq(WORKSPACE) + rax * 4 + (values + ROW_BYTES * word)], word as i8);
    }
    dynasm!(code; movsxd rax, DWORD [Rq(table) + rax * 4 + offsets]);
    match bytes {
        1 => dynasm!(code; vpextrb BYTE [Rq(address) + rax], xmm15, 0),
        2 => dynasm!(code; vpextrw WORD [Rq(address) + rax], xmm15, 0),
        4 => dynasm!(code; vmovd DWORD [Rq(address) + rax], xmm15),
        8 => dynasm!(code; vmovq QWORD [Rq(address) + rax], xmm15),
        _ => dynasm!(code; vmovups [Rq(address) + rax], xmm15),
    }
    dynasm!(code; blsr ecx, ecx; jnz =>next; =>done);
}
