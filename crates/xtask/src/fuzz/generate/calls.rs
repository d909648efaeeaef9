//! Helper functions, and calls of them: direct, through a pointer, and recursive.

use super::types::{I1, RECORD};
use super::{Company, Scope, Writer};

impl Writer {
    /// In a call or a definition.
    fn arguments(&self, [given, copied, private, passed, record, count]: [&str; 6]) -> String {
        let ty = self.passed;
        let extension = if self.passed.to_string() == "i8" { "signext" } else { "" };
        let (space, common) = if self.amd.is_some() { ("addrspace(5)", ", ptr %common") } else { ("", "") };
        format!(
            "ptr {given}, ptr {space} byval([16 x i32]) align 16 {copied}, ptr noalias {private}, ptr %input, \
             {ty} {extension} {passed}, {RECORD} {record}, i32 {count}, i32 %tid{common}"
        )
    }

    pub(super) fn helper(&mut self) {
        let number = self.helpers.len();
        let inlining = self.pick(&["", "", "noinline"]);
        let company = match self.random.u32(..4) {
            0 => Company::Block,
            1 if self.amd.is_some() => Company::Lanes,
            _ => Company::Unknown,
        };
        let copy = if self.amd.is_some() { "%copy.own" } else { "%copy" };
        let ty = self.passed;
        let params = self.arguments(["%given", copy, "%lent", "%passed", "%whole", "%n"]);
        put!(self, "define internal {{ {ty}, {RECORD} }} @helper{number}({params}) convergent {inlining} {{");
        if self.amd.is_some() {
            put!(self, "%copy = addrspacecast ptr addrspace(5) {copy} to ptr");
        }
        let end = self.name();
        let exits = if company == Company::Block { Vec::new() } else { vec![end.clone()] };
        self.scope = Scope { company, values: vec![(ty, "%passed".to_owned())], exits, ..Scope::default() };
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
        self.helpers.push(company);
    }

    pub(super) fn call(&mut self) {
        let callable = |company: Company| -> Vec<String> {
            let numbers = (0..self.helpers.len()).filter(|&number| self.helpers[number] <= company);
            numbers.map(|number| format!("@helper{number}")).collect()
        };
        let direct = callable(self.scope.company);
        let indirect = callable(Company::Unknown);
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
        let copied =
            if self.amd.is_some() { self.pick(&["%array.own", "%record.own"]).to_owned() } else { self.region() };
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
