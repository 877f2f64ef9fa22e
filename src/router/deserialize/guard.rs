//! A wrapper for each of serde's traits, which wraps in turn whatever passes through it.
//!
//! The type gets the format's side wrapped, with `Brief` for its errors. The format gets the type's
//! visitors and seeds wrapped, and sees only errors of its own.

use super::{allowance::Allowance, brief::Brief};
use core::fmt;
use serde_core::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

pub struct Guarded<'a, T>(Allowance<'a>, T);

impl<'a> Allowance<'a> {
    pub fn wrap<T>(self, inner: T) -> Guarded<'a, T> {
        Guarded(self, inner)
    }
}

fn unwrapped<T, E>(result: Result<T, Brief<E>>) -> Result<T, E> {
    result.map_err(|brief| brief.0)
}

/// Methods of the format's side that take a visitor last.
macro_rules! with_visitor {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.1.$method($($name,)* self.0.wrap(visitor)).map_err(Brief)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Guarded<'_, D> {
    type Error = Brief<D::Error>;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.1.deserialize_any(self.0.for_any::<V::Value>().wrap(visitor)).map_err(Brief)
    }

    with_visitor! {
        deserialize_ignored_any() deserialize_identifier()
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn is_human_readable(&self) -> bool {
        self.1.is_human_readable()
    }
}

/// Methods of a visitor for a value with nothing in it, and the bytes that it may have to own. The
/// format's own buffer for a string may have passed the budget already.
macro_rules! leaves {
    ($($method:ident($($value:ident: $type:ty $(, $bytes:expr)?)?))*) => {$(
        fn $method<E: Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            $($(self.0.count_copies($bytes);)?)?
            self.0.check()?;
            unwrapped(self.1.$method($($value)?))
        }
    )*};
}

/// Methods of a visitor for a value with others in it.
macro_rules! levels {
    ($($method:ident($inner:ident))*) => {$(
        fn $method<I: $inner<'de>>(self, inner: I) -> Result<V::Value, I::Error> {
            unwrapped(self.1.$method(self.0.deeper()?.wrap(inner)))
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Guarded<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.expecting(f)
    }

    leaves! {
        visit_none() visit_unit() visit_bool(v: bool) visit_char(v: char) visit_f32(v: f32) visit_f64(v: f64)
        visit_i8(v: i8) visit_i16(v: i16) visit_i32(v: i32) visit_i64(v: i64) visit_i128(v: i128)
        visit_u8(v: u8) visit_u16(v: u16) visit_u32(v: u32) visit_u64(v: u64) visit_u128(v: u128)
        visit_str(v: &str, v.len()) visit_borrowed_str(v: &'de str)
        visit_bytes(v: &[u8], v.len()) visit_borrowed_bytes(v: &'de [u8])
        visit_string(v: alloc::string::String, v.len()) visit_byte_buf(v: alloc::vec::Vec<u8>, v.len())
    }

    levels! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Guarded<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, inner: D) -> Result<S::Value, D::Error> {
        self.0.check()?;
        unwrapped(self.1.deserialize(self.0.wrap(inner)))
    }
}

/// It has no `size_hint`, and neither has a map: serde would reserve up to a mebibyte on the input's word.
impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Guarded<'_, A> {
    type Error = Brief<A::Error>;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Self::Error> {
        self.1.next_element_seed(self.0.wrap(seed)).map_err(Brief)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Guarded<'_, A> {
    type Error = Brief<A::Error>;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Self::Error> {
        self.1.next_key_seed(self.0.wrap(seed)).map_err(Brief)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        self.1.next_value_seed(self.0.wrap(seed)).map_err(Brief)
    }
}

impl<'a, 'de, A: EnumAccess<'de>> EnumAccess<'de> for Guarded<'a, A> {
    type Error = Brief<A::Error>;
    type Variant = Guarded<'a, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), Self::Error> {
        let (name, variant) = self.1.variant_seed(self.0.wrap(seed)).map_err(Brief)?;
        Ok((name, self.0.wrap(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Guarded<'_, A> {
    type Error = Brief<A::Error>;

    fn unit_variant(self) -> Result<(), Self::Error> {
        self.1.unit_variant().map_err(Brief)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        self.1.newtype_variant_seed(self.0.wrap(seed)).map_err(Brief)
    }

    with_visitor! {
        tuple_variant(len: usize)
        struct_variant(fields: &'static [&'static str])
    }
}
