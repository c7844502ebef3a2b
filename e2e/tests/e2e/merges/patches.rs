//! Objects, and random patches of them.

use e2e::*;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

pub const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kites.kites.example}
spec:
  group: kites.example
  scope: Namespaced
  names: {kind: Kite, plural: kites}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              colours: {type: array, items: {type: string}, x-kubernetes-list-type: set}
              steps: {type: array, items: {type: string}}
              frame: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              tails:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [id, side]
                items:
                  type: object
                  required: [id]
                  properties:
                    id: {type: integer}
                    side: {type: string, default: left}
                    note: {type: string}
                    bows: {type: array, items: {type: string}, x-kubernetes-list-type: set}
";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Object,
    /// With nulls and directives.
    Strategic,
    Apply,
}

pub struct Generator {
    random: StdRng,
    pub form: Form,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), form: Form::Object }
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.random_ratio(1, count)
    }

    fn word(&mut self) -> String {
        format!("w{}", self.random.random_range(0..100))
    }

    /// One to four of the numbers 1 to 6, in any order.
    fn numbers(&mut self) -> Vec<u32> {
        let mut numbers: Vec<_> = (1..=6).collect();
        numbers.shuffle(&mut self.random);
        numbers.truncate(self.random.random_range(1..=4));
        numbers
    }

    fn names(&mut self, prefix: &str) -> Value {
        self.numbers().iter().map(|number| format!("{prefix}{number}")).collect()
    }

    fn map(&mut self) -> Value {
        self.numbers().iter().map(|number| (format!("k{number}"), self.word())).collect()
    }

    /// Some of the fields of a map. A strategic merge also removes a few.
    fn some(&mut self, mut fields: Value) -> Value {
        fields.as_object_mut().unwrap().retain(|_, value| {
            if self.form == Form::Strategic && self.one_in(12) {
                *value = Value::Null;
            }
            !self.one_in(if self.form == Form::Object { 6 } else { 2 })
        });
        fields
    }

    /// A list that a strategic merge merges by `key`.
    fn list(&mut self, key: &str, element: impl Fn(&mut Self, u32) -> Value) -> Value {
        let numbers = self.numbers().into_iter().enumerate();
        let elements = numbers.map(|(index, number)| match element(self, number) {
            it if self.form == Form::Strategic && index > 0 && self.one_in(6) => {
                json!({key: it[key], "$patch": "delete"})
            }
            it => it,
        });
        elements.collect()
    }

    fn container(&mut self, name: String) -> Value {
        let fields = json!({
            "args": self.names("a"),
            "env": self.list("name", |it, n| json!({"name": format!("E{n}"), "value": it.word()})),
            "ports": self.ports("containerPort"),
        });
        let mut container = self.some(fields);
        container["name"] = name.into();
        container["image"] = self.word().into();
        container
    }

    fn ports(&mut self, key: &str) -> Value {
        self.list(key, |it, n| {
            // Only an apply configuration can tell two ports of one number apart.
            let is_udp = n == 1 || (it.form == Form::Apply && it.one_in(3));
            let mut port = json!({key: n, "name": format!("p{n}-{is_udp}")});
            if is_udp || it.one_in(2) {
                port["protocol"] = if is_udp { "UDP" } else { "TCP" }.into();
            }
            port
        })
    }

    fn pod(&mut self) -> Value {
        let fields = json!({
            "initContainers": self.list("name", |it, n| it.container(format!("i{n}"))),
            "volumes": self.list("name", |it, n| json!({"name": format!("v{n}"), "secret": {"secretName": it.word()}})),
            "imagePullSecrets": self.list("name", |_, n| json!({"name": format!("s{n}")})),
            "hostAliases": self.list("ip", |it, n| json!({"ip": format!("192.0.2.{n}"), "hostnames": it.names("h")})),
            "tolerations": [{"key": self.word(), "operator": "Exists"}],
            "nodeSelector": self.map(),
            "topologySpreadConstraints": self.list("topologyKey", |it, n| {
                json!({"topologyKey": format!("t{n}"), "whenUnsatisfiable": "DoNotSchedule", "maxSkew": it.numbers()[0]})
            }),
        });
        let mut spec = self.some(fields);
        spec["containers"] = self.list("name", |it, n| it.container(format!("c{n}")));
        json!({"spec": spec})
    }

    /// An object of the kind, or a patch of one.
    pub fn document(&mut self, kind: &str, name: &str) -> Value {
        let (api_version, mut document) = match kind {
            "Deployment" => {
                let mut template = self.pod();
                template["metadata"] = json!({"labels": {"app": "a"}});
                let selector = json!({"matchLabels": {"app": "a"}});
                ("apps/v1", json!({"spec": {"selector": selector, "template": template}}))
            }
            "CronJob" => {
                let mut template = self.pod();
                template["spec"]["restartPolicy"] = "Never".into();
                let job = json!({"spec": {"template": template}});
                ("batch/v1", json!({"spec": {"schedule": "0 * * * *", "jobTemplate": job}}))
            }
            "Service" => {
                ("v1", json!({"spec": {"ports": self.ports("port"), "selector": self.map()}}))
            }
            "ServiceAccount" => {
                let mut list = || {
                    self.numbers()
                        .iter()
                        .map(|n| json!({"name": format!("s{n}")}))
                        .collect::<Value>()
                };
                ("v1", json!({"secrets": list(), "imagePullSecrets": list()}))
            }
            "PodDisruptionBudget" => {
                ("policy/v1", json!({"spec": {"selector": {"matchLabels": self.map()}}}))
            }
            _ => {
                let tails = self.list("id", |it, id| {
                    let side = if it.one_in(2) { "left" } else { "right" };
                    let fields = json!({"side": side, "note": it.word(), "bows": it.names("b")});
                    let mut tail = it.some(fields);
                    tail["id"] = id.into();
                    tail
                });
                let fields = json!({
                    "colours": self.names("c"),
                    "steps": self.names("s"),
                    "frame": self.map(),
                    "extra": {"map": self.map(), "list": self.names("l")},
                    "tails": tails,
                });
                ("kites.example/v1", json!({"spec": self.some(fields)}))
            }
        };
        let metadata = json!({"labels": self.map(), "finalizers": self.names("a.example/f")});
        document["metadata"] = self.some(metadata);
        if self.form == Form::Strategic && document["metadata"].get("finalizers").is_none() {
            document["metadata"]["$deleteFromPrimitiveList/finalizers"] = self.names("a.example/f");
        }
        document["metadata"]["name"] = name.into();
        document["apiVersion"] = api_version.into();
        document["kind"] = kind.into();
        document
    }
}
