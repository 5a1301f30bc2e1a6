//! What a file's values have shown about its decimal mark and the order of its dates.

use crate::export::{DecimalMark, Options};

#[derive(Debug, Clone, Copy)]
pub(in crate::export) struct Conventions {
    /// Indexed by [`DecimalMark`].
    pub(super) marks: Candidates<2>,
    /// Indexed by [`DateOrder`](crate::export::DateOrder).
    pub(super) orders: Candidates<3>,
    /// Set once the whole file has been seen. If no number in it has a comma, `8.064` has a fraction.
    pub(super) trust_points: bool,
}

impl Conventions {
    pub(in crate::export) fn new(options: &Options) -> Self {
        Self {
            marks: Candidates::new(options.decimal_mark.map(|mark| mark as u8)),
            orders: Candidates::new(options.date_order.map(|order| order as u8)),
            trust_points: false,
        }
    }

    #[inline]
    pub(super) fn uses_point(self) -> bool {
        self.marks.possible == 1 << DecimalMark::Point as u8
    }

    /// Adds what another part of the file has shown.
    pub(in crate::export) fn learn_from(&mut self, other: Self) {
        self.marks.possible &= other.marks.possible;
        self.orders.possible &= other.orders.possible;
    }

    /// The conventions of a file that has been seen to its end, unless its parts disagree.
    pub(in crate::export) fn concluded(self) -> Result<Self, &'static str> {
        match (self.marks.possible, self.orders.possible) {
            (0, _) => Err(
                "some of its numbers have a decimal point and others a comma: give `--decimal-mark`",
            ),
            (_, 0) => {
                Err("its dates do not all have day and month in one order: give `--date-order`")
            }
            _ => Ok(Self { trust_points: true, ..self }),
        }
    }
}

/// Which of `N` conventions every value so far fits, a bit each.
#[derive(Debug, Clone, Copy)]
pub(super) struct Candidates<const N: usize> {
    possible: u8,
    given: bool,
}

pub(super) enum Reading<T> {
    Sure(T),
    /// The first of several that differ.
    Guess(T),
    /// It has a reading, but only under a convention that the file does not follow.
    Contrary,
    None,
}

impl<const N: usize> Candidates<N> {
    fn new(given: Option<u8>) -> Self {
        Self { possible: given.map_or((1 << N) - 1, |index| 1 << index), given: given.is_some() }
    }

    pub(super) fn is_given(self) -> bool {
        self.given
    }

    /// Picks from a value's reading under each convention, and rules out those under which it has none.
    pub(super) fn choose<T: Copy + PartialEq>(&mut self, readings: [Option<T>; N]) -> Reading<T> {
        let fitting = (0..N)
            .filter(|&index| readings[index].is_some())
            .fold(0, |bits, index| bits | 1 << index);
        let left = self.possible & fitting;
        let mut open =
            (0..N).filter(|index| left >> index & 1 != 0).filter_map(|index| readings[index]);
        let Some(first) = open.next() else {
            return if fitting == 0 { Reading::None } else { Reading::Contrary };
        };
        self.possible = left;
        if open.all(|other| other == first) { Reading::Sure(first) } else { Reading::Guess(first) }
    }
}
