//! Loads and stores have short ways for patterns of addresses. Whatever the pattern, they do what each lane would.

use warpsmith_base::Sources;
use warpsmith_device::{ErrorKind, Launch, Memory, Watch};
use warpsmith_machine::Module;

const ELEMENTS: i64 = 512;

/// Each active lane moves an element between `buffer[index]` and `own[lane]`, twice, with the index a step further on.
#[derive(Debug)]
struct Case {
    mask: u32,
    indices: [i32; 32],
    step: i32,
    /// Where the base points in the buffer, in elements.
    middle: i64,
    words: usize,
    form: usize,
    stores: bool,
}

impl Case {
    fn random(random: &mut fastrand::Rng) -> Case {
        let stride = random.choice([0, 1, 1, 1, 2, 7, -1]).unwrap();
        let starts = [0; 2].map(|_| random.i32(-20..200));
        let mut indices = std::array::from_fn(|lane| starts[lane / 16] + stride * (lane % 16) as i32);
        if random.u8(..4) == 0 {
            indices[random.usize(..32)] += random.i32(-3..4);
        }
        let masks = [u32::MAX, u32::MAX, random.u32(1..), u32::MAX << random.u32(..32), u32::MAX >> random.u32(..32)];
        Case {
            mask: random.choice(masks).unwrap(),
            indices,
            step: random.i32(0..40),
            middle: random.choice([0, 40, 40, 300]).unwrap(),
            words: 1 << random.u8(..3),
            form: random.usize(..4),
            stores: random.bool(),
        }
    }

    fn ptx(&self) -> String {
        let size = 4 * self.words;
        let mask = self.mask;
        let step = self.step;
        let address = match self.form {
            0 => format!("mad.wide.s32 %at, %i, {size}, %base;"),
            1 => format!("mul.wide.s32 %x, %i, {size}; add.s64 %at, %x, %base;"),
            2 => format!("cvt.s64.s32 %y, %i; shl.b64 %x, %y, {}; add.s64 %at, %base, %x;", size.ilog2()),
            _ => format!("mul.wide.s32 %x, %i, {size}; add.s64 %at, %base, %x; mov.b64 %x, 0;"),
        };
        let (ty, value) = [("b32", "%a"), ("v2.b32", "{%a, %b}"), ("v4.b32", "{%a, %b, %c, %d}")][self.words / 2];
        let [from, to] = if self.stores { ["%own", "%at"] } else { ["%at", "%own"] };
        format!(
            ".version 8.0 .target sm_90 .address_size 64
            .entry k(.param .u64 base, .param .u64 own, .param .u64 indices) {{
              .reg .pred %p; .reg .b32 %t, %i, %n, %a, %b, %c, %d; .reg .b64 %base, %own, %at, %x, %y, %z;
              ld.param.u64 %base, [base]; ld.param.u64 %own, [own]; ld.param.u64 %z, [indices];
              mov.u32 %t, %tid.x; mad.wide.u32 %z, %t, 4, %z; ld.global.u32 %i, [%z]; mad.wide.u32 %own, %t, {size}, %own;
              shr.u32 %n, {mask}, %t; and.b32 %n, %n, 1; setp.eq.u32 %p, %n, 0; @%p ret;
            AGAIN:
              {address} ld.global.{ty} {value}, [{from}]; st.global.{ty} [{to}], {value};
              add.s32 %i, %i, {step}; add.u32 %n, %n, 1; setp.lt.u32 %p, %n, 3; @%p bra AGAIN;
            }}"
        )
    }

    fn expected(&self, [mut buffer, mut own]: [Vec<u8>; 2]) -> Result<[Vec<u8>; 2], ErrorKind> {
        let size = 4 * self.words;
        for (round, lane) in
            (0..64).map(|turn| (turn / 32, turn as usize % 32)).filter(|(_, at)| self.mask >> at & 1 != 0)
        {
            let index = self.middle + i64::from(self.indices[lane] + round * self.step);
            if !(0..ELEMENTS).contains(&index) {
                return Err(ErrorKind::Bounds);
            }
            let element = &mut buffer[index as usize * size..][..size];
            let own = &mut own[lane * size..][..size];
            if self.stores { element.copy_from_slice(own) } else { own.copy_from_slice(element) }
        }
        Ok([buffer, own])
    }

    fn run(&self, [buffer, own]: &[Vec<u8>; 2], watch: Watch) -> Result<[Vec<u8>; 2], ErrorKind> {
        let mut sources = Sources::default();
        let mut memory = Memory::default();
        let syntax = warpsmith_ptx::parse(sources.add("k.ptx", self.ptx()).unwrap()).unwrap();
        let module = Module::load(syntax, &mut memory).unwrap();
        let at = [buffer, own, &self.indices.map(i32::to_le_bytes).concat()].map(|bytes| {
            let address = memory.allocate(bytes.len() as u64, "a buffer").unwrap();
            memory.bytes_mut(address, bytes.len()).unwrap().copy_from_slice(bytes);
            address
        });
        let arguments =
            [at[0] + self.middle as u64 * 4 * self.words as u64, at[1], at[2]].map(|it| it.to_le_bytes().into());
        let launch = Launch { block: [32, 1, 1], arguments: arguments.into(), watch, ..Launch::default() };
        module.launch(&mut memory, "k", &launch, None, &()).map_err(|error| error.kind)?;
        Ok([(at[0], buffer), (at[1], own)].map(|(address, old)| memory.bytes(address, old.len()).unwrap().into()))
    }

    /// Whether two lanes store to one element.
    fn races(&self) -> bool {
        let active = || (0..32).filter(|lane| self.mask >> lane & 1 != 0);
        let meet = |a: usize, b: usize| a != b && [0, self.step].contains(&(self.indices[a] - self.indices[b]));
        self.stores && active().any(|a| active().any(|b| meet(a, b)))
    }
}

#[test]
fn every_pattern_moves_the_right_bytes_and_every_collision_is_a_race() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let case = Case::random(&mut random);
        let start = [ELEMENTS as usize, 32].map(|count| (0..4 * case.words * count).map(|_| random.u8(..)).collect());
        let expected = case.expected(start.clone());
        assert!(case.run(&start, Watch::Nothing) == expected, "{case:?}");
        if expected.is_ok() {
            let expected = if case.races() { Err(ErrorKind::Race) } else { expected };
            assert!(case.run(&start, Watch::Sanitize) == expected, "sanitized: {case:?}");
        }
    }
}
