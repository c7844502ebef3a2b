//! Where rules get outside data: from mocks and files first, then from a cluster if there is one.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use cluster::images::Images;
use expr::Packed;
use policy_model::{
    ApiCall, Given, KindSelector, ListOrder, LookupError, Lookups, NoLookups, ObjectRef, PolicySet,
    Right, Roles, Served, ServiceCall, UserInfo,
    image_call::{ImageCall, ImageFault, Question},
};
use serde_json::Value;
use tokio::{runtime::Runtime, time::Instant};

use crate::{
    input::values::{self, User, Values},
    world::{
        mocks::{Mocks, ReplyForm},
        store::Store,
    },
};

/// How long the look-ups for one resource may take together.
pub const LOOKUP_TIMEOUT: Duration = Duration::from_secs(120);

/// Everything around the policies and the resources.
#[derive(Default)]
pub struct World {
    pub values: Values,
    pub user: Option<User>,
    pub store: Store,
    /// Whether the store stands for the whole cluster, so that it can answer API calls.
    pub store_is_complete: bool,
    pub mocks: Mocks,
    pub reads_registries: bool,
    pub cluster: Option<cluster::Sources>,
    pub list_order: ListOrder,
}

/// The look-ups for one resource.
pub struct Sources<'w> {
    world: &'w World,
    session: Option<cluster::Session>,
    given: Vec<(&'w ObjectRef, &'w str, Given)>,
}

impl World {
    pub fn sources<'w>(&'w self, set: &'w PolicySet, resource: &str) -> Sources<'w> {
        let rules = self.values.has_variables().then(|| set.rules()).into_iter().flatten();
        Sources {
            world: self,
            session: self.cluster.as_ref().map(|cluster| cluster.within(LOOKUP_TIMEOUT, "")),
            given: rules
                .map(|it| {
                    (
                        it.policy.reference(),
                        it.rule.name(),
                        self.values.given(it.policy, it.rule, resource),
                    )
                })
                .collect(),
        }
    }
}

impl Sources<'_> {
    fn cluster(&self) -> &dyn Lookups {
        match &self.session {
            Some(session) => session,
            None => &NoLookups,
        }
    }
}

impl Lookups for Sources<'_> {
    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        let World { values, store, .. } = self.world;
        match (
            values.namespace(name).or_else(|| store.get("", "namespaces", "", name)),
            &self.session,
        ) {
            (Some(namespace), _) => Ok(namespace.into()),
            (None, Some(session)) => session.namespace(name),
            (None, None) => Ok(values::namespace(name, &Default::default()).into()),
        }
    }

    fn roles(&self, _: &UserInfo) -> Result<Roles, LookupError> {
        Ok(self.world.user.as_ref().map(User::roles).unwrap_or_default())
    }

    /// It reads with its own user's rights and writes nothing, so a policy's author does not matter.
    fn lacking(&self, _: &UserInfo, _: &str, _: &[Right]) -> Result<Vec<Right>, LookupError> {
        Ok(Vec::new())
    }

    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        match self.world.store.served(kinds) {
            known if known.is_empty() || self.session.is_some() => self.cluster().served(kinds),
            known => Ok(known),
        }
    }

    fn get(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        match (self.world.store.get(&kind.gvk.group, &kind.plural, namespace, name), &self.session)
        {
            (None, Some(session)) => session.get(kind, namespace, name),
            (found, _) => Ok(found),
        }
    }

    fn list(
        &self,
        kind: &Served,
        namespace: &str,
        labels: &str,
    ) -> Result<Arc<[Packed]>, LookupError> {
        let stored: Arc<[_]> =
            self.world.store.packed(&kind.gvk.group, &kind.plural, namespace).collect();
        match &self.session {
            Some(session) if stored.is_empty() => session.list(kind, namespace, labels),
            _ => Ok(stored),
        }
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Arc<Value>, LookupError> {
        let stored = self.world.store.get("", "configmaps", namespace, name);
        stored.map_or_else(|| self.cluster().config_map(namespace, name), |map| Ok(map.into()))
    }

    fn api_call(&self, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        let World { mocks, store, store_is_complete, .. } = self.world;
        let stored =
            || (*store_is_complete && call.body.is_none()).then(|| store.answer(call.path));
        (mocks.reply(call.path, call.body, ReplyForm::Body).or_else(stored))
            .map_or_else(|| self.cluster().api_call(call), |reply| reply.map(Packed::from))
    }

    fn service_call(&self, call: &ServiceCall<'_>) -> Result<Value, LookupError> {
        let form = if call.with_status { ReplyForm::WithStatus } else { ReplyForm::Body };
        (self.world.mocks.reply(call.url, call.body, form))
            .unwrap_or_else(|| self.cluster().service_call(call))
    }

    fn global_context(&self, name: &str) -> Result<Packed, LookupError> {
        let World { mocks, store, .. } = self.world;
        let known = mocks.entry(name).map(Ok).or_else(|| store.global_context(name));
        known.unwrap_or_else(|| self.cluster().global_context(name))
    }

    fn image(&self, call: &ImageCall) -> Result<Value, ImageFault> {
        static LOCAL: LazyLock<anyhow::Result<(Runtime, Images)>> = LazyLock::new(|| {
            let client = cluster::flags::Lookups::default().outbound()?;
            Ok((Runtime::new()?, Images::new(cluster::images::Options::local(), client, None)))
        });
        match &call.question {
            Question::Data(image) if let Some(data) = self.world.store.image(image) => {
                return Ok(data);
            }
            Question::SignedText { .. } => {}
            _ if !self.world.reads_registries => return Err(ImageFault::Unavailable),
            _ => {}
        }
        if let Some(session) = &self.session {
            return session.image(call);
        }
        let (runtime, images) = LOCAL.as_ref().map_err(|it| ImageFault::Failed(it.to_string()))?;
        runtime.block_on(images.ask(call, Instant::now() + LOOKUP_TIMEOUT))
    }

    fn list_order(&self) -> ListOrder {
        self.world.list_order
    }

    fn given(&self, policy: &ObjectRef, rule: &str) -> Option<&Given> {
        // Two files may hold policies of one name.
        let is_its =
            |(of, name, _): &&(&ObjectRef, &str, _)| std::ptr::eq(*of, policy) && *name == rule;
        self.given.iter().find(is_its).map(|(.., given)| given)
    }
}
