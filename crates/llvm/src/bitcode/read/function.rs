//! The body of a function: its blocks, and the numbers of its values.

use rustc_hash::FxHashMap;
use warpsmith_base::{Result, Span};
use warpsmith_ir::{
    Block, Builder, Flags, Function, Loc, Location, Op, Signature, SymbolId, Type, Unroll, Value, Vendor,
};

use super::Reader;
use super::stream::{self, Entry, Fields, Stream, damaged};
use crate::bitcode::codes::{block, inst};
use crate::lower::{self, Body, ConstantKind};

/// A little more than one of clang's takes, with its metadata.
const BYTES_PER_INSTRUCTION: usize = 8;

/// The function that is being read, and the instruction in it.
pub struct Current {
    pub symbol: SymbolId,
    pub body: Body,
    pub loc: Loc,
    span: Span,
    /// The number of its first parameter.
    first_id: u64,
    /// Its parameters, constants and results, by number. A constant is `None`: it is built where it is used.
    values: Vec<Option<Value>>,
    placeholders: FxHashMap<u64, Value>,
    /// Each is made when it is first mentioned.
    blocks: Vec<Option<Block>>,
    finished_blocks: usize,
    is_in_block: bool,
    /// The result of each of LLVM's instructions and the block that it ended in, for the metadata that follows them.
    instructions: Vec<(Option<Value>, Block)>,
    lines: FxHashMap<[u64; 4], u32>,
    latest_line: u32,
    loop_hints: Vec<(Block, Unroll)>,
}

/// A reference to a value. One that is defined further on needs its type.
#[derive(Clone, Copy)]
pub struct Operand {
    pub id: u64,
    pub ty: Option<Type>,
}

impl Current {
    pub fn next_id(&self) -> u64 {
        self.first_id + self.values.len() as u64
    }

    /// An operand is stored as its distance back from the next value, in 32 bits.
    #[inline]
    pub fn operand(&self, distance: u64, ty: Option<Type>) -> Operand {
        Operand { id: (self.next_id() as u32).wrapping_sub(distance as u32).into(), ty }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.body.function.ty(value)
    }

    pub fn block(&mut self, number: u64) -> Result<Block> {
        let slot = self.blocks.get_mut(number as usize).ok_or_else(|| damaged("a block is undefined"))?;
        Ok(*slot.get_or_insert_with(|| self.body.function.add_block()))
    }

    #[inline]
    fn define(&mut self, value: Value) -> Result<()> {
        if let Some(placeholder) = self.placeholders.remove(&self.next_id()) {
            let function = &mut self.body.function;
            if function.ty(placeholder) != function.ty(value) || function.resolve(value) == placeholder {
                return Err(damaged("a value is not what its earlier use took it for"));
            }
            function.replace(placeholder, value);
        }
        self.values.push(Some(value));
        Ok(())
    }
}

impl<'a> Reader<'a> {
    pub(super) fn body(
        &mut self,
        symbol: SymbolId,
        block: stream::Block<'a>,
        signature: &Signature,
    ) -> Result<Function> {
        let shared_constants = self.constants.len();
        let shared_metadata = self.metadata.mark();
        self.symbols.params = shared_constants..shared_constants + signature.params.len();
        let mut body = Body::new(signature.params.iter().map(|param| param.ty));
        let expected = block.bytes.len() / BYTES_PER_INSTRUCTION;
        body.function.values.reserve(expected);
        let mut current = Current {
            values: body.function.params().iter().copied().map(Some).collect(),
            body,
            loc: Loc::NONE,
            symbol,
            span: self.context.symbols[symbol].span,
            first_id: (self.outline.globals.len() + shared_constants) as u64,
            placeholders: FxHashMap::default(),
            blocks: Vec::new(),
            finished_blocks: 0,
            is_in_block: false,
            instructions: Vec::with_capacity(expected),
            lines: FxHashMap::default(),
            latest_line: 0,
            loop_hints: Vec::new(),
        };
        let mut stream = Stream::open(block, &self.outline.info);
        while let Some(entry) = stream.next()? {
            match entry {
                Entry::Record(inst::DECLARE_BLOCKS) if current.blocks.is_empty() => {
                    // Each block takes at least a few bits.
                    let count = stream.fields().next()?.clamp(1, 4 * block.bytes.len() as u64);
                    current.blocks = [Some(Block::ENTRY)].into_iter().chain((1..count).map(|_| None)).collect();
                }
                Entry::Record(code) => self.statement(&mut current, code, stream.fields())?,
                Entry::Block(inner) => self.inner_block(&mut current, inner)?,
            }
        }
        if current.finished_blocks != current.blocks.len().max(1) || !current.placeholders.is_empty() {
            return Err(damaged("a function is unfinished"));
        }
        self.constants.truncate(shared_constants);
        self.metadata.truncate(shared_metadata);
        self.symbols.params = 0..0;
        let mut function = current.body.finish(&self.context)?;
        Body::place_loop_hints(&mut function, &current.loop_hints);
        Ok(function)
    }

