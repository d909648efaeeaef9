//! The directives that give symbols their attributes.

use rustc_hash::FxHashSet;

use super::Printer;
use crate::isa::{Modifier, Register, Special};
use crate::object::{Binding, CodeObject, Home, Symbol, SymbolKind, Visibility};
use crate::syntax::{is_reserved, is_word_byte};
use crate::text::{Text, lossy};

/// A symbol's or a section's name, in quotes if it could be read as anything else.
pub fn spelt(name: &[u8]) -> String {
    let text = lossy(name);
    let is_word = name.iter().all(|&byte| is_word_byte(byte)) && !matches!(name, [] | b"." | b"off");
    let is_number = name.strip_prefix(b".").unwrap_or(name).first().is_some_and(u8::is_ascii_digit);
    let is_register = Register::named(name).is_some() || Special::named(&text).is_some();
    let is_modifier = Modifier::named(text.trim_start_matches("no")).is_some();
    if is_word && !is_number && !is_register && !is_modifier {
        return text.into_owned();
    }
    let mut quoted = String::new();
    quoted.quoted(name);
    quoted
}

/// How each symbol is written. Local symbols from several sources may share a name, and then get a suffix.
pub fn names(object: &CodeObject) -> Vec<String> {
    let owners = object.symbols_by_name();
    let mut taken: FxHashSet<Vec<u8>> = FxHashSet::default();
    let name = |(index, symbol): (usize, &Symbol)| {
        let mut name = symbol.name.to_vec();
        if is_reserved(&name) || owners.get(&*symbol.name) != Some(&index) {
            while owners.contains_key(&*name) || !taken.insert(name.clone()) {
                name.extend(format!(".{index}").bytes());
            }
        }
        spelt(&name)
    };
    object.symbols.iter().enumerate().map(name).collect()
}

impl Printer<'_> {
    pub(super) fn directive(&mut self, directive: &str, symbol: usize, rest: &str) {
        self.out.add(directive).add(" ").add(&self.names[symbol]).add(rest).add("\n");
    }

    pub(super) fn binding(&mut self, index: usize) {
        let symbol = &self.object.symbols[index];
        // Unless it is told otherwise, the assembler drops a `.L` name, and takes what is not yet defined to be global.
        let needs_telling =
            symbol.name.starts_with(b".L") || symbol.home == Home::Undefined || self.kernels.contains_key(&index);
        match symbol.binding {
            Binding::Global => self.directive(".globl", index, ""),
            Binding::Weak => self.directive(".weak", index, ""),
            Binding::Local if needs_telling => self.directive(".local", index, ""),
            Binding::Local => {}
        }
    }

    pub(super) fn visibility(&mut self, index: usize) {
        match self.object.symbols[index].visibility {
            Visibility::Default => {}
            Visibility::Internal => self.directive(".internal", index, ""),
            Visibility::Hidden => self.directive(".hidden", index, ""),
            Visibility::Protected => self.directive(".protected", index, ""),
        }
    }

    /// Prints all of a symbol's attributes but its size, unless that has been done.
    pub(super) fn declare(&mut self, index: usize) {
        if std::mem::replace(&mut self.is_declared[index], true) {
            return;
        }
        let symbol = &self.object.symbols[index];
        // A descriptor copies what its kernel has at that point, so the rest has to wait until after it.
        let (binding, visibility) = self.kernels.get(&index).map_or((true, true), |kernel| kernel.inherited(index));
        if binding {
            self.binding(index);
        }
        if visibility {
            self.visibility(index);
        }
        match symbol.kind {
            SymbolKind::FUNCTION => self.directive(".type", index, ",@function"),
            SymbolKind::OBJECT => self.directive(".type", index, ",@object"),
            SymbolKind(number @ 4..) => self.directive(".type", index, &format!(",@{number}")),
            _ => {}
        }
        if spelt(&symbol.name) != self.names[index] {
            self.directive(".rename", index, String::new().add(", ").quoted(&symbol.name));
        }
    }

    pub(super) fn numeric_size(&mut self, index: usize) {
        if self.object.symbols[index].size > 0 {
            self.directive(".size", index, &format!(", {}", self.object.symbols[index].size));
        }
    }

    /// The symbols that lie in no section.
    pub(super) fn other_symbols(&mut self) {
        self.out.push('\n');
        for (index, symbol) in self.object.symbols.iter().enumerate() {
            let space = || format!(", {}, {}", symbol.size, symbol.value);
            match symbol.home {
                Home::Section(_) => continue,
                Home::Undefined => {}
                Home::Absolute => self.directive(".set", index, &format!(", {}", symbol.value as i64)),
                Home::Common => self.directive(".comm", index, &space()),
                Home::Lds => self.directive(".amdgpu_lds", index, &space()),
            }
            self.declare(index);
            if matches!(symbol.home, Home::Undefined | Home::Absolute) {
                self.numeric_size(index);
            }
        }
        if let Some(symbols) = &self.object.address_significant {
            self.out.push_str(".addrsig\n");
            symbols.iter().for_each(|&symbol| self.directive(".addrsig_sym", symbol as usize, ""));
        }
    }
}
