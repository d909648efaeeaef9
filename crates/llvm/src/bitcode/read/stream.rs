//! The bitstream: blocks of records, each a code and a list of numbers.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_base::{Diagnostic, Result, little_endian};

use crate::bitcode::codes::{entry, record};

/// Literal fields take no room in a record, so without a limit a small file could spell a vast one.
const MAX_ABBREVIATION_FIELDS: u64 = 128;
const MAX_SHARED_ABBREVIATIONS: usize = 256;
const USUAL_FIELDS: usize = 32;

#[cold]
pub fn damaged(what: &str) -> Diagnostic {
    Diagnostic::new(format!("this bitcode is damaged: {what}"))
}

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Bits<'a> {
        Bits { bytes, position: 0 }
    }

    fn left(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.position)
    }

    /// At most 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> Result<u64> {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(word) => u64::from_le_bytes(*word),
            None => self.last_word(width)?,
        };
        let value = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += usize::from(width);
        Ok(value)
    }

    #[cold]
    fn last_word(self, width: u8) -> Result<u64> {
        let rest = self.bytes.get(self.position / 8..).filter(|_| self.left() >= width.into());
        rest.map(little_endian).ok_or_else(|| damaged("it ends too soon"))
    }

    /// In chunks of `width` bits, of which the highest says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        let mut shift = 0;
        while shift < 64 {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk < more {
                return Ok(value);
            }
            shift += width - 1;
        }
        Err(damaged("a number has more than 64 bits"))
    }

    /// The number of things that follow, each of at least one bit.
    fn count(&mut self) -> Result<usize> {
        let count = self.variable(6)?;
        if count > self.left() as u64 { Err(damaged("a record is longer than its block")) } else { Ok(count as usize) }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn aligned_bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.align();
        let bytes = self.bytes.get(self.position / 8..).and_then(|rest| rest.get(..count));
        let bytes = bytes.ok_or_else(|| damaged("it ends too soon"))?;
        self.position += count * 8;
        self.align();
        Ok(bytes)
    }

    /// Appends a count's worth of fields. Most of a file is read here, so each encoding has a loop of its own.
    fn array(&mut self, element: Encoding, record: &mut Vec<u64>) -> Result<()> {
        let start = record.len();
        let count = self.count()?;
        record.resize(start + count, 0);
        // A local copy of the reader's position can stay in registers.
        let mut bits = *self;
        let mut fields = record[start..].iter_mut();
        match element {
            Encoding::Variable(6) => fields.try_for_each(|field| bits.variable(6).map(|value| *field = value)),
            Encoding::Fixed(width) => fields.try_for_each(|field| bits.fixed(width).map(|value| *field = value)),
            _ => fields.try_for_each(|field| bits.scalar(element).map(|value| *field = value)),
        }?;
        *self = bits;
        Ok(())
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> Result<u64> {
        const LETTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(value) => Ok(value),
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Letter => Ok(LETTERS[self.fixed(6)? as usize].into()),
            Encoding::Array | Encoding::Blob => Err(damaged("an abbreviation is malformed")),
        }
    }

    fn encoding(&mut self) -> Result<Encoding> {
        use crate::bitcode::codes::encoding::{ARRAY, BLOB, FIXED, LETTER, VARIABLE};
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Encoding::Literal);
        }
        let kind = self.fixed(3)?;
        Ok(match (kind, if matches!(kind, FIXED | VARIABLE) { self.variable(5)? } else { 0 }) {
            (FIXED | VARIABLE, 0) => Encoding::Literal(0),
            (FIXED, width @ 1..=32) => Encoding::Fixed(width as u8),
            (VARIABLE, width @ 2..=32) => Encoding::Variable(width as u8),
            (ARRAY, _) => Encoding::Array,
            (LETTER, _) => Encoding::Letter,
            (BLOB, _) => Encoding::Blob,
            _ => return Err(damaged("an abbreviation is malformed")),
        })
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        match self.variable(5)? {
            count @ 1..=MAX_ABBREVIATION_FIELDS => (0..count).map(|_| self.encoding()).collect(),
            _ => Err(damaged("an abbreviation is malformed")),
        }
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Letter,
    /// A count, and that many of the encoding that follows.
    Array,
    Blob,
}

type Abbreviation = Rc<[Encoding]>;
/// Few blocks add to those that they start with, so the list is shared until one does.
type Abbreviations = Rc<Vec<Abbreviation>>;

/// A block that has been stepped over, and can be read at any time.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub id: u64,
    width: u8,
    pub bytes: &'a [u8],
}

/// The abbreviations that all blocks of a kind start with.
#[derive(Default)]
pub struct BlockInfo(FxHashMap<u64, Abbreviations>);

