//! JSON in a compact form, for what is looked up in bulk.

use std::{
    collections::HashSet,
    fmt,
    hash::{Hash, Hasher},
    mem,
    sync::Arc,
};

use serde::{
    Deserializer,
    de::{DeserializeSeed, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Number, Value};

/// Immutable JSON whose equal parts are held once. Cloning is cheap, and threads can share it.
///
/// A `serde_json::Value` takes over ten times the size of its text. Objects of one kind are mostly
/// alike, so a list of them takes less than its text in this form.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub enum Packed {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(Arc<[Packed]>),
    Map(PackedMap),
}

/// The entries of a map, ordered by key.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct PackedMap(pub(super) Arc<[(Arc<str>, Packed)]>);

impl PackedMap {
    pub(super) fn get(&self, key: &str) -> Option<&Packed> {
        let at = self.0.binary_search_by(|(other, _)| (**other).cmp(key)).ok()?;
        self.0.get(at).map(|(_, value)| value)
    }
}

impl Packed {
    /// A map of these entries. Of equal keys, the last wins.
    pub fn map<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let mut entries: Vec<(Arc<str>, _)> =
            entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self::Map(PackedMap(entries.into()))
    }

    /// A map with more entries, which replace those of the same keys.
    pub fn with<'k>(&self, more: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        let own = if let Self::Map(map) = self { &*map.0 } else { &[] };
        let more = more.into_iter().map(|(key, value)| (Arc::from(key), value));
        Self::map(own.iter().cloned().chain(more))
    }

    /// The value beneath these keys; null if there is none.
    pub fn at(&self, path: &[&str]) -> &Self {
        let found = path.iter().try_fold(self, |value, key| match value {
            Self::Map(map) => map.get(key),
            _ => None,
        });
        found.unwrap_or(&Self::Null)
    }

    /// The string beneath these keys, or the empty string.
    pub fn text_at(&self, path: &[&str]) -> &str {
        if let Self::String(text) = self.at(path) { text } else { "" }
    }

    /// A copy that can be changed.
    pub fn unpack(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(number) => number.clone().into(),
            Self::String(text) => (**text).into(),
            Self::List(items) => items.iter().map(Self::unpack).collect(),
            Self::Map(map) => map.0.iter().map(|(key, value)| (&**key, value.unpack())).collect(),
        }
    }

    /// The bytes of its own allocation, without those of its parts.
    fn own_weight(&self) -> usize {
        /// The two counts of an `Arc`, and what the allocator adds.
        const HEADER: usize = 32;
        match self {
            Self::String(text) => HEADER + text.len(),
            Self::List(items) => HEADER + size_of_val(&**items),
            Self::Map(map) => HEADER + size_of_val(&*map.0),
            _ => 0,
        }
    }

    /// What tells it from any other value of the same packer.
    fn identity(&self) -> (Option<bool>, Option<&Number>, *const u8) {
        match self {
            Self::Null => (None, None, std::ptr::null()),
            Self::Bool(value) => (Some(*value), None, std::ptr::null()),
            Self::Number(number) => (None, Some(number), std::ptr::null()),
            Self::String(text) => (None, None, text.as_ptr()),
            Self::List(items) => (None, None, items.as_ptr().cast()),
            Self::Map(map) => (None, None, map.0.as_ptr().cast()),
        }
    }

    /// The identities of the keys and values of a list or a map.
    fn parts(&self) -> impl Iterator<Item = (*const u8, impl Hash + Eq)> {
        let (items, entries): (&[_], &[_]) = match self {
            Self::List(items) => (items, &[]),
            Self::Map(map) => (&[], &map.0),
            _ => (&[], &[]),
        };
        let items = items.iter().map(|item| (std::ptr::null(), item));
        let entries = entries.iter().map(|(key, value)| (key.as_ptr(), value));
        items.chain(entries).map(|(key, value)| (key, value.identity()))
    }

    fn is_shared(&self) -> bool {
        match self {
            Self::List(items) => Arc::strong_count(items) > 1,
            Self::Map(map) => Arc::strong_count(&map.0) > 1,
            _ => true,
        }
    }
}

impl From<&Value> for Packed {
    fn from(value: &Value) -> Self {
        Packer::default().pack(value)
    }
}

impl From<Value> for Packed {
    fn from(value: Value) -> Self {
        (&value).into()
    }
}

impl FromIterator<Packed> for Packed {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

/// A list or a map whose parts are held once, so that comparing their addresses is enough.
struct Node(Packed);

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.parts().for_each(|part| part.hash(state));
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        mem::discriminant(&self.0) == mem::discriminant(&other.0)
            && self.0.parts().eq(other.0.parts())
    }
}

impl Eq for Node {}

/// Packs values so that they share their equal parts with each other. As a serde visitor it packs
/// straight from text.
#[derive(Default)]
pub struct Packer {
    strings: HashSet<Arc<str>>,
    nodes: HashSet<Node>,
    weight: usize,
}

impl Packer {
    /// Packs one value.
    pub fn pack(&mut self, value: &Value) -> Packed {
        // The packer takes every kind of value that JSON has.
        value.deserialize_any(self).unwrap_or_default()
    }

    /// Counts a value that was built elsewhere into the weight for good, but not its parts.
    pub(super) fn adopt(&mut self, value: Packed) -> Packed {
        self.weight += value.own_weight();
        value
    }

    /// About the bytes that it takes, with all that it has packed.
    pub fn weight(&self) -> usize {
        self.weight
            + self.strings.capacity() * size_of::<Arc<str>>()
            + self.nodes.capacity() * size_of::<Node>()
    }

    /// Frees the parts that no value uses any more.
    pub fn sweep(&mut self) {
        let mut freed = 0;
        // Freeing a node can leave its parts unused.
        while let unused = self.nodes.extract_if(|node| !node.0.is_shared())
            && let weight @ 1.. = unused.map(|node| node.0.own_weight()).sum::<usize>()
        {
            freed += weight;
        }
        let unused = self.strings.extract_if(|text| Arc::strong_count(text) == 1);
        freed += unused.map(|text| Packed::String(text).own_weight()).sum::<usize>();
        self.weight -= freed;
        self.strings.shrink_to_fit();
        self.nodes.shrink_to_fit();
    }

    fn string(&mut self, text: &str) -> Arc<str> {
        self.strings.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            self.weight += Packed::String(text.clone()).own_weight();
            self.strings.insert(text.clone());
            text
        })
    }

    fn node(&mut self, new: Packed) -> Packed {
        let new = Node(new);
        if let Some(known) = self.nodes.get(&new) {
            return known.0.clone();
        }
        let packed = new.0.clone();
        self.weight += packed.own_weight();
        self.nodes.insert(new);
        packed
    }
}

impl<'de> DeserializeSeed<'de> for &mut Packer {
    type Value = Packed;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Packed, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Packer {
    type Value = Packed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Packed, E> {
        Ok(Packed::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Packed, E> {
        Ok(Packed::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Packed, E> {
        Ok(Packed::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Packed, E> {
        Ok(Packed::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Packed, E> {
        Ok(Number::from_f64(number).map_or(Packed::Null, Packed::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Packed, E> {
        Ok(Packed::String(self.string(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Packed, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(self.node(Packed::List(items.into())))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Packed, A::Error> {
        let mut entries = Vec::new();
        while let Some(Packed::String(key)) = input.next_key_seed(&mut *self)? {
            entries.push((key, input.next_value_seed(&mut *self)?));
        }
        Ok(self.node(Packed::map(entries)))
    }
}
