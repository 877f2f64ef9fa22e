//! Which bin a run belongs in.
//!
//! | lengths | bins |
//! |---|---|
//! | below 64 | one for each length |
//! | below 512 | one for each 64 bytes |
//! | below 8,192 | two for each power of two |
//! | the rest | one for each power of two |

#![forbid(unsafe_code)]

use crate::base::arith::GRAIN;

/// Has a bit for each bin.
#[cfg(target_pointer_width = "64")]
pub type Bitmap = u64;
#[cfg(not(target_pointer_width = "64"))]
pub type Bitmap = u32;

/// The runs in a bin below this length all have the same length.
pub const EXACT: usize = 64;

const LINEAR: usize = 512;
const HALF_OCTAVES: usize = 8192;

/// The logarithm of each number below 16, in two bits.
const LOGARITHMS: u32 = 0xFFFF_AA50;

/// The length that starts the last bin that a `Bitmap` has a bit for.
const LONGEST: usize = 1 << if usize::BITS > 16 { Bitmap::BITS - 10 } else { 15 };

/// The bin for a length of at least `EXACT`, in a table that has every bin.
#[inline(always)]
const fn inexact_bin(len: usize) -> usize {
    if len < LINEAR {
        len / 64 + 6
    } else if len < HALF_OCTAVES {
        let (top, bin) = if len < 2048 { (len / 256, 12) } else { (len / 1024, 16) };
        bin + if top < 4 { top } else { top / 2 + 2 }
    } else {
        // This is `ilog2`, for which RV32 and Cortex-M0 would take three times the instructions.
        let (mut top, mut bin) = (len / HALF_OCTAVES, 22);
        while top >= 16 {
            (top, bin) = (top / 16, bin + 4);
        }
        bin + (LOGARITHMS >> (2 * top) & 3) as usize
    }
}

/// The bin for a length of at least `GRAIN`, in a table whose `cap` is from `cap_for`.
#[cfg_attr(not(memcx_small), inline(always))]
pub const fn bin_up_to(len: usize, cap: usize) -> usize {
    if len < EXACT { len / GRAIN - 1 } else { inexact_bin(if len < cap { len } else { cap }) }
}

/// Whether two lengths are in one bin. It is quick, and misses some that are.
#[inline(always)]
pub const fn surely_share_bin(len: usize, other: usize) -> bool {
    len >= LINEAR && len ^ other <= len / 4
}

/// The length from which runs share the last bin, in a table that tells them apart up to `longest`.
#[inline(always)]
pub const fn cap_for(longest: usize) -> usize {
    if longest < EXACT {
        EXACT
    } else if longest < LONGEST {
        longest
    } else {
        LONGEST
    }
}

const _: () = assert!(inexact_bin(LONGEST) < Bitmap::BITS as usize);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_that_surely_share_a_bin_do() {
        let lens = || (GRAIN..20_000).step_by(GRAIN);
        let pairs = lens().flat_map(|len| lens().map(move |other| (len, other)));
        let mut sharing = pairs.filter(|&(len, other)| surely_share_bin(len, other)).peekable();
        assert!(sharing.peek().is_some());
        assert!(sharing.all(|(len, other)| inexact_bin(len) == inexact_bin(other)));
    }

    #[test]
    fn bins_rise_with_the_length_and_none_is_skipped() {
        let bin_of = |len| bin_up_to(len, LONGEST);
        assert_eq!(bin_of(GRAIN), 0);
        for len in (GRAIN..1 << 22).step_by(GRAIN) {
            let step = bin_of(len + GRAIN) - bin_of(len);
            assert!(step == 1 || step == 0 && len >= EXACT, "{len}");
        }
    }
}
