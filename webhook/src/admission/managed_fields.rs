//! Leaves the `managedFields` of a request's object unparsed. They are half of a Pod, and few rules read them.

use std::fmt;

use policy_model::Request;
use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer,
    },
};
use serde_json::{Map, Value, value::RawValue};

const PATH: [&str; 2] = ["metadata", "managedFields"];

/// A request whose object lacks its `managedFields`, and their text.
pub struct Lean<'a> {
    pub request: Request,
    managed_fields: Option<&'a RawValue>,
}

impl Lean<'_> {
    /// The request as it was sent.
    pub fn whole(mut self) -> Result<Request, serde_json::Error> {
        let [outer, field] = PATH;
        let metadata = self.request.object.get_mut(outer).and_then(Value::as_object_mut);
        if let Some((metadata, text)) = metadata.zip(self.managed_fields) {
            metadata.insert(field.into(), cluster::object::parse(text.get().as_bytes())?);
        }
        Ok(self.request)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Lean<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(LeanVisitor)
    }
}

struct LeanVisitor;

impl<'de> Visitor<'de> for LeanVisitor {
    type Value = Lean<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a request")
    }

    fn visit_map<A: MapAccess<'de>>(self, input: A) -> Result<Lean<'de>, A::Error> {
        let mut fields = RequestFields { input, object: None };
        let request = Request::deserialize(MapAccessDeserializer::new(&mut fields))?;
        let (object, managed_fields) = fields.object.unwrap_or_default();
        Ok(Lean { request: Request { object, ..request }, managed_fields })
    }
}

/// Passes on the fields of a request, but for `object`, which it reads itself.
struct RequestFields<'de, A> {
    input: A,
    object: Option<(Value, Option<&'de RawValue>)>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for RequestFields<'de, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.input.next_key::<String>()? {
            if key != "object" {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            if self.object.replace(self.input.next_value_seed(Without(&PATH))?).is_some() {
                return Err(A::Error::duplicate_field("object"));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.input.next_value_seed(seed)
    }
}

/// Reads a map or null, and gives the field at the end of a path apart, as text.
struct Without(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Without {
    type Value = (Value, Option<&'de RawValue>);

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Without {
    type Value = (Value, Option<&'de RawValue>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok((Value::Null, None))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut map = Map::new();
        let mut apart = None;
        while let Some(key) = input.next_key::<String>()? {
            match self.0 {
                [last] if key == *last => apart = Some(input.next_value()?),
                [first, rest @ ..] if key == *first => {
                    let inner;
                    (inner, apart) = input.next_value_seed(Without(rest))?;
                    map.insert(key, inner);
                }
                _ => _ = map.insert(key, input.next_value()?),
            }
        }
        Ok((map.into(), apart))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_objects_own_managed_fields_are_left_out_and_they_come_back() {
        let managed = json!([{ "manager": "helm", "fieldsV1": { "f:data": {} } }]);
        let inner = json!({ "metadata": { "managedFields": managed }, "managedFields": 1 });
        let metadata = json!({ "name": "a", "managedFields": managed });
        let object = json!({ "metadata": metadata, "spec": inner, "managedFields": 2 });
        let text = json!({ "uid": "1", "object": object, "oldObject": object, "zone": 3 });
        let text = text.to_string();
        let lean: Lean = serde_json::from_str(&text).unwrap();
        let expected = json!({ "metadata": { "name": "a" }, "spec": inner, "managedFields": 2 });
        assert_eq!(lean.request.object, expected);
        let whole = lean.whole().unwrap();
        assert_eq!((&*whole.uid, &whole.object, whole.old_object.get()), ("1", &object, &object));

        for object in [json!(null), json!({}), json!({ "metadata": null })] {
            let text = json!({ "object": object }).to_string();
            let lean: Lean = serde_json::from_str(&text).unwrap();
            assert_eq!(lean.whole().unwrap().object, object);
        }
    }
}