    fn inner_block(&mut self, current: &mut Current, inner: stream::Block<'a>) -> Result<()> {
        let open = || Stream::open(inner, &self.outline.info);
        match inner.id {
            block::CONSTANTS if current.instructions.is_empty() => {
                self.constants.read(open())?;
                let params = &self.symbols.params;
                current.values.resize(params.len() + self.constants.len() - params.start, None);
            }
            block::CONSTANTS => return Err(damaged("constants follow an instruction")),
            block::METADATA => self.metadata.read(open())?,
            block::ATTACHMENTS => self.attachments(current, open())?,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self, current: &mut Current, code: u64, mut fields: Fields) -> Result<()> {
        match code {
            inst::BUNDLE if Some(fields.peek(0)) == self.align_bundle => {}
            inst::BUNDLE | inst::BLOCK_ADDRESS_USERS..=inst::LAST_DEBUG_RECORD => return Ok(()),
            inst::LINE | inst::SAME_LINE if !current.instructions.is_empty() => {
                if code == inst::LINE {
                    let place = fields.array()?;
                    current.latest_line = *current.lines.entry(place).or_insert_with(|| self.add_line(place));
                }
                self.context.locations[current.loc].line = current.latest_line;
                return Ok(());
            }
            _ => {}
        }
        if !std::mem::replace(&mut current.is_in_block, true) {
            let block = current.block(current.finished_blocks as u64)?;
            current.body.start_block(block);
        }
        current.loc = self.context.locations.push(Location { span: current.span, line: 0 });
        if code == inst::BUNDLE {
            return self.align_bundle(current, fields);
        }
        let value = match code {
            inst::RETURN | inst::BRANCH | inst::SWITCH | inst::UNREACHABLE => {
                let exit = self.exit(current, code, fields)?;
                current.body.end_block(exit);
                (current.finished_blocks, current.is_in_block) = (current.finished_blocks + 1, false);
                None
            }
            inst::CALL => self.call(current, fields)?,
            _ => Some(self.instruction(current, code, fields)?),
        };
        current.instructions.push((value, current.body.block));
        value.filter(|&value| current.ty(value) != Type::VOID).map_or(Ok(()), |value| current.define(value))
    }

    /// It stands before its call, and does not count as an instruction.
    fn align_bundle(&mut self, current: &mut Current, mut fields: Fields) -> Result<()> {
        fields.next()?;
        let mut operands = Vec::new();
        while !fields.is_empty() {
            operands.push(self.typed_value(current, &mut fields)?);
        }
        self.build(current, |builder| lower::assume_aligned(builder, &operands));
        Ok(())
    }

    fn attachments(&mut self, current: &mut Current, mut stream: Stream) -> Result<()> {
        let is_amd = self.context.target().vendor == Vendor::Amd;
        while stream.next_record()?.is_some() {
            // A record with an even number of fields is attached to the function, and not to an instruction.
            let Some((&number, pairs)) = stream.record.split_first().filter(|(_, pairs)| pairs.len() % 2 == 0) else {
                for pair in stream.record.chunks_exact(2).filter(|_| is_amd) {
                    self.describe_kernel(current.symbol, pair[0], pair[1]);
                }
                continue;
            };
            let found = current.instructions.get(number as usize);
            let &(value, block) = found.ok_or_else(|| damaged("metadata is attached to nothing"))?;
            for pair in pairs.chunks_exact(2) {
                if let Some(access) = value.filter(|_| Some(pair[0]) == self.metadata.type_kind) {
                    lower::set_data_kind(&mut current.body.function, access, self.metadata.data_kind(pair[1]));
                } else if Some(pair[0]) == self.metadata.loop_kind {
                    current.loop_hints.extend(self.loop_hints(pair[1]).map(|hint| (block, hint)));
                } else if let Some(call) = value.filter(|_| Some(pair[0]) == self.metadata.call_align_kind) {
                    let values = self.numbers(pair[1]);
                    lower::align_call(&mut self.context, &mut current.body.function, call, &values);
                } else if let Some(value) = value.filter(|_| is_amd && Some(pair[0]) == self.metadata.accuracy_kind) {
                    lower::amd::allow_error(&mut current.body.function, value, self.accuracy(pair[1]).unwrap_or(0));
                } else if let Some(load) = value.filter(|&value| matches!(current.body.function.op(value), Op::Load(_)))
                    && Some(pair[0]) == self.metadata.invariant_kind
                {
                    current.body.function[load].flags |= Flags::INVARIANT;
                }
            }
        }
        Ok(())
    }

    /// An operand that is followed by its type if it is defined further on.
    #[inline]
    pub(super) fn typed_operand(&self, current: &Current, fields: &mut Fields) -> Result<Operand> {
        let operand = current.operand(fields.next()?, None);
        let ty = (operand.id >= current.next_id()).then(|| self.types.value(fields.next()?)).transpose()?;
        Ok(Operand { ty, ..operand })
    }

    #[inline]
    pub(super) fn typed_value(&mut self, current: &mut Current, fields: &mut Fields) -> Result<Value> {
        let operand = self.typed_operand(current, fields)?;
        self.value(current, operand)
    }

    /// The next operand, whose type is known.
    #[inline]
    pub(super) fn next_value(&mut self, current: &mut Current, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.value(current, current.operand(fields.next()?, Some(ty)))
    }

    #[inline]
    pub(super) fn value(&mut self, current: &mut Current, operand: Operand) -> Result<Value> {
        self.value_in(current, operand, false)
    }

    /// A phi's constant expressions are computed in the entry block.
    pub(super) fn value_in(&mut self, current: &mut Current, operand: Operand, in_entry: bool) -> Result<Value> {
        let local = operand.id.checked_sub(current.first_id).map(|position| current.values.get(position as usize));
        let value = match local {
            Some(Some(&Some(value))) => value,
            Some(None) => {
                let ty = operand.ty.ok_or_else(|| damaged("a value is used before its type is known"))?;
                *current.placeholders.entry(operand.id).or_insert_with(|| current.body.placeholder(ty, current.loc))
            }
            None | Some(Some(None)) => {
                let constant = self.constant(operand.id)?;
                let build = |builder: &mut Builder| constant.build(builder);
                match constant.kind {
                    ConstantKind::Bits(bits) => current.body.function.constant(constant.ty, bits),
                    _ if in_entry => current.body.with_entry(&mut self.context, current.loc, build)?,
                    _ => self.build(current, build)?,
                }
            }
        };
        if operand.ty.is_some_and(|ty| ty != current.ty(value)) {
            return Err(damaged("an operand has the wrong type"));
        }
        Ok(value)
    }

    #[inline]
    pub(super) fn build<T>(&mut self, current: &mut Current, build: impl FnOnce(&mut Builder) -> T) -> T {
        current.body.with(&mut self.context, current.loc, build)
    }
}
