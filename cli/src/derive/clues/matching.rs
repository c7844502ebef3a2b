//! The clues in what says which requests a rule is for.

use policy_model::{KindSelector, object};
use serde_json::Value;

use super::{Reader, Role, Wish, flow::Flow};
use crate::derive::{
    place::{Place, Step, place, under},
    texts,
};

impl Reader {
    /// Each alternative is a clause of its own.
    pub(super) fn filter(&mut self, filter: &Value, role: Role) {
        let alternatives = filter.as_array().map_or(object::items(filter, "/any"), Vec::as_slice);
        alternatives.iter().for_each(|it| self.filter(it, role));
        for rule in object::items(filter, "/excludeResourceRules") {
            self.terms(rule);
            self.close(Role::Exclude, rule);
        }
        self.terms(filter);
        self.close(role, filter);
    }

    fn terms(&mut self, filter: &Value) {
        for (name, field) in filter.as_object().into_iter().flatten() {
            let constants = Flow::constant(field).constants;
            let texts = || constants.iter().filter_map(Value::as_str);
            match (name.as_str(), field) {
                ("all" | "resourceRules", Value::Array(all)) => {
                    all.iter().for_each(|it| self.terms(it))
                }
                ("resources", Value::Object(_)) => self.terms(field),
                ("resources", _) => self.resources(filter),
                ("kinds", _) => self.kinds.extend(texts().filter_map(KindSelector::parse)),
                ("name" | "names" | "resourceNames", _) => self.wanted("request.name", &constants),
                ("namespaces", _) => self.wanted("request.namespace", &constants),
                ("roles", _) => self.wanted("request.roles.[]", &constants),
                ("clusterRoles", _) => self.wanted("request.clusterRoles.[]", &constants),
                ("subjects", Value::Array(all)) => all.iter().for_each(|it| self.subject(it)),
                ("annotations", _) => self.entries(&place("object.metadata.annotations"), field),
                ("selector" | "objectSelector", _) => {
                    self.selector(&place("object.metadata"), field)
                }
                ("namespaceSelector", _) => {
                    self.selector(&place("namespaceObject.metadata"), field)
                }
                _ => {}
            }
        }
    }

    fn resources(&mut self, rule: &Value) {
        let texts = |pointer| object::items(rule, pointer).iter().filter_map(Value::as_str);
        let version = texts("/apiVersions").next().unwrap_or("*");
        for group in texts("/apiGroups") {
            let api_version = format!("{group}/{version}");
            self.kinds
                .extend(texts("/resources").map(|it| KindSelector::of_resource(&api_version, it)));
        }
    }

    fn subject(&mut self, subject: &Value) {
        let name = object::text(subject, "/name");
        match object::text(subject, "/kind") {
            "Group" => self.wanted("request.userInfo.groups.[]", &[name.into()]),
            "ServiceAccount" => {
                let user =
                    format!("system:serviceaccount:{}:{name}", object::text(subject, "/namespace"));
                self.wanted("request.userInfo.username", &[user.into()]);
            }
            _ => self.wanted("request.userInfo.username", &[name.into()]),
        }
    }

    fn entries(&mut self, map: &[Step], entries: &Value) {
        for (key, value) in entries.as_object().into_iter().flatten() {
            self.clue(entry(map, key), vec![value.clone()], Wish::Any);
        }
    }

    pub(super) fn selector(&mut self, metadata: &[Step], selector: &Value) {
        let labels = under(metadata, Step::Key("labels".into()));
        self.entries(&labels, selector.get("matchLabels").unwrap_or(&Value::Null));
        for term in object::items(selector, "/matchExpressions") {
            let wish = match object::text(term, "/operator") {
                "NotIn" | "DoesNotExist" => Wish::Absent,
                _ => Wish::Any,
            };
            let values = object::items(term, "/values").to_vec();
            self.clue(entry(&labels, object::text(term, "/key")), values, wish);
        }
    }
}

fn entry(map: &[Step], key: &str) -> Place {
    under(map, Step::Key(texts::instance(key, "a")))
}
