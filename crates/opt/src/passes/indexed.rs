//! A small array on the stack that is indexed at run time is accessed at every element instead, with selects, so that
//! `sroa` can put it in registers. That is quicker than local memory.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Align, Block, Build, Effects, Flags, Function, IntCond, Op, SecondaryMap, Type, Value, Vendor};

use crate::cursor::Cursor;
use crate::pass::{Pass, Scope};
use crate::tidy::tidy;

pub const INDEXED: Pass = Pass { name: "indexed", level: 1, run };

struct Limits {
    bytes: u64,
    /// For all the slots of a function together.
    total_bytes: u64,
    /// For one slot.
    selects: u64,
}

const FOR_AMD: Limits = Limits { bytes: 128, total_bytes: 256, selects: 512 };
/// NVIDIA's local memory is cached, and needs no set-up.
const FOR_NVIDIA: Limits = Limits { bytes: 16, total_bytes: 64, selects: 32 };
const MAX_ELEMENTS: u64 = 32;

/// An address inside a slot.
#[derive(Clone, Copy)]
struct Inside {
    slot: Value,
    is_indexed: bool,
}

fn run(scope: &Scope, function: &mut Function) -> bool {
    let limits = if scope.context.target().vendor == Vendor::Amd { FOR_AMD } else { FOR_NVIDIA };
    if scope.notes.is_some() || !function.insts().any(|value| matches!(function.op(value), Op::Alloca(_))) {
        return false;
    }
    let cfg = scope.flow.cfg(function);
    let mut addresses = SecondaryMap::<Value, Option<Inside>>::new();
    // What each slot would cost, unless it has to stay.
    let mut selects: FxHashMap<Value, u64> = FxHashMap::default();
    for &block in &cfg.order {
        for &value in &function[block].insts {
            if matches!(function.op(value), Op::Alloca(_)) && size_of_slot(function, value) <= limits.bytes {
                addresses[value] = Some(Inside { slot: value, is_indexed: false });
                selects.insert(value, 0);
            }
            for (position, &arg) in function.args(value).iter().enumerate() {
                let Some(inside) = addresses[arg] else { continue };
                if let (Op::PtrAdd, 0, true) = (function.op(value), position, function.ty(value).is_scalar()) {
                    let is_indexed = inside.is_indexed || function.bits(function.args(value)[1]).is_none();
                    addresses[value] = Some(Inside { is_indexed, ..inside });
                } else if let Some(cost) = cost_of_use(function, value, position, inside) {
                    selects.entry(inside.slot).and_modify(|total| *total += cost);
                } else {
                    selects.remove(&inside.slot);
                }
            }
        }
        let exit = &function[block].exit;
        exit.value.and_then(|value| addresses[value]).iter().for_each(|it| _ = selects.remove(&it.slot));
        for edge in exit.edges.iter().filter(|edge| cfg.position(edge.to) > cfg.position(block)) {
            for (&arg, &param) in edge.args.iter().zip(&function[edge.to].params) {
                addresses[param] =
                    addresses[param].or(addresses[arg].map(|inside| Inside { is_indexed: true, ..inside }));
            }
        }
    }
    // A parameter has to lead into one slot on all its edges.
    for edge in cfg.order.iter().flat_map(|&block| &function[block].exit.edges) {
        for (&arg, &param) in edge.args.iter().zip(&function[edge.to].params) {
            let slots = [arg, param].map(|value| addresses[value].map(|inside| inside.slot));
            if slots[0] != slots[1] && !function.is_undefined(arg) {
                slots.into_iter().flatten().for_each(|slot| _ = selects.remove(&slot));
            }
        }
    }
    let mut chosen: Vec<Value> =
        selects.into_iter().filter(|(_, cost)| (1..=limits.selects).contains(cost)).map(|it| it.0).collect();
    chosen.sort_unstable();
    let mut total = 0;
    chosen.retain(|slot| {
        total += size_of_slot(function, *slot);
        total <= limits.total_bytes
    });
    if chosen.is_empty() {
        return false;
    }
    let is_chosen = |value: Value| addresses[value].is_some_and(|inside| chosen.contains(&inside.slot));
    // Each address gets a twin, which is its distance from the start of its slot.
    let mut offsets = SecondaryMap::<Value, Option<Value>>::new();
    let mut twinned_params = SecondaryMap::<Block, Vec<usize>>::new();
    for &block in &cfg.order {
        for (position, param) in
            function[block].params.clone().into_iter().enumerate().filter(|(_, param)| is_chosen(*param))
        {
            offsets[param] = Some(function.add_param(block, Type::I32));
            twinned_params[block].push(position);
        }
    }
    let zero = function.constant(Type::I32, 0);
    let mut cursor = Cursor::new(function);
    for &block in &cfg.order {
        for value in cursor.open(block) {
            let inst = cursor.visit(value);
            let args = cursor.function.copy_args(value);
            let inside = args.first().filter(|pointer| is_chosen(**pointer)).and_then(|pointer| addresses[*pointer]);
            let offset = args.first().and_then(|pointer| offsets[*pointer]).unwrap_or(zero);
            match (inst.op, inside) {
                (Op::Load(_) | Op::Store(_), Some(Inside { slot, is_indexed: true })) => {
                    spread(&mut cursor, value, slot, offset)
                }
                (Op::PtrAdd, Some(_)) => {
                    let bytes = cursor.resize(Op::Sext, args[1], Type::I32);
                    offsets[value] = Some(cursor.binary(Op::Add, offset, bytes));
                    cursor.keep(value);
                }
                _ => cursor.keep(value),
            }
        }
        for edge in &mut cursor.function[block].exit.edges {
            let twins: Vec<Value> =
                twinned_params[edge.to].iter().map(|&at| offsets[edge.args[at]].unwrap_or(zero)).collect();
            edge.args.extend(twins);
        }
    }
    function.resolve_aliases();
    tidy(scope, function);
    true
}

