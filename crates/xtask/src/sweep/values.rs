//! The operands of the sweep: every pair of edge values, and then seeded random ones.

use warpsmith_base::float::Format;
use warpsmith_base::little_endian;
use warpsmith_ptx::Type;

/// How many edge values each kind has.
const EDGES: usize = 26;

#[derive(Clone, Copy)]
enum Kind {
    Integer(u32),
    /// A shift, a bit's place or a length.
    Amount,
    Float(Format),
    /// Floats of like size within a warp, so that a matrix product has more in it than its largest term.
    Tame(Format),
}

/// Such as `b32`, `f16x2` or `~e4m3x4*2`: a kind, how many of it share a register, and how many registers.
#[derive(Clone, Copy)]
pub struct Operand {
    kind: Kind,
    packed: usize,
    pub registers: usize,
}

/// SplitMix64. It is written out because the recorded digests depend on every number that it gives.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u32) -> u32 {
        (self.next() % u64::from(limit)) as u32
    }

    /// Often ending in a run of equal bits, which makes ties likely.
    fn bits(&mut self, width: u32) -> u64 {
        let bits = self.next();
        let run = (1 << self.below(width)) - 1;
        [bits, bits & !run, bits | run][self.below(3) as usize] & u64::MAX >> (64 - width)
    }

    /// A float whose exponent is within `spread` of `centre`, as far as the format has those.
    fn float(&mut self, format: Format, centre: i64, spread: u32) -> u64 {
        let [one, largest] = [format.one(), format.largest()].map(|bits| (bits >> format.fraction_bits()) as i64);
        let field = (one + centre + i64::from(self.below(2 * spread + 1)) - i64::from(spread)).clamp(0, largest) as u64;
        (field << format.fraction_bits() | self.bits(format.fraction_bits())).min(format.largest())
            | self.next() & format.sign_bit()
    }
}

impl Kind {
    fn bits(self) -> u32 {
        match self {
            Kind::Integer(bits) => bits,
            Kind::Amount => 32,
            Kind::Float(format) | Kind::Tame(format) => format.bits(),
        }
    }

    fn edge(self, index: usize) -> u64 {
        let top = 1u64 << (self.bits() - 1);
        let negated = index % 2 == 1;
        match self {
            Kind::Integer(bits) => {
                let edge =
                    [0, 1, 2, 3, 127, 128, 255, 1 << (bits / 2), 0x7fff, 0x80_0000, top / 2, top - 2, top][index / 2];
                if negated { !edge } else { edge }
            }
            Kind::Amount => {
                let base = [0, 2, 7, 15, 23, 31, 33, 63, 127, 255, 0x101f, top, 0xffff_fffe][index / 2];
                base + u64::from(negated)
            }
            Kind::Float(format) | Kind::Tame(format) => {
                let normal = 1 << format.fraction_bits();
                let one = format.one();
                let infinity = format.infinity();
                let finite =
                    [0, 1, normal - 1, normal, normal + 1, one - 2, one - 1, one, one + normal / 2, format.largest()];
                let edge =
                    finite.into_iter().chain([infinity, infinity | 1, format.nan() | 2]).nth(index / 2).unwrap_or(0);
                if negated { format.neg(edge) } else { edge }
            }
        }
    }

    fn sample(self, random: &mut Random, warp: usize) -> u64 {
        match (self, random.below(8)) {
            (Kind::Tame(format), _) => match warp % 16 {
                0 if random.below(24) == 0 => self.edge(random.below(EDGES as u32) as usize),
                1 if random.below(4) != 0 => random.next() & format.sign_bit(),
                2 => random.float(format, -(1 << (format.exponent_bits() - 1)), 6),
                3 => random.float(format, 0, 1 << (format.exponent_bits() - 1)),
                4 => random.float(format, -(1 << (format.exponent_bits() - 2)) - 4, 6),
                other => random.float(format, 0, other.saturating_sub(5) as u32),
            },
            (_, 0) => self.edge(random.below(EDGES as u32) as usize),
            (Kind::Amount, _) => random.below(70).into(),
            (Kind::Integer(bits), 1..4) => random.bits(bits) >> random.below(bits),
            (Kind::Integer(bits), _) => random.bits(bits),
            (Kind::Float(format), 1) => random.bits(format.bits()),
            (Kind::Float(format), 2) => random.float(format, -130, 12),
            (Kind::Float(format), 3) => random.float(format, 40, 26),
            (Kind::Float(format), 4 | 5) => random.float(format, -4, 22),
            (Kind::Float(format), _) => random.float(format, 0, 3),
        }
    }
}

impl Operand {
    pub fn parse(text: &str) -> Option<Operand> {
        let (text, registers) = text.split_once('*').unwrap_or((text, "1"));
        let (name, packed) = text.split_once('x').unwrap_or((text, "1"));
        let kind = match (name, Type::from_name(name.trim_start_matches('~'))) {
            ("amount", _) => Kind::Amount,
            (_, Some(Type::Float(format))) if name.starts_with('~') => Kind::Tame(format),
            (_, Some(Type::Float(format))) => Kind::Float(format),
            (_, ty) => Kind::Integer(ty?.bits()),
        };
        Some(Operand { kind, packed: packed.parse().ok()?, registers: registers.parse().ok()? })
    }

    pub fn register_bits(&self) -> usize {
        self.kind.bits() as usize * self.packed
    }

    pub fn bytes(&self) -> usize {
        self.register_bits() / 8 * self.registers
    }

    /// The operand at `position` among `count`, for every thread.
    pub fn column(&self, position: usize, count: usize, threads: usize) -> Vec<u8> {
        let mut random = Random(position as u64);
        let mut bytes = Vec::new();
        let edge_rows =
            if matches!(self.kind, Kind::Tame(_)) || self.registers > 1 { 0 } else { EDGES.pow(count.min(2) as u32) };
        for thread in 0..threads {
            for element in 0..self.packed * self.registers {
                let value = match (thread < edge_rows && element == 0, position) {
                    (true, 0) => self.kind.edge(thread % EDGES),
                    (true, 1) => self.kind.edge(thread / EDGES),
                    (true, _) => self.kind.edge(random.below(EDGES as u32) as usize),
                    (false, _) => self.kind.sample(&mut random, thread / 32),
                };
                bytes.extend(&value.to_le_bytes()[..self.kind.bits() as usize / 8]);
            }
        }
        bytes
    }

    fn elements<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = u64> + use<'a> {
        bytes[..self.bytes()].chunks(self.kind.bits() as usize / 8).map(little_endian)
    }

    pub fn show(&self, bytes: &[u8]) -> String {
        self.elements(bytes).map(|element| format!("{element:x}")).collect::<Vec<_>>().join(" ")
    }

    /// For floats, in units of the last place.
    pub fn distance(&self, a: &[u8], b: &[u8]) -> u128 {
        let rank = |bits: u64| match self.kind {
            Kind::Float(format) if format.is_negative(bits) => -i128::from(format.abs(bits)),
            _ => i128::from(bits),
        };
        self.elements(a).zip(self.elements(b)).map(|(a, b)| rank(a).abs_diff(rank(b))).max().unwrap_or(0)
    }
}
