//! One pass over a module that steps over all its blocks, and finds its symbols and their names.

use std::borrow::Cow;
use std::ops::Range;

use warpsmith_base::{Diagnostic, Result};
use warpsmith_ir::Linkage;

use super::stream::{Block, BlockInfo, Entry, Fields, Stream, damaged};
use crate::bitcode::codes::{MAGIC, WRAPPER_MAGIC, block, module, record, variable};

#[derive(Default)]
pub struct Outline<'a> {
    pub info: BlockInfo,
    pub triple: String,
    pub data_layout: String,
    pub asm: String,
    pub sections: Vec<String>,
    /// These are the module's first values.
    pub globals: Vec<Global<'a>>,
    /// All but those of functions.
    pub tables: Vec<Block<'a>>,
    names: Cow<'a, [u8]>,
    /// Before LLVM 5, and so in libdevice, names stood in a table of their own.
    has_string_table: bool,
}

#[derive(Clone)]
pub struct Global<'a> {
    name: Range<usize>,
    pub ty: u64,
    pub space: u64,
    pub linkage: Linkage,
    pub kind: GlobalKind<'a>,
}

#[derive(Clone, Copy)]
pub enum GlobalKind<'a> {
    Variable(VariableRecord),
    Function { convention: u64, attributes: u64, body: Option<Block<'a>> },
    Alias { target: u64 },
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub struct VariableRecord {
    /// Whether the type is that of its address, as in the oldest files.
    pub has_pointer_type: bool,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub initializer: Option<u64>,
    pub align: u64,
    pub section: Option<u64>,
}

impl Global<'_> {
    pub fn is_defined(&self) -> bool {
        !matches!(
            self.kind,
            GlobalKind::Function { body: None, .. } | GlobalKind::Variable(VariableRecord { initializer: None, .. })
        )
    }
}

impl<'a> Outline<'a> {
    pub fn read(file: &'a [u8]) -> Result<Outline<'a>> {
        let blocks = Stream::outermost_blocks(contents(file)?)?;
        let mut outline = Outline::default();
        let mut modules = blocks.iter().filter(|found| found.id == block::MODULE);
        let module = *modules.next().ok_or_else(|| damaged("it holds no module"))?;
        if modules.next().is_some() {
            return Err(Diagnostic::new("this bitcode holds several modules").with_help("give each as a file"));
        }
        for &found in &blocks {
            let mut stream = Stream::open(found, &outline.info);
            match found.id {
                block::IDENTIFICATION => check_epoch(stream)?,
                block::STRINGS => outline.names = stream.next_record().map(|_| stream.blob)?.into(),
                _ => {}
            }
        }
        outline.read_module(module)?;
        if outline.globals.iter().any(|global| global.name.end > outline.names.len()) {
            return Err(damaged("a name lies outside its table"));
        }
        Ok(outline)
    }

    /// Empty for a symbol that has only a number.
    pub fn name(&self, global: usize) -> &[u8] {
        &self.names[self.globals[global].name.clone()]
    }

    fn read_module(&mut self, module: Block<'a>) -> Result<()> {
        let mut stream = Stream::open(module, &self.info);
        let mut awaiting_body = std::collections::VecDeque::new();
        while let Some(entry) = stream.next()? {
            match entry {
                Entry::Record(code) => {
                    if self.record(code, stream.fields())? {
                        awaiting_body.push_back(self.globals.len() - 1);
                    }
                }
                Entry::Block(found) if found.id == block::INFO => self.info.read(found)?,
                Entry::Block(found) if found.id == block::FUNCTION => {
                    let function = awaiting_body.pop_front().ok_or_else(|| damaged("a body has no function"))?;
                    if let GlobalKind::Function { body, .. } = &mut self.globals[function].kind {
                        *body = Some(found);
                    }
                }
                Entry::Block(found) if found.id == block::VALUE_NAMES && !self.has_string_table => {
                    self.read_names(found)?;
                }
                Entry::Block(found) => self.tables.push(found),
            }
        }
        if awaiting_body.is_empty() { Ok(()) } else { Err(damaged("a function's body is missing")) }
    }

    /// Says whether the record is a function whose body will follow.
    fn record(&mut self, code: u64, mut fields: Fields) -> Result<bool> {
        match code {
            module::VERSION => match fields.next()? {
                version @ (1 | 2) => self.has_string_table = version == 2,
                version => return Err(unsupported_format(format!("module version {version}"))),
            },
            module::TRIPLE => self.triple = fields.text(),
            module::DATA_LAYOUT => self.data_layout = fields.text(),
            module::ASM => self.asm = fields.text(),
            module::SECTION => self.sections.push(fields.text()),
            module::VARIABLE | module::FUNCTION | module::ALIAS | module::IFUNC => {
                let [start, length] = if self.has_string_table { fields.array()? } else { [0, 0] };
                let name = start as usize..start.saturating_add(length) as usize;
                let [ty, second, third, linkage] = fields.array()?;
                let (space, kind) = global_kind(code, second, third, fields);
                self.globals.push(Global { name, ty, space, linkage: linkage_of(linkage), kind });
                return Ok(code == module::FUNCTION && third == 0);
            }
            _ => {}
        }
        Ok(false)
    }

    fn read_names(&mut self, table: Block<'a>) -> Result<()> {
        let mut stream = Stream::open(table, &self.info);
        let names = self.names.to_mut();
        while let Some(code) = stream.next_record()? {
            let mut fields = stream.fields();
            let start = names.len();
            let global =
                self.globals.get_mut(fields.next()? as usize).ok_or_else(|| damaged("a name has no symbol"))?;
            fields.take((code == record::NAME_WITH_OFFSET).into())?;
            names.extend(fields.bytes());
            global.name = start..names.len();
        }
        Ok(())
    }
}

/// The address space and the kind. `rest` is what follows the linkage.
fn global_kind<'a>(code: u64, second: u64, third: u64, rest: Fields) -> (u64, GlobalKind<'a>) {
    match code {
        module::FUNCTION if rest.peek(6) != 0 => (0, GlobalKind::Refused("a function's `prologue` data")),
        module::FUNCTION if rest.peek(9) != 0 => (0, GlobalKind::Refused("a function's `prefix` data")),
        module::FUNCTION => {
            let convention = second;
            let attributes = rest.peek(0);
            let space = rest.peek(12);
            (space, GlobalKind::Function { convention, attributes, body: None })
        }
        module::ALIAS => (second, GlobalKind::Alias { target: third }),
        module::IFUNC => (second, GlobalKind::Refused("`ifunc`")),
        _ => (second >> variable::SPACE_SHIFT, variable_kind(second, third, rest)),
    }
}