impl BlockInfo {
    pub fn read(&mut self, block: Block) -> Result<()> {
        let mut stream = Stream::open(block, self);
        let mut subject = 0;
        loop {
            let entry = stream.next()?;
            let shared = Rc::make_mut(self.0.entry(subject).or_default());
            shared.append(Rc::make_mut(&mut stream.abbreviations));
            if shared.len() > MAX_SHARED_ABBREVIATIONS {
                return Err(damaged("it has too many abbreviations"));
            }
            match entry {
                Some(Entry::Record(record::SET_BLOCK)) => subject = stream.fields().next()?,
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }
}

pub enum Entry<'a> {
    Block(Block<'a>),
    Record(u64),
}

/// The contents of one block.
pub struct Stream<'a> {
    bits: Bits<'a>,
    width: u8,
    abbreviations: Abbreviations,
    /// The fields of the latest record.
    pub record: Vec<u64>,
    pub blob: &'a [u8],
}

impl<'a> Stream<'a> {
    pub fn open(block: Block<'a>, info: &BlockInfo) -> Stream<'a> {
        let abbreviations = info.0.get(&block.id).cloned().unwrap_or_default();
        Stream {
            bits: Bits::new(block.bytes),
            width: block.width,
            abbreviations,
            record: Vec::with_capacity(USUAL_FIELDS),
            blob: &[],
        }
    }

    /// The blocks that follow a file's magic number. Padding may follow them.
    pub fn outermost_blocks(bytes: &'a [u8]) -> Result<Vec<Block<'a>>> {
        let mut stream = Stream::open(Block { id: 0, width: 2, bytes }, &BlockInfo::default());
        let mut blocks = vec![];
        while stream.bits.left() >= 64 && stream.bits.fixed(2)? == entry::ENTER_BLOCK {
            blocks.push(stream.skip_block()?);
        }
        Ok(blocks)
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'a>>> {
        loop {
            match self.bits.fixed(self.width)? {
                entry::END_BLOCK => return Ok(None),
                entry::ENTER_BLOCK => return Ok(Some(Entry::Block(self.skip_block()?))),
                entry::DEFINE_ABBREVIATION => Rc::make_mut(&mut self.abbreviations).push(self.bits.abbreviation()?),
                number => return Ok(Some(Entry::Record(self.read_record(number)?))),
            }
        }
    }

    /// The code of the next record. Inner blocks are passed over.
    pub fn next_record(&mut self) -> Result<Option<u64>> {
        loop {
            match self.next()? {
                Some(Entry::Block(_)) => {}
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.record)
    }

    fn skip_block(&mut self) -> Result<Block<'a>> {
        let (id, width) = (self.bits.variable(8)?, self.bits.variable(4)?);
        self.bits.align();
        let words = self.bits.fixed(32)? as usize;
        if !(2..=32).contains(&width) {
            return Err(damaged("a block is malformed"));
        }
        Ok(Block { id, width: width as u8, bytes: self.bits.aligned_bytes(words.saturating_mul(4))? })
    }

    fn read_record(&mut self, number: u64) -> Result<u64> {
        let bits = &mut self.bits;
        let record = &mut self.record;
        record.clear();
        if number == entry::UNABBREVIATED {
            let code = bits.variable(6)?;
            return bits.array(Encoding::Variable(6), record).map(|()| code);
        }
        let abbreviation = self.abbreviations.get((number - entry::FIRST_ABBREVIATION) as usize);
        let abbreviation = abbreviation.ok_or_else(|| damaged("a record uses an undefined abbreviation"))?;
        let code = bits.scalar(abbreviation[0])?;
        let mut rest = &abbreviation[1..];
        loop {
            match *rest {
                [] => return Ok(code),
                [Encoding::Array, element] if !matches!(element, Encoding::Literal(_)) => {
                    return bits.array(element, record).map(|()| code);
                }
                [Encoding::Blob, ..] => self.blob = bits.count().and_then(|count| bits.aligned_bytes(count))?,
                [encoding, ..] => record.push(bits.scalar(encoding)?),
            }
            rest = &rest[1..];
        }
    }
}

/// The fields of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(too_short)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*taken)
    }

    pub fn take(&mut self, count: u64) -> Result<Fields<'r>> {
        self.0.split_off(..count as usize).map(Fields).ok_or_else(too_short)
    }

    /// A field further on, or 0 where an older version ends before it.
    pub fn peek(&self, position: usize) -> u64 {
        self.0.get(position).copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(self) -> impl Iterator<Item = u8> {
        self.0.iter().map(|&field| field as u8)
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(&self.bytes().collect::<Vec<_>>()).into_owned()
    }

    pub fn terminated_text(&mut self) -> Result<String> {
        let text = self.take(self.0.iter().position(|&field| field == 0).ok_or_else(too_short)? as u64)?.text();
        self.next().map(|_| text)
    }

    pub fn counted_text(&mut self) -> Result<String> {
        self.next().and_then(|count| self.take(count)).map(Fields::text)
    }

    /// Steps over the two bounds of a range of integers.
    pub fn skip_range(&mut self, bits: u64) -> Result<()> {
        let count = if bits <= 64 { 2 } else { self.next().map(|words| (words >> 32) + (words & 0xffff_ffff))? };
        self.take(count).map(drop)
    }
}

#[cold]
fn too_short() -> Diagnostic {
    damaged("a record has too few fields")
}

/// Records that are kept as they are until something asks for them.
#[derive(Default)]
pub struct Pool(Vec<u64>);

impl Pool {
    pub fn keep(&mut self, fields: Fields) -> Range<usize> {
        self.0.extend_from_slice(fields.0);
        self.0.len() - fields.0.len()..self.0.len()
    }

    pub fn get(&self, range: &Range<usize>) -> Fields<'_> {
        Fields(&self.0[range.clone()])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }
}
