//! Sends a request to the API server as a dry run, and tells what admission saw and said.

use e2e::*;
use policy_model::{Gvk, Gvr, Operation, Request};
use url::form_urlencoded::Serializer;

use super::items;
use super::server::{Server, root, set_metadata};

pub enum Answer {
    /// The request with the server's defaults, and the denial if there was one.
    Judged(Box<Request>, Option<String>),
    /// Kubernetes refuses it, or its old object, before admission.
    Invalid(String),
    /// No client can send it here.
    Unsent(&'static str),
}

/// Stored objects of these groups would change how the server works, or make it call out.
const CONFIGURATION: [&str; 3] =
    ["admissionregistration.k8s.io", "apiregistration.k8s.io", "apiextensions.k8s.io"];

pub struct Exchange<'s> {
    server: &'s Server,
    request: Request,
    collection: String,
}

impl<'s> Exchange<'s> {
    /// The request comes from a member of `group`, for whom the policy is in force.
    pub fn new(
        server: &'s Server,
        group: &str,
        mut request: Request,
    ) -> Result<Result<Self, Answer>> {
        let Some(resource) = server.resource(&request)? else {
            return Ok(Err(Answer::Unsent("its kind is not served")));
        };
        let plural = text(&resource, "/name");
        request.resource.resource = plural.into();
        if !request.sub_resource.is_empty() {
            let Gvr { group, version, .. } = request.resource.clone();
            request.parent_kind =
                Some(Gvk { group, version, kind: text(&resource, "/kind").into() });
        }
        if plural == "namespaces" && server.has_namespace(&request.name) {
            request.name += "-new";
            let name = request.name.clone();
            set_metadata(&mut request, "name", &name);
        }
        let mut scope = String::new();
        if resource["namespaced"] == true {
            if request.namespace.is_empty() {
                request.namespace = "default".into();
            }
            if server.namespace_named(&request.namespace)?.is_none() {
                return Ok(Err(Answer::Invalid("the namespace's name".into())));
            }
            scope = format!("/namespaces/{}", request.namespace);
        } else {
            request.namespace =
                if plural == "namespaces" { request.name.clone() } else { String::new() };
        }
        let user = request.user_info.get_or_insert_default();
        if user.username.is_empty() {
            user.username = "someone".into();
        }
        user.groups.extend(["system:masters", "system:authenticated", group].map(String::from));
        let is_header = |it: &String| it.trim() == it && it.chars().all(|c| matches!(c, ' '..='~'));
        if !user.groups.iter().chain([&user.username]).all(is_header) {
            return Ok(Err(Answer::Unsent("no header can hold its user")));
        }
        user.uid.clear();
        user.extra.clear();
        let collection = format!("{}{scope}/{plural}", root(&request));
        Ok(Ok(Self { server, request, collection }))
    }

    /// Whether it stores an object for a while, which a request of the same name would meet.
    pub fn stores(&self) -> bool {
        self.request.operation != Operation::Create || !self.request.sub_resource.is_empty()
    }

    pub fn path(&self) -> String {
        let name = Serializer::new(String::new()).append_key_only(&self.request.name).finish();
        format!("{}/{}", self.collection, name.replace('+', "%20"))
    }

    pub fn run(&self) -> Result<Answer> {
        if !self.stores() {
            return self.write("POST", &self.collection, &self.request.object, Value::Null);
        }
        if CONFIGURATION.contains(&self.request.resource.group.as_str()) {
            return Ok(Answer::Unsent("its old object would configure the server"));
        }
        let Some(old) = self.old_object() else { return Ok(Answer::Unsent("its subresource")) };
        let reply = self.as_admin("POST", &self.collection, &old)?;
        match reply.status {
            201 => {}
            409 => return Ok(Answer::Unsent("the server has an object of its name")),
            _ => return Ok(Answer::Invalid(message(&reply))),
        }
        let stored = reply.json()?;
        let answer = match stored["metadata"]["name"] == self.request.name {
            true => self.change(&stored),
            false => Ok(Answer::Invalid("the name changes".into())),
        };
        self.remove(&format!("{}/{}", self.collection, text(&stored, "/metadata/name")))?;
        answer
    }

    /// What must be stored first.
    fn old_object(&self) -> Option<Value> {
        let Request { name, old_object, .. } = &self.request;
        let metadata = json!({"name": name});
        // It is on no node, so the server has nowhere to connect to.
        let pod = json!({"containers": [{"name": "a", "image": "a"}]});
        let labels = json!({"a": "a"});
        match (self.request.resource.resource.as_str(), self.request.sub_resource.as_str()) {
            ("pods", "exec" | "attach") => Some(json!({"metadata": metadata, "spec": pod})),
            ("deployments" | "statefulsets" | "replicasets", "scale") => Some(json!({
                "metadata": metadata,
                "spec": {
                    "replicas": old_object.get()["spec"]["replicas"].as_i64().unwrap_or_default(),
                    "selector": {"matchLabels": labels},
                    "template": {"metadata": {"labels": labels}, "spec": pod},
                },
            })),
            (_, "" | "status" | "ephemeralcontainers" | "resize") => Some(old_object.get().clone()),
            _ => None,
        }
    }