fn variable_kind<'a>(marks: u64, initializer: u64, rest: Fields) -> GlobalKind<'a> {
    let [align, section, _visibility, thread_local, _unnamed_address, externally_initialized] =
        std::array::from_fn(|position| rest.peek(position));
    if thread_local != 0 {
        return GlobalKind::Refused("`thread_local`");
    }
    GlobalKind::Variable(VariableRecord {
        has_pointer_type: marks & variable::EXPLICIT_TYPE == 0,
        is_constant: marks & variable::IS_CONSTANT != 0,
        externally_initialized: externally_initialized != 0,
        initializer: initializer.checked_sub(1),
        align,
        section: section.checked_sub(1),
    })
}

/// Most linkages have an older code too.
fn linkage_of(code: u64) -> Linkage {
    match code {
        3 | 9 | 13 | 14 => Linkage::Internal,
        11 | 12 | 19 => Linkage::Duplicated,
        10 | 17 => Linkage::WeakEquivalent,
        1 | 4 | 7 | 8 | 16 | 18 => Linkage::Weak,
        _ => Linkage::External,
    }
}

/// What follows the magic number, inside any wrapper.
fn contents(file: &[u8]) -> Result<&[u8]> {
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let wrapped = || file.get(word(8)?..)?.get(..word(12)?);
    let inner = if file.starts_with(WRAPPER_MAGIC) { wrapped() } else { Some(file) };
    inner.and_then(|inner| inner.strip_prefix(MAGIC)).ok_or_else(|| damaged("its header is malformed"))
}

fn check_epoch(mut stream: Stream) -> Result<()> {
    while let Some(code) = stream.next_record()? {
        if let (record::EPOCH, epoch @ 1..) = (code, stream.fields().peek(0)) {
            return Err(unsupported_format(format!("epoch {epoch}")));
        }
    }
    Ok(())
}

fn unsupported_format(what: String) -> Diagnostic {
    Diagnostic::new(format!("bitcode of {what} is not supported")).with_help("that of LLVM 7 to 22 is")
}
