//! What a consumer sees of a watch. It is the same whether the watch ran, broke, expired or was refused.

use std::collections::HashMap;

use policy_model::ObjectRef;
use serde_json::Value;

use super::{error::Error, quota::Share, resource::Resource};

/// What happened to the selected objects.
#[derive(Debug)]
pub enum Change<T = Value> {
    /// An object is new to this stream, or has changed.
    Applied(T),
    /// An object was deleted or left the selection.
    Deleted(ObjectRef),
    /// The stream has caught up, at first and again after a failure.
    Listed,
    /// A request failed and will be tried again. This says nothing about which objects exist.
    /// [`Error::TooMany`] comes in place of `Listed`, or later. Changes then go on, but not for every object.
    Failed(Error),
}

impl<T> Change<T> {
    /// Whether the stream has caught up with as many objects as it has room for.
    pub fn ends_list(&self) -> bool {
        matches!(self, Self::Listed | Self::Failed(Error::TooMany(_)))
    }

    /// The same change, with its object in another form.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Change<U> {
        match self {
            Self::Applied(object) => Change::Applied(convert(object)),
            Self::Deleted(object) => Change::Deleted(object),
            Self::Listed => Change::Listed,
            Self::Failed(error) => Change::Failed(error),
        }
    }
}

/// `namespace/name`, or the name alone, as [`object::key`](policy_model::object::key) has it.
pub fn key(object: &ObjectRef) -> String {
    match object.namespace.as_str() {
        "" => object.name.clone(),
        namespace => format!("{namespace}/{}", object.name),
    }
}

/// The name, UID and version of each object that the consumer has been told of. That is enough to
/// turn a fresh list into the changes since the last one.
pub(super) struct Known {
    resource: Resource,
    objects: HashMap<Box<str>, Seen>,
    share: Share,
    /// Why one has been left out since the latest list began.
    left_out: Option<Error>,
    is_listing: bool,
    /// Counts the lists; an object that the latest did not hold has an older count.
    round: u32,
    caught_up: bool,
    has_failed: bool,
}

struct Seen {
    uid: Box<str>,
    version: u64,
    round: u32,
}

impl Known {
    pub fn new(resource: Resource, share: Share) -> Self {
        Self {
            resource,
            objects: HashMap::new(),
            share,
            left_out: None,
            is_listing: false,
            round: 0,
            caught_up: false,
            has_failed: false,
        }
    }

    pub fn begin_list(&mut self) {
        self.round += 1;
        self.left_out = None;
        self.is_listing = true;
    }

    /// The deletion of another that had its name, and the object itself unless it is unchanged or
    /// there is no room for it.
    pub fn apply<T>(
        &mut self,
        key: &str,
        uid: &str,
        version: u64,
        object: T,
    ) -> impl Iterator<Item = Change<T>> + use<T> {
        let mut replaced = None;
        if let Some(old) = self.objects.get_mut(key) {
            if *old.uid == *uid {
                old.round = self.round;
                let is_changed = std::mem::replace(&mut old.version, version) != version;
                return replaced.into_iter().chain(is_changed.then_some(Change::Applied(object)));
            }
            let old_uid = old.uid.clone();
            replaced = Some(self.delete(key, &old_uid));
        }
        let change = match self.share.add(key.len() + uid.len()) {
            Ok(()) => {
                self.objects
                    .insert(key.into(), Seen { uid: uid.into(), version, round: self.round });
                Some(Change::Applied(object))
            }
            Err(full) => {
                let is_news = self.left_out.replace(full.clone()).is_none() && !self.is_listing;
                is_news.then(|| self.overflow(full))
            }
        };
        replaced.into_iter().chain(change)
    }

    pub fn delete<T>(&mut self, key: &str, uid: &str) -> Change<T> {
        if let Some(seen) = self.objects.remove(key) {
            self.share.remove(key.len() + seen.uid.len());
        }
        self.deletion(key, uid)
    }

    /// The deletion of each object that the list did not hold, and whether it had more than fit.
    pub fn end_list<T>(&mut self) -> Vec<Change<T>> {
        let missing: Vec<_> = self.objects.extract_if(|_, it| it.round != self.round).collect();
        missing.iter().for_each(|(key, seen)| self.share.remove(key.len() + seen.uid.len()));
        self.is_listing = false;
        let overflow = self.left_out.clone().map(|full| self.overflow(full));
        missing.iter().map(|(key, seen)| self.deletion(key, &seen.uid)).chain(overflow).collect()
    }

    fn overflow<T>(&mut self, full: Error) -> Change<T> {
        tracing::warn!(resource = %self.resource, "some objects are left out: {full}");
        self.caught_up = false;
        Change::Failed(full)
    }

    /// Whether it takes another list to learn of every object.
    pub fn is_partial(&self) -> bool {
        self.left_out.is_some()
    }

    pub fn is_caught_up(&self) -> bool {
        self.caught_up
    }

    /// [`Change::Listed`], unless the consumer knows that already.
    pub fn catch_up<T>(&mut self) -> Option<Change<T>> {
        (!self.is_partial() && !std::mem::replace(&mut self.caught_up, true))
            .then_some(Change::Listed)
    }

    /// Logs the first failure of an outage. An expired version is no failure.
    pub fn fail<T>(&mut self, error: Error) -> Option<Change<T>> {
        if error.code() == 410 {
            return None;
        }
        if self.caught_up || !self.has_failed {
            tracing::warn!(resource = %self.resource, %error, "cannot list or watch; retrying");
        }
        self.caught_up = false;
        self.has_failed = true;
        Some(Change::Failed(error))
    }

    fn deletion<T>(&self, key: &str, uid: &str) -> Change<T> {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        Change::Deleted(ObjectRef {
            api_version: self.resource.api_version(),
            kind: self.resource.kind.clone(),
            namespace: namespace.into(),
            name: name.into(),
            uid: uid.into(),
        })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Such as `+applied -deleted/uid listed failed`.
    pub fn summary(changes: impl IntoIterator<Item = Change<impl ToString>>) -> String {
        let words = changes.into_iter().map(|change| match change {
            Change::Applied(name) => format!("+{}", name.to_string()),
            Change::Deleted(object) => format!("-{}/{}", object.name, object.uid),
            Change::Listed => "listed".into(),
            Change::Failed(_) => "failed".into(),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_second_list_yields_only_the_differences() {
        let mut known = Known::new(Resource::namespaces(), Share::default());
        for name in ["same", "edited", "replaced", "deleted"] {
            assert_eq!(summary(known.apply(name, "a", 1, name)), format!("+{name}"));
        }
        known.begin_list();
        let mut changes = Vec::new();
        for (name, uid, version) in [("same", "a", 1), ("edited", "a", 2), ("replaced", "b", 3)] {
            changes.extend(known.apply(name, uid, version, name));
        }
        changes.extend(known.end_list());
        assert_eq!(summary(changes), "+edited -replaced/a +replaced -deleted/a");
    }
}
