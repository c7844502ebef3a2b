//! Look-ups that give every Secret without its values.

use std::sync::Arc;

use expr::Packed;
use serde_json::Value;

use crate::{
    lookup::{
        image_call::{ImageCall, ImageFault},
        lookups::{ApiCall, ListOrder, LookupError, Lookups, ServiceCall},
        right::Right,
    },
    resource::{
        kinds::{KindSelector, Served},
        request::{Roles, UserInfo},
        secret::{blanked, holds_secrets},
    },
};

/// Whether `key` names a projection of a GlobalContextEntry that holds Secrets.
pub fn projects_secrets(lookups: &dyn Lookups, key: &str) -> bool {
    let mut entries = key.match_indices('.').filter_map(|(at, _)| key.get(..at));
    entries.any(|entry| lookups.global_context(entry).is_ok_and(|data| holds_secrets(&data)))
}

/// Reads again, and blanks what it reads. It repeats no POST and no call to a service.
pub struct Blanking<'a>(pub &'a dyn Lookups);

fn withheld<T>() -> Result<T, LookupError> {
    Err(LookupError::Failed("it is not asked again".into()))
}

fn packed_blanked(data: Packed) -> Packed {
    if holds_secrets(&data) { blanked(data.unpack()).into() } else { data }
}

impl Lookups for Blanking<'_> {
    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        self.0.namespace(name)
    }

    fn roles(&self, user: &UserInfo) -> Result<Roles, LookupError> {
        self.0.roles(user)
    }

    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        self.0.served(kinds)
    }

    fn get(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        Ok(self.0.get(kind, namespace, name)?.map(blanked))
    }

    fn list(
        &self,
        kind: &Served,
        namespace: &str,
        labels: &str,
    ) -> Result<Arc<[Packed]>, LookupError> {
        Ok(self.0.list(kind, namespace, labels)?.iter().cloned().map(packed_blanked).collect())
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Arc<Value>, LookupError> {
        self.0.config_map(namespace, name)
    }

    fn api_call(&self, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        if call.body.is_some() { withheld() } else { self.0.api_call(call).map(packed_blanked) }
    }

    fn lacking(
        &self,
        user: &UserInfo,
        namespace: &str,
        rights: &[Right],
    ) -> Result<Vec<Right>, LookupError> {
        self.0.lacking(user, namespace, rights)
    }

    fn service_call(&self, _: &ServiceCall<'_>) -> Result<Value, LookupError> {
        withheld()
    }

    fn global_context(&self, name: &str) -> Result<Packed, LookupError> {
        match self.0.global_context(name)? {
            _ if projects_secrets(self.0, name) => withheld(),
            data => Ok(packed_blanked(data)),
        }
    }

    fn image(&self, call: &ImageCall) -> Result<Value, ImageFault> {
        self.0.image(call)
    }

    fn list_order(&self) -> ListOrder {
        self.0.list_order()
    }
}
