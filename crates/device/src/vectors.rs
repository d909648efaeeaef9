//! Chooses, at run time, the best vector instructions that the host has.

// Code for a feature may be called only on a CPU that has it.
#![allow(unsafe_code)]

/// Says whether the CPU has AVX2, FMA and BMI2. NEON needs no such choice, since every 64-bit Arm has it.
#[derive(Clone, Copy)]
pub struct Vectors {
    has_avx2: bool,
}

impl Vectors {
    /// What every host has, so that tests reach the portable code too.
    pub const PORTABLE: Vectors = Vectors { has_avx2: false };

    #[inline(always)]
    pub fn detect() -> Vectors {
        #[cfg(target_arch = "x86_64")]
        let has_avx2 =
            is_x86_feature_detected!("avx2") & is_x86_feature_detected!("fma") & is_x86_feature_detected!("bmi2");
        #[cfg(not(target_arch = "x86_64"))]
        let has_avx2 = false;
        Vectors { has_avx2 }
    }

    #[inline(always)]
    pub fn has_avx2(self) -> bool {
        self.has_avx2
    }

    /// Does `work`, which has to be `#[inline(always)]`, in code compiled for these instructions. The `Vectors` that
    /// it is given is a constant there.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Vectors) -> T) -> T {
        #[inline(never)]
        fn without_avx2<T>(work: impl FnOnce(Vectors) -> T) -> T {
            work(Vectors { has_avx2: false })
        }
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            #[target_feature(enable = "avx2,fma,bmi2")]
            fn with_avx2<T>(work: impl FnOnce(Vectors) -> T) -> T {
                work(Vectors { has_avx2: true })
            }
            // SAFETY: only `detect` says that the CPU has these features.
            return unsafe { with_avx2(work) };
        }
        without_avx2(work)
    }
}
