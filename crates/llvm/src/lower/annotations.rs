//! What clang drops of CUDA, such as `__managed__`. Our headers spell it `annotate("warpsmith.KEY", NUMBERS...)`, which
//! reaches us in `llvm.global.annotations`. The keys are those of `!nvvm.annotations`.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Context, SymbolId};

use super::{Constant, ConstantKind, annotate};

#[derive(Default)]
pub struct Annotations {
    list: Option<Constant>,
    /// The variables in the section for metadata, which hold the keys and the numbers.
    parts: FxHashMap<SymbolId, Constant>,
}

impl Annotations {
    /// Keeps a variable's initialiser if it is the list of annotations.
    pub fn note_list(&mut self, name: &str, initializer: Option<&Constant>) {
        if name == "llvm.global.annotations" {
            self.list = initializer.cloned();
        }
    }

    /// Keeps the initialiser of a variable in the section for metadata.
    pub fn note_part(&mut self, symbol: SymbolId, initializer: Option<Constant>) {
        self.parts.extend(initializer.map(|initializer| (symbol, initializer)));
    }

    pub fn apply(&self, context: &mut Context) {
        let Some(Constant { kind: ConstantKind::Members(entries), .. }) = &self.list else { return };
        for (symbol, key, numbers) in entries.iter().filter_map(|entry| self.read(entry)) {
            annotate(context, symbol, key, &numbers);
        }
    }

    fn read(&self, entry: &Constant) -> Option<(SymbolId, &str, Vec<u64>)> {
        let ConstantKind::Members(fields) = &entry.kind else { return None };
        let [target, text, _file, _line, arguments] = &fields[..] else { return None };
        let part = |pointer: &Constant| Some(&self.parts.get(&pointer.symbol()?)?.kind);
        let ConstantKind::Bytes(text) = part(text)? else { return None };
        let key = str::from_utf8(text).ok()?.strip_prefix("warpsmith.")?.trim_end_matches('\0');
        let number = |member: &Constant| if let ConstantKind::Bits(bits) = member.kind { Some(bits) } else { None };
        let numbers = match part(arguments) {
            Some(ConstantKind::Members(members)) => members.iter().map(number).collect::<Option<_>>()?,
            _ => vec![0],
        };
        Some((target.symbol()?, key, numbers))
    }
}
