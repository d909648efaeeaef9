//! Every operation, on every kind of type, gives what plain Rust computes, on old and new targets.

use warpsmith_base::Sources;
use warpsmith_base::float::{Format, Rounding};
use warpsmith_compiler::{Inputs, Options};
use warpsmith_runtime::{Cpu, Device, Launch};

const THREADS: usize = 256;
const NEAREST: Rounding = Rounding::NearestEven;

/// A scalar type: its name in IR, its width, and its format if it is a float.
#[derive(Clone, Copy)]
struct Scalar(&'static str, u32, Option<Format>);

const INTEGERS: [Scalar; 9] = [
    Scalar("i1", 1, None),
    Scalar("i8", 8, None),
    Scalar("i16", 16, None),
    Scalar("i24", 24, None),
    Scalar("i32", 32, None),
    Scalar("i48", 48, None),
    Scalar("i64", 64, None),
    Scalar("i96", 96, None),
    Scalar("i128", 128, None),
];
const FLOATS: [Scalar; 4] = [
    Scalar("half", 16, Some(Format::F16)),
    Scalar("bfloat", 16, Some(Format::BF16)),
    Scalar("float", 32, Some(Format::F32)),
    Scalar("double", 64, Some(Format::F64)),
];

impl Scalar {
    fn mask(self) -> u128 {
        u128::MAX >> (128 - self.1)
    }

    fn signed(self, bits: u128) -> i128 {
        (bits << (128 - self.1)) as i128 >> (128 - self.1)
    }

    fn sample(self, random: &mut fastrand::Rng) -> u128 {
        let near_power = (1u128 << random.u32(..self.1)).wrapping_add(random.i8(-1..=1) as u128);
        let shifted = random.u128(..) >> random.u32(..128);
        let choices = match self.2 {
            None => [
                0,
                u128::MAX,
                near_power,
                near_power.wrapping_neg(),
                shifted,
                random.u128(..),
                random.u32(..self.1).into(),
            ],
            Some(format) => {
                let [half_way, large] = [f64::from(random.i16(-300..300)) / 2.0, 2f64.powi(random.i32(0..130))]
                    .map(|number| format.from_f64(number));
                let special = random.choice([0, format.infinity(), format.nan(), format.largest(), 1]).unwrap()
                    | random.u64(..) & format.sign_bit();
                [
                    special.into(),
                    half_way.into(),
                    half_way.into(),
                    large.into(),
                    shifted,
                    random.u128(..),
                    random.u128(..),
                ]
            }
        };
        random.choice(choices).unwrap() & self.mask()
    }
}

/// `T` in the text is the operands' type and `R` the result's. The model gives `None` where IR leaves the result open.
struct Case {
    text: String,
    from: Scalar,
    to: Scalar,
    model: Box<dyn Fn([u128; 3]) -> Option<u128>>,
}

fn case(text: &str, from: Scalar, to: Scalar, model: impl Fn([u128; 3]) -> Option<u128> + 'static) -> Case {
    Case { text: text.to_owned(), from, to, model: Box::new(model) }
}

/// Each lane of each operand, and of the result, lies in 16 bytes of its own.
fn module(case: &Case, lanes: usize) -> String {
    let shaped = |scalar: &str| if lanes == 1 { scalar.to_owned() } else { format!("<{lanes} x {scalar}>") };
    let [(from, from_bits), (to, to_bits)] =
        [case.from, case.to].map(|scalar| (shaped(scalar.0), shaped(&format!("i{}", scalar.1))));
    let wide = shaped("i128");
    let cast = |scalar: Scalar, name| if scalar.1 == 128 { "bitcast" } else { name };
    let mut text = "define ptx_kernel void @k(ptr %pa, ptr %pb, ptr %pc, ptr %pr) {\n%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n".to_owned();
    for x in ["a", "b", "c"] {
        text += &format!("%{x}0 = getelementptr {wide}, ptr %p{x}, i32 %t\n%{x}1 = load {wide}, ptr %{x}0, align 16\n");
        text += &format!(
            "%{x}2 = {} {wide} %{x}1 to {from_bits}\n%{x} = bitcast {from_bits} %{x}2 to {from}\n",
            cast(case.from, "trunc")
        );
    }
    text += &format!("%r = {}\n%r0 = bitcast {to} %r to {to_bits}\n", case.text.replace('T', &from).replace('R', &to));
    text += &format!(
        "%r1 = {} {to_bits} %r0 to {wide}\n%r2 = getelementptr {wide}, ptr %pr, i32 %t\n",
        cast(case.to, "zext")
    );
    text + &format!("store {wide} %r1, ptr %r2, align 16\nret void\n}}")
}

fn check(cases: Vec<Case>) {
    let mut random = fastrand::Rng::with_seed(7);
    for case in cases {
        let rows: Vec<[u128; 3]> = (0..2 * THREADS).map(|_| [(); 3].map(|()| case.from.sample(&mut random))).collect();
        for (arch, level, lanes) in [("sm_50", 0, 1), ("sm_75", 3, 2), ("sm_80", 3, 2), ("sm_90", 3, 1)] {
            let results = results(&module(&case, lanes), arch, level, &rows);
            for (row, got) in rows.iter().zip(results).take(lanes * THREADS) {
                let Some(wanted) = (case.model)(*row).map(|wanted| wanted & case.to.mask()) else { continue };
                let are_nans =
                    case.to.2.is_some_and(|format| format.is_nan(got as u64) && format.is_nan(wanted as u64));
                let text = &case.text;
                let from = case.from.0;
                let to = case.to.0;
                assert!(
                    got == wanted || are_nans,
                    "`{text}` from {from} to {to} on {arch}: {row:x?} gave {got:x}, not {wanted:x}"
                );
            }
        }
    }
}

fn results(text: &str, arch: &str, level: u8, rows: &[[u128; 3]]) -> Vec<u128> {
    let mut sources = Sources::default();
    let inputs = Inputs { modules: vec![sources.add("k.ll", text).unwrap().id], ..Inputs::default() };
    let options = Options { arch: arch.parse().ok(), level, verify_each: true, ..Options::default() };
    let ptx = warpsmith_compiler::compile(&mut sources, &inputs, &options)
        .unwrap_or_else(|error| panic!("{}", error.render(&sources)));
    let mut cpu = Cpu::new(1.try_into().ok());
    let module = cpu.load(sources.add("k.ptx", ptx.bytes).unwrap()).unwrap();
    let buffers = [0, 1, 2, 0].map(|column| {
        let bytes: Vec<u8> = rows.iter().flat_map(|row| row[column].to_le_bytes()).collect();
        let buffer = cpu.allocate(bytes.len() as u64, "a column").unwrap();
        cpu.write(buffer, &bytes).map(|()| buffer).unwrap()
    });
    let arguments = buffers.iter().map(|address| address.to_le_bytes().into()).collect();
    // A division by zero, whose result nobody looks at, must end all the same.
    let launch = Launch { block: [THREADS as u32, 1, 1], arguments, ..Launch::default() };
    cpu.launch(&module, "k", &launch, &())
        .unwrap_or_else(|error| panic!("{text}\n{}", error.diagnostic.render(&sources)));
    cpu.read(buffers[3], 16 * rows.len())
        .unwrap()
        .chunks(16)
        .map(|lane| u128::from_le_bytes(lane.try_into().unwrap()))
        .collect()
}

#[test]
fn integer_operations() {
    type Model = fn(Scalar, [u128; 3]) -> Option<u128>;
    fn clamped(t: Scalar, exact: i128) -> Option<u128> {
        Some(exact.clamp(-1 - (t.mask() >> 1) as i128, (t.mask() >> 1) as i128) as u128)
    }
    let models: [(&str, Model); 24] = [
        ("add T %a, %b", |_, [a, b, _]| Some(a.wrapping_add(b))),
        ("sub T %a, %b", |_, [a, b, _]| Some(a.wrapping_sub(b))),
        ("mul T %a, %b", |_, [a, b, _]| Some(a.wrapping_mul(b))),
        ("xor T %a, %b", |_, [a, b, _]| Some(a ^ b)),
        ("udiv T %a, %b", |_, [a, b, _]| a.checked_div(b)),
        ("urem T %a, %b", |_, [a, b, _]| a.checked_rem(b)),
        ("sdiv T %a, %b", |t, [a, b, _]| {
            t.signed(a).checked_div(t.signed(b)).filter(|_| b != t.mask()).map(|q| q as u128)
        }),
        ("srem T %a, %b", |t, [a, b, _]| {
            t.signed(a).checked_rem(t.signed(b)).filter(|_| b != t.mask()).map(|r| r as u128)
        }),
        ("shl T %a, %b", |t, [a, b, _]| (b < t.1.into()).then(|| a << b)),
        ("lshr T %a, %b", |t, [a, b, _]| (b < t.1.into()).then(|| a >> b)),
        ("ashr T %a, %b", |t, [a, b, _]| (b < t.1.into()).then(|| (t.signed(a) >> b) as u128)),
        ("call T @llvm.smin(T %a, T %b)", |t, [a, b, _]| Some(t.signed(a).min(t.signed(b)) as u128)),
        ("call T @llvm.umax(T %a, T %b)", |_, [a, b, _]| Some(a.max(b))),
        ("call T @llvm.uadd.sat(T %a, T %b)", |t, [a, b, _]| Some(a.saturating_add(b).min(t.mask()))),
        ("call T @llvm.usub.sat(T %a, T %b)", |_, [a, b, _]| Some(a.saturating_sub(b))),
        ("call T @llvm.sadd.sat(T %a, T %b)", |t, [a, b, _]| clamped(t, t.signed(a).saturating_add(t.signed(b)))),
        ("call T @llvm.ssub.sat(T %a, T %b)", |t, [a, b, _]| clamped(t, t.signed(a).saturating_sub(t.signed(b)))),
        ("call T @llvm.abs(T %a, i1 false)", |t, [a, ..]| Some(t.signed(a).unsigned_abs())),
        ("call T @llvm.ctpop(T %a)", |_, [a, ..]| Some(a.count_ones().into())),
        ("call T @llvm.ctlz(T %a, i1 false)", |t, [a, ..]| Some((a.leading_zeros() + t.1 - 128).into())),
        ("call T @llvm.cttz(T %a, i1 false)", |t, [a, ..]| Some(a.trailing_zeros().min(t.1).into())),
        ("call T @llvm.bitreverse(T %a)", |t, [a, ..]| Some(a.reverse_bits() >> (128 - t.1))),
        ("call T @llvm.fshl(T %a, T %b, T %c)", |t, [a, b, c]| {
            Some(a << (c % t.1 as u128) | b >> 1 >> (t.1 as u128 - 1 - c % t.1 as u128))
        }),
        ("call T @llvm.fshr(T %a, T %b, T %c)", |t, [a, b, c]| {
            Some(b >> (c % t.1 as u128) | a << 1 << (t.1 as u128 - 1 - c % t.1 as u128))
        }),
    ];
    let mut cases = Vec::new();
    for t in INTEGERS {
        cases.extend(models.map(|(text, model)| case(text, t, t, move |row| model(t, row))));
        cases
            .push(case("icmp slt T %a, %b", t, INTEGERS[0], move |[a, b, _]| Some((t.signed(a) < t.signed(b)).into())));
        cases.push(case("icmp uge T %a, %b", t, INTEGERS[0], |[a, b, _]| Some((a >= b).into())));
        let wider = INTEGERS.into_iter().filter(|to| to.1 > t.1);
        cases.extend(wider.map(|to| case("sext T %a to R", t, to, move |[a, ..]| Some(t.signed(a) as u128))));
    }
    check(cases);
}

#[test]
fn float_operations() {
    type Model = fn(Format, [u64; 3]) -> u64;
    fn lower(format: Format, a: u64, b: u64) -> u64 {
        if format.to_f64(a).total_cmp(&format.to_f64(b)).is_lt() { a } else { b }
    }
    let models: [(&str, Model); 13] = [
        ("fadd T %a, %b", |f, [a, b, _]| f.add(a, b, NEAREST)),
        ("fsub T %a, %b", |f, [a, b, _]| f.sub(a, b, NEAREST)),
        ("fmul T %a, %b", |f, [a, b, _]| f.mul(a, b, NEAREST)),
        ("fdiv T %a, %b", |f, [a, b, _]| f.div(a, b, NEAREST)),
        ("frem T %a, %b", |f, [a, b, _]| f.from_f64(f.to_f64(a) % f.to_f64(b))),
        ("fneg T %a", |f, [a, ..]| f.neg(a)),
        ("call T @llvm.fma(T %a, T %b, T %c)", |f, [a, b, c]| f.fma(a, b, c, NEAREST)),
        ("call T @llvm.sqrt(T %a)", |f, [a, ..]| f.sqrt(a, NEAREST)),
        ("call T @llvm.copysign(T %a, T %b)", |f, [a, b, _]| f.abs(a) | b & f.sign_bit()),
        ("call T @llvm.floor(T %a)", |f, [a, ..]| f.from_f64(f.to_f64(a).floor())),
        ("call T @llvm.round(T %a)", |f, [a, ..]| f.from_f64(f.to_f64(a).round())),
        (
            "call T @llvm.minimum(T %a, T %b)",
            |f, [a, b, _]| if f.is_nan(a) || f.is_nan(b) { f.nan() } else { lower(f, a, b) },
        ),
        ("call T @llvm.minimumnum(T %a, T %b)", |f, [a, b, _]| {
            if f.is_nan(a) {
                b
            } else if f.is_nan(b) {
                a
            } else {
                lower(f, a, b)
            }
        }),
    ];
    let mut cases = Vec::new();
    for t in FLOATS {
        let format = t.2.unwrap();
        cases.extend(
            models.map(|(text, model)| {
                case(text, t, t, move |row| Some(model(format, row.map(|bits| bits as u64)).into()))
            }),
        );
        cases.push(case("fcmp ult T %a, %b", t, INTEGERS[0], move |[a, b, _]| {
            Some(format.compare(a as u64, b as u64).is_none_or(|order| order.is_lt()).into())
        }));
        cases.push(case("call R @llvm.is.fpclass(T %a, i32 147)", t, INTEGERS[0], move |[a, ..]| {
            Some((format.is_nan(a as u64) || format.is_subnormal(a as u64)).into())
        }));
        for exponent in [-1080, -140, -20, 3, 1030] {
            let scaled = move |a: u64| {
                Format::F64.mul(
                    (format.to_f64(a) * 2f64.powi(exponent % 100)).to_bits(),
                    2f64.powi(exponent - exponent % 100).to_bits(),
                    NEAREST,
                )
            };
            let is_plain = move |a: u128| (1e-250..1e250).contains(&format.to_f64(a as u64).abs());
            let model =
                move |[a, ..]: [u128; 3]| is_plain(a).then(|| format.from_f64(f64::from_bits(scaled(a as u64))).into());
            cases.push(case(&format!("call T @llvm.ldexp(T %a, i32 {exponent})"), t, t, model));
        }
    }
    check(cases);
}

#[test]
fn conversions_round_once() {
    let mut cases = Vec::new();
    for float in FLOATS {
        let format = float.2.unwrap();
        for to in FLOATS.into_iter().filter(|to| to.1 != float.1) {
            let text = if to.1 < float.1 { "fptrunc T %a to R" } else { "fpext T %a to R" };
            cases.push(case(text, float, to, move |[a, ..]| Some(format.convert(a as u64, to.2?, NEAREST).into())));
        }
        for int in INTEGERS {
            cases.push(case("uitofp T %a to R", int, float, move |[a, ..]| {
                Some(format.from_unsigned(a, NEAREST).into())
            }));
            cases.push(case("sitofp T %a to R", int, float, move |[a, ..]| {
                Some(format.from_signed(int.signed(a), NEAREST).into())
            }));
            cases.push(case("call R @llvm.fptoui.sat(T %a)", float, int, move |[a, ..]| {
                Some(format.to_unsigned(a as u64, int.1, Rounding::Zero))
            }));
            cases.push(case("call R @llvm.fptosi.sat(T %a)", float, int, move |[a, ..]| {
                Some(format.to_signed(a as u64, int.1, Rounding::Zero) as u128)
            }));
        }
    }
    check(cases);
}