    fn change(&self, stored: &Value) -> Result<Answer> {
        let path = match self.request.sub_resource.as_str() {
            "" => self.path(),
            subresource => format!("{}/{subresource}", self.path()),
        };
        match self.request.operation {
            Operation::Connect => self.connect(&path),
            Operation::Delete => {
                let reply = self.as_user("DELETE", &format!("{path}?dryRun=All"), &Value::Null)?;
                Ok(self.answer(&reply, reply.status < 300, Value::Null, stored.clone()))
            }
            _ => {
                let old = match self.request.sub_resource.as_str() {
                    "scale" => self.as_admin("GET", &path, &Value::Null)?.json()?,
                    _ => stored.clone(),
                };
                let mut object = self.request.object.clone();
                if object["metadata"].is_object() {
                    object["metadata"]["resourceVersion"] =
                        old["metadata"]["resourceVersion"].clone();
                }
                self.write("PUT", &path, &object, old)
            }
        }
    }

    fn write(&self, method: &str, path: &str, object: &Value, old: Value) -> Result<Answer> {
        let path = format!("{path}?dryRun=All");
        let reply = self.as_user(method, &path, object)?;
        // A denial does not show the object, so it is sent again by a user whom no policy holds.
        let unjudged =
            is_denial(&reply).then(|| self.as_admin(method, &path, object)).transpose()?;
        let shown = unjudged.as_ref().unwrap_or(&reply);
        Ok(match shown.status {
            200 | 201 => self.answer(&reply, true, serde_json::from_str(&shown.body)?, old),
            409 => Answer::Unsent("the server has an object of its name"),
            _ => Answer::Invalid(message(shown)),
        })
    }

    fn connect(&self, path: &str) -> Result<Answer> {
        let given = &self.request.object;
        let mut options =
            json!({"apiVersion": "v1", "kind": self.request.kind.kind, "stdout": true});
        let mut query = Serializer::new(String::new());
        query.append_pair("stdout", "true");
        if let Some(container) = given["container"].as_str().filter(|it| !it.is_empty()) {
            query.append_pair("container", container);
            options["container"] = container.into();
        }
        if self.request.sub_resource == "exec" {
            let command: Vec<_> =
                items(given, "/command").iter().filter_map(Value::as_str).collect();
            query.extend_pairs(command.iter().map(|it| ("command", it)));
            options["command"] = if command.is_empty() { Value::Null } else { command.into() };
        }
        let reply = self.as_user("POST", &format!("{path}?{}", query.finish()), &Value::Null)?;
        let is_admitted = ["does not have a host", "is not valid for pod"]
            .iter()
            .any(|it| reply.body.contains(it));
        Ok(self.answer(&reply, is_admitted, options, Value::Null))
    }

    fn answer(&self, reply: &Reply, is_admitted: bool, object: Value, old: Value) -> Answer {
        let denial = is_denial(reply).then(|| message(reply));
        if denial.is_none() && !is_admitted {
            return Answer::Invalid(message(reply));
        }
        let mut seen =
            Request { object, old_object: old.into(), dry_run: true, ..self.request.clone() };
        if let Some(name) = seen.object.pointer("/metadata/name").and_then(Value::as_str) {
            seen.name = name.into();
        }
        Answer::Judged(seen.into(), denial)
    }

    /// No controller runs, so the finalizers are taken off here.
    fn remove(&self, path: &str) -> Result<()> {
        self.as_admin(
            "DELETE",
            &format!("{path}?gracePeriodSeconds=0&propagationPolicy=Background"),
            &Value::Null,
        )?
        .text()?;
        let Ok(mut left) = self.as_admin("GET", path, &Value::Null)?.json() else { return Ok(()) };
        if !left["metadata"]["finalizers"].is_null() {
            left["metadata"]["finalizers"] = Value::Null;
            left = self.as_admin("PUT", path, &left)?.json()?;
        }
        if left["kind"] == "Namespace" {
            left["spec"] = json!({});
            self.as_admin("PUT", &format!("{path}/finalize"), &left)?.text()?;
        }
        Ok(())
    }

    fn as_user(&self, method: &str, path: &str, body: &Value) -> Result<Reply> {
        let user = self.request.user_info.as_ref().context("no user")?;
        let groups = user.groups.iter().map(|it| ("impersonate-group", it.as_str()));
        let headers: Vec<_> = groups.chain([("impersonate-user", &*user.username)]).collect();
        self.send(method, path, &headers, body)
    }

    fn as_admin(&self, method: &str, path: &str, body: &Value) -> Result<Reply> {
        self.send(method, path, &[], body)
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> Result<Reply> {
        let headers = [headers, &[("content-type", "application/json")]].concat();
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.server.cluster.api().send(method, path, &headers, body)
    }
}

fn is_denial(reply: &Reply) -> bool {
    reply.status >= 400 && reply.body.contains("ValidatingAdmissionPolicy '")
}

fn message(reply: &Reply) -> String {
    let status: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    status["message"].as_str().unwrap_or(&reply.body).into()
}
