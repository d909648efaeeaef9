//! Helper functions, and calls of them: direct, through a pointer, and recursive.

use super::types::{I1, RECORD};
use super::{Scope, Writer};

impl Writer {
    /// In a call or a definition.
    fn arguments(&self, [given, copied, private, passed, record, count]: [&str; 6]) -> String {
        let ty = self.passed;
        let extension = if self.passed.to_string() == "i8" { "signext" } else { "" };
        format!(
            "ptr {given}, ptr byval([16 x i32]) align 16 {copied}, ptr noalias {private}, ptr %input, \
             {ty} {extension} {passed}, {RECORD} {record}, i32 {count}, i32 %tid"
        )
    }

    pub(super) fn helper(&mut self) {
        let number = self.helpers.len();
        let inlining = self.pick(&["", "", "noinline"]);
        let is_uniform = self.one_in(4);
        let ty = self.passed;
        let params = self.arguments(["%given", "%copy", "%lent", "%passed", "%whole", "%n"]);
        put!(self, "define internal {{ {ty}, {RECORD} }} @helper{number}({params}) convergent {inlining} {{");
        let end = self.name();
        let exits = if is_uniform { Vec::new() } else { vec![end.clone()] };
        self.scope = Scope { is_uniform, values: vec![(ty, "%passed".to_owned())], exits, ..Scope::default() };
        self.copy_region("%lent", "%input");
        let regions = self.pick(&[&["%given"][..], &["%given", "%copy", "%lent"]]);
        let at_start = self.scope.clone();
        self.body(regions, 4);
        put!(self, "store {RECORD} %whole, ptr %aggregate");
        if self.one_in(5) {
            let [deeper, done] = self.names();
            let goes_on = value!(self, "icmp ugt i32 %n, 5");
            put!(self, "br i1 {goes_on}, label %{deeper}, label %{done}\n{deeper}:");
            let outer = self.scope.clone();
            let less = value!(self, "lshr i32 %n, 1");
            self.call_of(&format!("@helper{number}"), &less);
            self.scope = outer;
            put!(self, "br label %{done}\n{done}:");
        }
        put!(self, "br label %{end}\n{end}:");
        self.scope = at_start;
        let value = self.expression(ty, 2);
        let record = self.record();
        let pair = value!(self, "insertvalue {{ {ty}, {RECORD} }} poison, {ty} {value}, 0");
        let pair = value!(self, "insertvalue {{ {ty}, {RECORD} }} {pair}, {RECORD} {record}, 1");
        put!(self, "ret {{ {ty}, {RECORD} }} {pair}\n}}");
        self.helpers.push(is_uniform);
    }

    pub(super) fn call(&mut self) {
        let callable = |is_uniform: bool| -> Vec<String> {
            let numbers = (0..self.helpers.len()).filter(|&number| is_uniform || !self.helpers[number]);
            numbers.map(|number| format!("@helper{number}")).collect()
        };
        let direct = callable(self.scope.is_uniform);
        let indirect = callable(false);
        let callee = match &indirect[..] {
            [first, second] if self.one_in(3) => {
                value!(self, "select i1 {}, ptr {first}, ptr {second}", self.expression(I1, 1))
            }
            _ if direct.is_empty() => return self.store(),
            _ => self.pick(&direct),
        };
        self.call_of(&callee, "%n");
    }

    fn call_of(&mut self, callee: &str, count: &str) {
        let ty = self.passed;
        let given = self.whole_region();
        let copied = self.region();
        let passed = self.expression(ty, 1);
        let record = self.record();
        let arguments = self.arguments([given, &copied, "%private", &passed, &record, count]);
        let pair = value!(self, "call {{ {ty}, {RECORD} }} {callee}({arguments})");
        let [value, record] = [0, 1].map(|field| value!(self, "extractvalue {{ {ty}, {RECORD} }} {pair}, {field}"));
        put!(self, "store {RECORD} {record}, ptr %aggregate");
        self.assign(value, ty);
        let written = self.read("%private", ty);
        self.assign(written, ty);
    }
}
