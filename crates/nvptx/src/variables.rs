//! The declarations of a module's variables.

use warpsmith_base::{Diagnostic, Result, little_endian};
use warpsmith_intrinsics::space;
use warpsmith_ir::{Initializer, Linkage, Relocation, SecondaryMap, Space, SymbolId, Variable, VariableRole};
use warpsmith_ptx::Version;

use crate::abi::MAX_DECLARED_ALIGN;
use crate::features::Since;
use crate::module::{self, Emitter};
use crate::spaces::{home_space, space_name};
use crate::text::{Offset, Text};

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Untouched,
    Started,
    /// Started, and declared ahead because it is on a cycle.
    Announced,
    Written,
}

impl Emitter<'_> {
    /// An initialiser may name only what is declared before it, so each variable follows those that it points to.
    pub(crate) fn variables(&self, out: &mut String, version: &mut Version) -> Result<()> {
        let context = &self.module.context;
        let mut progress = SecondaryMap::<SymbolId, Progress>::new();
        let mut stack: Vec<_> = context.symbols.keys().rev().map(|symbol| (symbol, false)).collect();
        while let Some((symbol, is_ready)) = stack.pop() {
            let Some(variable) = context.variable(symbol) else { continue };
            let written = match (is_ready, progress[symbol]) {
                (true, state) => {
                    progress[symbol] = Progress::Written;
                    self.variable(symbol, variable, state == Progress::Announced, out, version)
                }
                (false, Progress::Untouched) => {
                    progress[symbol] = Progress::Started;
                    stack.push((symbol, true));
                    let targets = variable.initializer.iter().flat_map(|initializer| &initializer.relocations);
                    stack.extend(targets.map(|relocation| (relocation.symbol, false)));
                    Ok(())
                }
                (false, Progress::Started) => {
                    progress[symbol] = Progress::Announced;
                    self.head(symbol, variable, ".extern ", out).map(|_| out.push_str(";\n"))
                }
                (false, _) => Ok(()),
            };
            written.map_err(|error| error.or_at(context.symbols[symbol].span))?;
        }
        Ok(())
    }

    fn variable(
        &self,
        symbol: SymbolId,
        variable: &Variable,
        is_announced: bool,
        out: &mut String,
        version: &mut Version,
    ) -> Result<()> {
        let linkage = match self.module.context.symbols[symbol].linkage {
            _ if variable.initializer.is_none() => ".extern ",
            // ptxas lets no private variable follow a declaration, and a weak one comes closest.
            Linkage::Internal if is_announced => ".weak ",
            _ if variable.space == space::SHARED => "",
            linkage => module::linkage(linkage),
        };
        let unit = self.head(symbol, variable, linkage, out)?;
        let is_blank = |initializer: &&Initializer| initializer.bytes.is_empty() && initializer.relocations.is_empty();
        if let Some(initializer) = variable.initializer.as_ref().filter(|initializer| !is_blank(initializer)) {
            if variable.space == space::SHARED {
                return Err(Diagnostic::new("a variable in shared memory cannot have an initial value"));
            }
            if unit == 1 && !initializer.relocations.is_empty() {
                *version = self
                    .features
                    .require(Since(50, 71), "an unaligned or partial address in an initialiser")?
                    .max(*version);
            }
            self.initializer(initializer, unit, out)?;
        }
        out.push_str(";\n");
        Ok(())
    }

    /// All but the initial value. Gives the size of the array's elements.
    fn head(&self, symbol: SymbolId, variable: &Variable, linkage: &str, out: &mut String) -> Result<usize> {
        let space = home_space(variable.space);
        let name = &*self.names[symbol];
        if !matches!(space, space::GLOBAL | space::SHARED | space::CONSTANT) {
            return Err(Diagnostic::new(format!("a module's variable cannot be in address space {}", space.0)));
        }
        if variable.align.bytes() > MAX_DECLARED_ALIGN {
            return Err(Diagnostic::new("a variable's alignment is over the limit of 2 GiB"));
        }
        (linkage, space_name(space)?).put(out);
        let handle = match variable.role {
            VariableRole::Data => None,
            VariableRole::Managed => {
                out.push_str(" .attribute(.managed)");
                None
            }
            VariableRole::Texture => Some(" .texref "),
            VariableRole::Surface => Some(" .surfref "),
            VariableRole::Sampler => Some(" .samplerref "),
        };
        if let Some(handle) = handle {
            (handle, name).put(out);
            return Ok(1);
        }
        let relocations = variable.initializer.as_ref().map_or(&[][..], |initializer| &initializer.relocations);
        let is_word = |relocation: &Relocation| relocation.offset.is_multiple_of(8) && relocation.size == 8;
        let in_words = !relocations.is_empty() && variable.size.is_multiple_of(8) && relocations.iter().all(is_word);
        let (element, unit) = if in_words {
            (" .u64 ", 8)
        } else if relocations.is_empty() {
            (" .b8 ", 1)
        } else {
            (" .u8 ", 1)
        };
        let count = (variable.initializer.is_some() || variable.size > 0).then_some(variable.size.max(1) / unit);
        (" .align ", variable.align.bytes().max(unit), element, name, "[", count, "]").put(out);
        Ok(unit as usize)
    }

    /// Trailing zeros are left out, as PTX fills them in.
    fn initializer(&self, initializer: &Initializer, unit: usize, out: &mut String) -> Result<()> {
        let end_of = |relocation: &Relocation| (relocation.offset + relocation.size) as usize;
        let end = initializer.bytes.len().max(initializer.relocations.last().map_or(0, end_of));
        let mut relocations = initializer.relocations.iter().peekable();
        for offset in (0..end).step_by(unit) {
            out.push_str(if offset == 0 { " = {" } else { ", " });
            while relocations.next_if(|relocation| end_of(relocation) <= offset).is_some() {}
            match relocations.peek().filter(|relocation| relocation.offset as usize <= offset) {
                Some(relocation) if unit == 1 => {
                    ("0xFF", "00".repeat(offset - relocation.offset as usize), "(").put(out);
                    self.address(relocation, out)?;
                    out.push(')');
                }
                Some(relocation) => self.address(relocation, out)?,
                None => {
                    let rest = initializer.bytes.get(offset..).unwrap_or_default();
                    little_endian(&rest[..unit.min(rest.len())]).put(out);
                }
            }
        }
        out.push('}');
        Ok(())
    }

    fn address(&self, relocation: &Relocation, out: &mut String) -> Result<()> {
        let name = &*self.names[relocation.symbol];
        let offset = Offset(relocation.addend);
        match self.module.context.variable(relocation.symbol) {
            Some(variable) if variable.space == space::SHARED => {
                return Err(Diagnostic::new(format!(
                    "`{name}` is in shared memory, so it has no address before a launch"
                )));
            }
            Some(_) if relocation.ty.space() == Space::GENERIC => ("generic(", name, ")", offset).put(out),
            _ => (name, offset).put(out),
        }
        Ok(())
    }
}
