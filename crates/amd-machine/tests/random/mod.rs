//! Random cases for gfx1030 that have no races, whose waves part and meet with loads in flight. Some have faults.

use fastrand::Rng;

/// `v2` counts the threads of the grid, `v3` is four times that, and `s12` counts its waves. `v10` to `v15` have data.
const START: &str = "// launch 8 128
v_lshl_add_u32 v2, s2, 7, v0
v_lshlrev_b32 v3, 2, v2
v_lshl_add_u32 v79, v2, 2, 0
v_readfirstlane_b32 s12, v2
s_lshr_b32 s12, s12, 5
.irp register, v10, v11, v12, v13, v14, v15, v16
  v_mov_b32 \\register, v2
.endr
// v10 = 0
// v11 = 0
// v12 = 0
// v13 = 0
// v14 = 0
// v15 = 0
";

struct Writer {
    random: Rng,
    is_wave64: bool,
    labels: usize,
}

pub fn case(seed: u64, is_wave64: bool) -> String {
    START.to_owned() + &Writer { random: Rng::with_seed(seed), is_wave64, labels: 0 }.statements(0)
}

impl Writer {
    fn statements(&mut self, depth: usize) -> String {
        (0..self.random.usize(1..12 / (depth + 1))).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let [to, a, b] = [0; 3].map(|_| format!("v{}", self.random.u32(10..16)));
        let (vcc, exec, bits) = if self.is_wave64 { ("vcc", "exec", 64) } else { ("vcc_lo", "exec_lo", 32) };
        let first = 20 + 4 * depth;
        let saved = if self.is_wave64 { format!("s[{first}:{}]", first + 1) } else { format!("s{first}") };
        let counter = format!("s{}", first + 2);
        self.labels += 1;
        let label = format!("label{}", self.labels);
        let number = self.random.u32(..32);
        match self.random.u32(..if depth < 2 { 14 } else { 10 }) {
            0 => format!("v_xad_u32 {to}, {a}, {b}, s{}", [2, 12][number as usize % 2]),
            1 => format!("v_mad_u32_u24 {to}, {a}, {number}, {b}"),
            2..5 => self.load(&to, vcc),
            // Whether this may use the last load depends on the way that the wave has come.
            5 => format!("global_load_dword v16, v3, s[4:5]\nv_add_nc_u32 {to}, 1, {a}"),
            6 => format!("s_waitcnt vmcnt({})\nv_add_nc_u32 {to}, v16, {a}", number / 24),
            7 => format!("global_store_dword v3, {a}, s[6:7]"),
            8 => format!("global_load_dword {to}, v3, s[6:7]\ns_waitcnt vmcnt(0)"),
            9 if depth == 0 => format!(
                "ds_write_b32 v1, {a}\nsettle\nbarrier\nv_xor_b32 v4, {}, v1\nds_read2_b32 v[4:5], v4 offset1:16\nsettle\n\
                 barrier\nv_add_nc_u32 {to}, v4, v5",
                16 * number
            ),
            9 => format!("v_lshlrev_b32 v4, 2, {a}\nds_bpermute_b32 {to}, v4, {b}\ns_waitcnt lgkmcnt(0)"),
            10 => format!(
                "s_bitcmp0_b32 s12, {}\ns_cbranch_scc1 {label}\n{}{label}:",
                number % 4,
                self.statements(depth + 1)
            ),
            11 => format!(
                "s_and_b32 {counter}, s12, 3\n{label}:\n{}s_sub_u32 {counter}, {counter}, 1\ns_cbranch_scc0 {label}",
                self.statements(depth + 1)
            ),
            _ => format!(
                "v_and_b32 v4, 127, {a}\nv_cmp_lt_u32 {vcc}, {}, v4\ns_and_saveexec_b{bits} {saved}, {vcc}\n\
                 s_cbranch_execz {label}\n{}{label}:\ns_mov_b{bits} {exec}, {saved}",
                3 * number,
                self.statements(depth + 1)
            ),
        }
    }

    /// From the buffer that counts, and now and then from just outside it.
    fn load(&mut self, to: &str, vcc: &str) -> String {
        let offsets = match self.random.u32(..4) {
            0 => format!("v_and_b32 v4, 0xffc, {to}"),
            1 => "v_and_b32 v4, 0xfc0, v3".into(),
            2 => "v_lshlrev_b32 v4, 1, v1".into(),
            _ => "v_mov_b32 v4, v3".into(),
        };
        let offset = [-4, 4, 1].get(self.random.usize(..50)).unwrap_or(&0);
        let address = match self.random.bool() {
            true => format!("global_load_dword {to}, v4, s[4:5]"),
            false => format!(
                "v_add_co_u32 v4, {vcc}, s4, v4\nv_add_co_ci_u32 v5, {vcc}, s5, 0, {vcc}\nglobal_load_dword {to}, v[4:5], off"
            ),
        };
        format!("{offsets}\n{address} offset:{offset}\ns_waitcnt vmcnt(0)")
    }
}
