//! How numbers, text, lists and other plain values are packed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::saturating_nanos;

use super::{Pack, Packer, Unpacker};

/// Packs a struct field by field. A field that is missing from the list does not compile.
macro_rules! pack_fields {
    ($(<$generic:ident>)? $type:ident { $($field:ident),* $(,)? }) => {
        impl$(<$generic: $crate::packed::Pack>)? $crate::packed::Pack for $type$(<$generic>)? {
            #[inline]
            fn pack(&self, out: &mut $crate::packed::Packer<'_>) {
                $($crate::packed::Pack::pack(&self.$field, out);)*
            }

            #[inline]
            fn unpack(input: &mut $crate::packed::Unpacker<'_>) -> Self {
                Self { $($field: $crate::packed::Pack::unpack(input)),* }
            }
        }
    };
}

/// Packs a type as another one, given the conversions to it and back.
macro_rules! pack_as {
    ($type:ty => $packed:ty, $to:expr, $from:expr) => {
        impl Pack for $type {
            #[inline]
            fn pack(&self, out: &mut Packer<'_>) {
                let to: fn(&Self) -> $packed = $to;
                to(self).pack(out);
            }

            #[inline(always)]
            fn unpack(input: &mut Unpacker<'_>) -> Self {
                let from: fn($packed) -> Self = $from;
                from(Pack::unpack(input))
            }
        }
    };
}

/// Packs an enum as the number of its variant, and then that variant's fields.
macro_rules! pack_cases {
    ($type:ty {
        $($number:literal => $case:ident $(($only:ident))? $({ $($field:ident),* })?),*
    }) => {
        impl Pack for $type {
            #[inline]
            fn pack(&self, out: &mut Packer<'_>) {
                match self {$(
                    Self::$case $(($only))? $({ $($field),* })? => {
                        out.number($number);
                        $($only.pack(out);)?
                        $($($field.pack(out);)*)?
                    }
                )*}
            }

            #[inline(always)]
            fn unpack(input: &mut Unpacker<'_>) -> Self {
                match input.number() {
                    $($number => {
                        $(let $only = Pack::unpack(input);)?
                        $($(let $field = Pack::unpack(input);)*)?
                        Self::$case $(($only))? $({ $($field),* })?
                    })*
                    _ => unreachable!("no variant has this number"),
                }
            }
        }
    };
}

/// Packs the `Arc`s of some types as references to one copy.
macro_rules! pack_shared {
    ($($type:ty),*) => {$(
        impl Pack for Arc<$type> {
            #[inline]
            fn pack(&self, out: &mut Packer<'_>) {
                out.shared(self);
            }

            #[inline]
            fn unpack(input: &mut Unpacker<'_>) -> Self {
                input.shared()
            }
        }
    )*};
}

macro_rules! pack_tuple {
    ($($type:ident $index:tt),*) => {
        impl<$($type: Pack),*> Pack for ($($type,)*) {
            #[inline]
            fn pack(&self, out: &mut Packer<'_>) {
                $(self.$index.pack(out);)*
            }

            #[inline]
            fn unpack(input: &mut Unpacker<'_>) -> Self {
                ($($type::unpack(input),)*)
            }
        }
    };
}

pub(crate) use pack_fields;
pub(super) use {pack_as, pack_cases, pack_shared};

impl Pack for u64 {
    #[inline]
    fn pack(&self, out: &mut Packer<'_>) {
        out.number(*self);
    }

    #[inline(always)]
    fn unpack(input: &mut Unpacker<'_>) -> Self {
        input.number()
    }
}

impl Pack for bool {
    #[inline]
    fn pack(&self, out: &mut Packer<'_>) {
        out.flag(*self);
    }

    #[inline(always)]
    fn unpack(input: &mut Unpacker<'_>) -> Self {
        input.flag()
    }
}

impl Pack for () {
    fn pack(&self, _: &mut Packer<'_>) {}

    fn unpack(_: &mut Unpacker<'_>) -> Self {}
}

pack_as!(u8 => u64, |&number| number.into(), |number| number as Self);
pack_as!(u16 => u64, |&number| number.into(), |number| number as Self);
pack_as!(u32 => u64, |&number| number.into(), |number| number as Self);
pack_as!(usize => u64, |&number| number as u64, |number| number as Self);
pack_as!(i16 => u16, |number| number.cast_unsigned(), u16::cast_signed);
pack_as!(NonZeroU32 => u32, |number| number.get(), |number| Self::new(number).unwrap_or(Self::MIN));
// The bytes are swapped because a round number ends in zeros.
pack_as!(f64 => u64, |it| it.to_bits().swap_bytes(), |bits| Self::from_bits(bits.swap_bytes()));
pack_as!(Duration => u64, |&it| saturating_nanos(it), Self::from_nanos);
pack_tuple!(A 0, B 1);
pack_tuple!(A 0, B 1, C 2);

impl<T: Pack> Pack for Option<T> {
    #[inline]
    fn pack(&self, out: &mut Packer<'_>) {
        self.is_some().pack(out);
        if let Some(value) = self {
            value.pack(out);
        }
    }

    #[inline]
    fn unpack(input: &mut Unpacker<'_>) -> Self {
        bool::unpack(input).then(|| T::unpack(input))
    }
}

impl<T: Pack> Pack for Box<T> {
    fn pack(&self, out: &mut Packer<'_>) {
        T::pack(self, out);
    }

    fn unpack(input: &mut Unpacker<'_>) -> Self {
        Self::new(T::unpack(input))
    }
}

impl<T: Pack, const N: usize> Pack for [T; N] {
    #[inline]
    fn pack(&self, out: &mut Packer<'_>) {
        self.iter().for_each(|value| value.pack(out));
    }

    #[inline]
    fn unpack(input: &mut Unpacker<'_>) -> Self {
        std::array::from_fn(|_| T::unpack(input))
    }
}

/// Packs the lists of some types as their length and then their items.
macro_rules! pack_lists {
    ($($type:ty),*) => {$(
        impl Pack for $type {
            #[inline]
            fn pack(&self, out: &mut Packer<'_>) {
                self.len().pack(out);
                self.iter().for_each(|item| item.pack(out));
            }

            #[inline]
            fn unpack(input: &mut Unpacker<'_>) -> Self {
                (0..usize::unpack(input)).map(|_| Pack::unpack(input)).collect()
            }
        }
    )*};
}

pub(super) use pack_lists;

/// Text that nothing else refers to, such as a query band with a trace id, is stored in the row.
impl Pack for Arc<str> {
    #[inline]
    fn pack(&self, out: &mut Packer<'_>) {
        let is_shared = Self::strong_count(self) > 1;
        is_shared.pack(out);
        if is_shared { out.shared(self) } else { out.text(self) }
    }

    #[inline]
    fn unpack(input: &mut Unpacker<'_>) -> Self {
        if bool::unpack(input) { input.shared() } else { input.text().into() }
    }
}

impl Pack for Arc<String> {
    fn pack(&self, out: &mut Packer<'_>) {
        out.text(self);
    }

    fn unpack(input: &mut Unpacker<'_>) -> Self {
        Self::new(input.text().into())
    }
}
