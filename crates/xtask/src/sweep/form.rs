//! The lines of `forms.txt`, and the kernels that they stand for.

use anyhow::{Context, Result};
use warpsmith_ptx::{PtxTarget, Version};

use super::values::Operand;

const NAMES: [&str; 4] = ["a", "b", "c", "e"];

pub struct Line<'a> {
    /// None where the machine is known to differ.
    pub digest: Option<&'a str>,
    pub text: &'a str,
}

/// One instruction, or a few, with the kinds of value that go in and come out.
pub struct Form {
    pub result: Operand,
    pub operands: Vec<Operand>,
    pub ptx: String,
}

impl<'a> Line<'a> {
    pub fn all(file: &'a str) -> impl Iterator<Item = Line<'a>> {
        let lines = file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
        lines.map(|(digest, text)| Line { digest: (digest != "inexact").then_some(digest), text: text.trim_start() })
    }

    pub fn forms(&self) -> Result<Vec<Form>> {
        let form = |text: &String| Form::parse(text).with_context(|| format!("cannot read `{text}`"));
        expand(self.text).iter().map(form).collect()
    }
}

/// `<x|y>` is either. `<T=x|y>` is too, and each later `<T>` is then the same.
fn expand(text: &str) -> Vec<String> {
    let Some((before, (choice, after))) =
        text.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    else {
        return vec![text.to_owned()];
    };
    let (name, choices) = choice.split_once('=').unwrap_or(("", choice));
    let chosen = |choice: &str| expand(&format!("{before}{choice}{}", after.replace(&format!("<{name}>"), choice)));
    choices.split('|').flat_map(chosen).collect()
}

impl Form {
    fn parse(text: &str) -> Option<Form> {
        let (kinds, ptx) = text.split_once(" : ")?;
        let mut operands = kinds.split_whitespace().map(Operand::parse).collect::<Option<Vec<_>>>()?;
        let result = operands.remove(0);
        let usual: String = NAMES[..operands.len()].iter().map(|name| format!(", ${name}")).collect();
        Some(Form {
            result,
            operands,
            ptx: if ptx.contains(';') { ptx.to_owned() } else { format!("{ptx} $d{usual};") },
        })
    }

    /// The bytes of each operand, for every thread.
    pub fn inputs(&self, threads: usize) -> Vec<Vec<u8>> {
        let column = |(position, operand): (usize, &Operand)| operand.column(position, self.operands.len(), threads);
        self.operands.iter().enumerate().map(column).collect()
    }

    fn kernel(&self, index: usize) -> String {
        let named = [("d", &self.result)].into_iter().chain(NAMES.into_iter().zip(&self.operands));
        let mut parameters = Vec::new();
        let mut body = self.ptx.clone();
        let mut loads = String::new();
        let mut stores = String::new();
        for (name, operand) in named {
            let bits = operand.register_bits();
            let count = operand.registers;
            let size = operand.bytes();
            parameters.push(format!(".param .u64 all_{name}"));
            loads += &format!(".reg .b{bits} %{name}<{count}>; .reg .b64 %at_{name};\n");
            loads += &format!(
                "ld.param.u64 %at_{name}, [all_{name}]; mad.wide.u32 %at_{name}, %thread, {size}, %at_{name};\n"
            );
            for at in 0..count {
                let register = format!("%{name}{at}");
                let place = format!("[%at_{name}+{}]", at * size / count);
                match name {
                    "d" => stores += &format!("st.b{bits} {place}, {register};\n"),
                    _ => loads += &format!("ld.b{bits} {register}, {place};\n"),
                }
            }
            let registers = (0..count).map(|at| format!("%{name}{at}")).collect::<Vec<_>>().join(", ");
            body = body.replace(&format!("${name}"), &if count == 1 { registers } else { format!("{{{registers}}}") });
        }
        let parameters = parameters.join(", ");
        let pool = if body.contains("%pool") || body.contains("%mine") { POOL } else { "" };
        format!(".visible .entry k{index}({parameters}) {{\n{PROLOGUE}{pool}{loads}{body}\n{stores}}}\n")
    }
}

const PROLOGUE: &str = "\
.reg .pred %p, %q; .reg .b16 %h, %i; .reg .b32 %t, %u, %v, %thread; .reg .b64 %w, %x;
mov.u32 %t, %ctaid.x; mov.u32 %u, %tid.x; mad.lo.u32 %thread, %t, 64, %u;
";

/// Gives each warp 1 KiB of shared memory at `%pool`, in which no two half-words are equal. 32 bytes of it are `%mine`.
const POOL: &str = "\
.shared .align 128 .b8 pool[2048]; .reg .b32 %pool, %mine;
mov.u32 %mine, pool; and.b32 %t, %u, 32; mad.lo.u32 %pool, %t, 32, %mine; mad.lo.u32 %mine, %u, 32, %mine; mov.u32 %t, 0;
FILL: mad.lo.u32 %v, %u, 16, %t; mul.lo.u32 %v, %v, 0x9e37; cvt.u16.u32 %h, %v; mad.lo.u32 %v, %t, 2, %mine;
st.shared.b16 [%v], %h; add.u32 %t, %t, 1; setp.lt.u32 %p, %t, 16; @%p bra FILL; bar.sync 0;
";

/// The lowest that has every form.
pub fn usual_target() -> PtxTarget {
    PtxTarget { arch: "sm_90".parse().expect("sm_90 is an architecture"), version: Version::new(8, 7) }
}

pub fn module_for(PtxTarget { arch, version }: PtxTarget, forms: &[Form]) -> String {
    let kernels: String = forms.iter().enumerate().map(|(index, form)| form.kernel(index)).collect();
    format!(".version {version}\n.target {arch}\n.address_size 64\n{kernels}")
}
