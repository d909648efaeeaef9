//! Variables, aliases and the headers of functions.

use warpsmith_ir::{Linkage, Type};

use super::stream::Record;
use super::{Writer, stored_alignment};
use crate::bitcode::codes::{module, variable};
use crate::form::{Attachment, Function, Symbol, SymbolKind, Variable};
use crate::names;

const APPENDING: u64 = 2;
/// Sections are counted from 1, and the module has only this one.
const METADATA_SECTION: u64 = 1;

impl Writer<'_> {
    pub(super) fn symbol(&mut self, symbol: &Symbol) {
        let linkage = match symbol.linkage {
            Linkage::External => 0,
            Linkage::Internal => 3,
            Linkage::Weak => 16,
            Linkage::WeakEquivalent => 17,
            Linkage::Duplicated => 19,
        };
        let (code, fields) = match &symbol.kind {
            SymbolKind::Variable(variable) => (module::VARIABLE, self.variable(variable, linkage)),
            SymbolKind::Retained(array) => {
                let [ty, value] = self.typed_constant(array);
                (module::VARIABLE, vec![ty, variable::EXPLICIT_TYPE, value + 1, APPENDING, 0, METADATA_SECTION])
            }
            SymbolKind::Alias(target) => {
                let [pointer, target] = self.typed_constant(target);
                let space = self.types.items[pointer as usize].fields[0];
                (module::ALIAS, vec![self.ir_type(Type::I8), space, target, linkage])
            }
            SymbolKind::Function(function) => (module::FUNCTION, self.function(function, linkage)),
        };
        let name = [self.names.len() as u64, symbol.name.len() as u64];
        self.symbols.push(Record::new(code, name.into_iter().chain(fields)));
        self.names.extend(symbol.name.bytes());
    }

    fn variable(&mut self, found: &Variable, linkage: u64) -> Vec<u64> {
        let ty = self.ty(&found.ty);
        let constness = if found.is_constant { variable::IS_CONSTANT } else { 0 };
        let kind = u64::from(found.space.0) << variable::SPACE_SHIFT | variable::EXPLICIT_TYPE | constness;
        let initializer = found.initializer.as_ref().map_or(0, |value| self.constant(ty, value) + 1);
        let align = stored_alignment(found.align);
        vec![ty, kind, initializer, linkage, align, 0, 0, 0, 0, found.externally_initialized.into()]
    }

    fn function(&mut self, function: &Function, linkage: u64) -> Vec<u64> {
        let ty = self.function_type(&function.signature);
        let convention = if function.is_kernel { names::kernel_convention(self.ir_types.target.vendor).1 } else { 0 };
        let attributes = self.attribute_list(&function.signature);
        function.body.iter().for_each(|body| self.body(body));
        if let (Some(node), Some(body)) = (function.required_size, self.bodies.last_mut()) {
            body.own_attachment = Some([Attachment::RequiredSize as u64, node as u64]);
        }
        vec![ty, convention, function.body.is_none().into(), linkage, attributes, 0, 0, 0]
    }
}
