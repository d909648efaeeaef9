//! Attributes. A function or a call names a list of groups, and each group is for one of its slots.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_base::Result;
use warpsmith_ir::{Align, Effects};

use super::stream::{Fields, Pool, Stream, damaged};
use super::types::TypeTable;
use crate::bitcode::codes::{attribute, attribute_name};
use crate::lower::{FunctionAttributes, ParamAttributes};

#[derive(Default)]
pub struct AttributeTable {
    pool: Pool,
    groups: FxHashMap<u64, Range<usize>>,
    lists: Vec<Range<usize>>,
    decoded: FxHashMap<u64, Rc<Attributes>>,
}

#[derive(Default)]
pub struct Attributes {
    pub function: FunctionAttributes,
    /// Slot 0 is the result, and the parameters follow.
    slots: FxHashMap<u64, Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    attributes: ParamAttributes,
    /// Before LLVM 9, `byval` had no type but its pointer's.
    copies_pointee: bool,
}

enum Attribute {
    Plain(u64),
    Number(u64, u64),
    Type(u64, u64),
    Text(String, String),
    Other,
}

impl Attributes {
    pub fn result(&self) -> ParamAttributes {
        self.slots.get(&0).copied().unwrap_or_default().attributes
    }

    /// `ty` is the number of the parameter's type.
    pub fn param(&self, position: usize, ty: u64, types: &TypeTable) -> ParamAttributes {
        let Slot { mut attributes, copies_pointee } =
            self.slots.get(&(position as u64 + 1)).copied().unwrap_or_default();
        if copies_pointee {
            attributes.pass_by_value(types.pointee(ty).and_then(|pointee| types.value(pointee).ok()));
        }
        attributes
    }
}

impl AttributeTable {
    pub fn read_groups(&mut self, mut stream: Stream) -> Result<()> {
        while stream.next_record()?.is_some() {
            let mut fields = stream.fields();
            self.groups.insert(fields.next()?, self.pool.keep(fields));
        }
        Ok(())
    }

    pub fn read_lists(&mut self, mut stream: Stream) -> Result<()> {
        while stream.next_record()?.is_some() {
            self.lists.push(self.pool.keep(stream.fields()));
        }
        Ok(())
    }

    /// Lists are counted from 1, and 0 is the empty one.
    pub fn list(&mut self, number: u64, types: &TypeTable) -> Result<Rc<Attributes>> {
        if let Some(known) = self.decoded.get(&number) {
            return Ok(known.clone());
        }
        let undefined = || damaged("an attribute is undefined");
        let list = if number == 0 { &(0..0) } else { self.lists.get(number as usize - 1).ok_or_else(undefined)? };
        let mut attributes = Attributes::default();
        for group in self.pool.get(list).0 {
            let mut fields = self.pool.get(self.groups.get(group).ok_or_else(undefined)?);
            let slot = fields.next()?;
            while !fields.is_empty() {
                match (slot, next_attribute(&mut fields)?) {
                    (attribute::FUNCTION_SLOT, found) => add_to_function(&mut attributes.function, found),
                    (_, found) => add_to_slot(attributes.slots.entry(slot).or_default(), found, types),
                }
            }
        }
        Ok(self.decoded.entry(number).or_insert(attributes.into()).clone())
    }
}

fn next_attribute(fields: &mut Fields) -> Result<Attribute> {
    Ok(match fields.next()? {
        attribute::PLAIN | attribute::WITHOUT_TYPE => Attribute::Plain(fields.next()?),
        attribute::NUMBER => Attribute::Number(fields.next()?, fields.next()?),
        attribute::TYPE => Attribute::Type(fields.next()?, fields.next()?),
        attribute::KEY => Attribute::Text(fields.terminated_text()?, String::new()),
        attribute::KEY_AND_VALUE => Attribute::Text(fields.terminated_text()?, fields.terminated_text()?),
        attribute::RANGE => {
            let [_, bits] = fields.array()?;
            fields.skip_range(bits).map(|()| Attribute::Other)?
        }
        attribute::RANGES => {
            let [_, count, bits] = fields.array()?;
            (0..count).try_for_each(|_| fields.skip_range(bits)).map(|()| Attribute::Other)?
        }
        _ => return Err(damaged("an attribute is malformed")),
    })
}

fn add_to_function(attributes: &mut FunctionAttributes, found: Attribute) {
    // Each kind of memory has two bits: read, then written. The top byte is a version.
    const READ: u64 = 0x0055_5555_5555_5555;
    match found {
        Attribute::Plain(code) => attributes.add(attribute_name(code).unwrap_or_default()),
        Attribute::Text(key, value) => attributes.add_string(&key, &value),
        Attribute::Number(attribute::MEMORY, bits) if bits & READ << 1 == 0 => {
            attributes.memory = Some(if bits & READ == 0 { Effects::empty() } else { Effects::READS });
        }
        _ => {}
    }
}

fn add_to_slot(slot: &mut Slot, found: Attribute, types: &TypeTable) {
    let attributes = &mut slot.attributes;
    match found {
        Attribute::Plain(attribute::BY_VALUE) => slot.copies_pointee = true,
        Attribute::Plain(code) => attributes.add(attribute_name(code).unwrap_or_default()),
        Attribute::Text(key, _) => attributes.add(&key),
        Attribute::Number(attribute::ALIGN, bytes @ 1..) => attributes.align = Some(Align::of(bytes)),
        Attribute::Number(attribute::STACK_ALIGN, bytes @ 1..) => attributes.stack_align = Some(Align::of(bytes)),
        Attribute::Type(attribute::BY_VALUE, ty) => attributes.pass_by_value(types.value(ty).ok()),
        Attribute::Type(attribute::BY_REFERENCE, ty) => attributes.by_reference = types.value(ty).ok(),
        Attribute::Type(code, _) => attributes.add(attribute_name(code).unwrap_or_default()),
        _ => {}
    }
}
