//! Kernel descriptors, as `.amdhsa_kernel` wherever that gives the same bytes, symbols and relocation.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Printer;
use crate::descriptor::{Directives, ENTRY, SIZE};
use crate::isa::Generation;
use crate::object::{Anchor, Binding, CodeObject, Descriptor, Home, RelocationKind, SymbolKind, Visibility};
use crate::text::Text;

pub struct Kernel {
    pub descriptor: usize,
    pub code: Option<usize>,
    pub wave64: bool,
    /// Or why the descriptor has to be printed as bytes.
    pub directives: Result<Directives, String>,
    same_binding: bool,
    same_visibility: bool,
}

impl Kernel {
    /// Whether the binding and the visibility of `symbol` may be printed before the descriptor.
    pub fn inherited(&self, symbol: usize) -> (bool, bool) {
        let is_copied = self.directives.is_ok() && symbol != self.descriptor;
        (self.same_binding || !is_copied, self.same_visibility || !is_copied)
    }
}

pub fn find(object: &CodeObject) -> FxHashMap<usize, Rc<Kernel>> {
    let by_name = object.symbols_by_name();
    let mut places: Vec<(Home, u64)> = object.symbols.iter().map(|symbol| (symbol.home, symbol.value)).collect();
    places.sort_unstable();
    let mut kernels = FxHashMap::default();
    for found in object.descriptors() {
        let descriptor = &object.symbols[found.symbol];
        let code = by_name.get(found.kernel_name).copied();
        let up_to = |offset: u64| places.partition_point(|&place| place < (descriptor.home, offset));
        let is_alone = up_to(descriptor.value + SIZE as u64) == up_to(descriptor.value + 1)
            && by_name.get(&*descriptor.name) == Some(&found.symbol);
        let directives = match code {
            Some(code) if is_alone => {
                check_entry(object, &found, code).and_then(|()| Directives::exactly(object.target, found.bytes))
            }
            Some(_) => Err("another symbol lies inside it, or has its name".to_owned()),
            None => Err("the object has no symbol for its kernel".to_owned()),
        };
        let kernel = Rc::new(Kernel {
            descriptor: found.symbol,
            code,
            wave64: !Directives::decode(object.target, found.bytes).is_wave32(),
            directives,
            same_binding: code.is_some_and(|code| object.symbols[code].binding == descriptor.binding),
            same_visibility: code.is_some_and(|code| object.symbols[code].visibility == descriptor.visibility),
        });
        kernels.extend(code.map(|code| (code, kernel.clone())));
        kernels.insert(found.symbol, kernel);
    }
    kernels
}

/// Checks that the symbols and the relocation are as the directive makes them.
fn check_entry(object: &CodeObject, found: &Descriptor, code: usize) -> Result<(), String> {
    let descriptor = &object.symbols[found.symbol];
    let kernel = &object.symbols[code];
    let inside = object.sections[found.section].relocations_in(descriptor.value..descriptor.value + SIZE as u64);
    let leads_to_kernel = |anchor: Anchor, addend: i64| match (anchor, kernel.home) {
        (Anchor::Section(section), Home::Section(home)) => {
            section == home
                && kernel.binding == Binding::Local
                && addend as u64 == kernel.value.wrapping_add(ENTRY.start as u64)
        }
        _ => anchor == Anchor::Symbol(code as u32) && addend == ENTRY.start as i64,
    };
    let is_usual = matches!(inside, [entry] if entry.offset == descriptor.value + ENTRY.start as u64
        && entry.kind == RelocationKind::Rel64 && leads_to_kernel(entry.anchor, entry.addend));
    if !is_usual {
        Err("its entry point is not the kernel that it is named after".to_owned())
    } else if kernel.visibility == Visibility::Default
        || descriptor.kind != SymbolKind::OBJECT
        || kernel.name.ends_with(b".kd")
    {
        Err("the directive would change its symbol or its kernel's".to_owned())
    } else {
        Ok(())
    }
}

impl Printer<'_> {
    pub(super) fn descriptor(&mut self, kernel: &Kernel, code: usize, directives: &Directives) {
        self.declare(code);
        self.directive(".amdhsa_kernel", code, "");
        let stores_sgprs = self.isa.generation() < Generation::Gfx10;
        for &(name, value) in &directives.values {
            self.out.add("\t.amdhsa_").add(name).add(" ").decimal(value);
            self.out.push_str(if name == "next_free_sgpr" && !stores_sgprs { " ; not stored\n" } else { "\n" });
        }
        self.out.push_str(".end_amdhsa_kernel\n");
        let [descriptor, code_symbol] = [kernel.descriptor, code].map(|index| &self.object.symbols[index]);
        if !kernel.same_binding {
            [code, kernel.descriptor].into_iter().for_each(|symbol| self.binding(symbol));
        }
        if !kernel.same_visibility && code_symbol.visibility != Visibility::Protected {
            self.visibility(code);
        }
        if descriptor.visibility != code_symbol.visibility {
            self.visibility(kernel.descriptor);
        }
    }
}