fn size_of_slot(function: &Function, slot: Value) -> u64 {
    function.bits(function.args(slot)[0]).unwrap_or(u64::MAX)
}

/// `None` if it keeps the slot in memory.
fn cost_of_use(function: &Function, user: Value, position: usize, inside: Inside) -> Option<u64> {
    match (function.op(user), position) {
        _ if function[user].effects().contains(Effects::SIDE_EFFECT) => None,
        (Op::LifetimeStart | Op::LifetimeEnd, _) => Some(0),
        (Op::Load(access) | Op::Store(access), 0) if inside.is_indexed => {
            let bits = u64::from(function.accessed_type(user).total_bits());
            let Op::Alloca(align) = function.op(inside.slot) else { return None };
            let is_element = bits.is_power_of_two() && (8..=8 * access.align.min(align).bytes()).contains(&bits);
            let count = is_element.then(|| 8 * size_of_slot(function, inside.slot) / bits)?;
            (1..=MAX_ELEMENTS).contains(&count).then_some(count)
        }
        (Op::Load(_) | Op::Store(_), 0) => Some(0),
        (Op::MemCopy(..) | Op::MemMove(..) | Op::MemSet(_), _) if !inside.is_indexed => {
            function.bits(function.args(user)[2]).map(|_| 0)
        }
        _ => None,
    }
}

fn spread(cursor: &mut Cursor, access: Value, slot: Value, offset: Value) {
    let args = cursor.function.copy_args(access);
    let ty = cursor.function.accessed_type(access);
    let size = u64::from(ty.total_bits() / 8);
    let align = Align::of(size);
    let starts = (0..size_of_slot(cursor.function, slot) / size).map(|index| (index * size) as i64);
    let pointers: Vec<(i64, Value)> = starts.map(|start| (start, cursor.offset(slot, start))).collect();
    let mut elements: Vec<Value> =
        pointers.iter().map(|(_, pointer)| cursor.load(ty, *pointer, align, Flags::empty())).collect();
    if let Some(&new) = args.get(1) {
        for ((start, pointer), old) in pointers.into_iter().zip(elements) {
            let is_this = cursor.icmp_const(IntCond::Eq, offset, start);
            let chosen = cursor.select(is_this, new, old);
            cursor.store(pointer, chosen, align, Flags::empty());
        }
        return;
    }
    // Each bit of the offset halves the candidates.
    let mut bit = size as i64;
    while elements.len() > 1 {
        let masked = cursor.binary_const(Op::And, offset, bit);
        let is_set = cursor.icmp_const(IntCond::Ne, masked, 0);
        elements = elements
            .chunks(2)
            .map(|two| two.get(1).map_or(two[0], |odd| cursor.select(is_set, *odd, two[0])))
            .collect();
        bit *= 2;
    }
    cursor.function.replace(access, elements[0]);
}
