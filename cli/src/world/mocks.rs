//! The replies that a test gives in place of API calls and GlobalContextEntries.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use expr::{Budget, JmesPath, Packed};
use policy_model::LookupError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::input::{files, load};

#[derive(Default)]
pub struct Mocks {
    calls: Vec<Call>,
    /// By `entry` and by `entry.projection`.
    entries: HashMap<String, Packed>,
}

/// The reply to one call.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Call {
    /// The HTTP method; any if it is left out.
    method: String,
    /// The URL of a service.
    url: String,
    /// A path on the API server.
    url_path: String,
    /// What the call gets.
    response: Reply,
}

/// A reply.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Reply {
    /// The HTTP status, by default 200.
    status_code: Option<u16>,
    /// The JSON body.
    body: Value,
}

/// The data of one GlobalContextEntry.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Entry {
    /// Its name.
    name: String,
    /// Its data.
    data: Option<Value>,
    /// The objects that it lists instead.
    resources: Vec<Value>,
    /// The files of such objects.
    resource_files: Vec<String>,
    /// JMESPath that is applied to the data.
    field_path: String,
    /// Its named views.
    projections: Vec<Projection>,
}

/// A named view of an entry's data.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Projection {
    /// Its name.
    name: String,
    /// JMESPath that gives the view.
    path: String,
}

/// What a caller wants of a reply.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplyForm {
    /// The body alone. A status other than success is an error.
    Body,
    /// An object with `statusCode` and `body`, whatever the status.
    WithStatus,
}

impl Mocks {
    pub fn new(calls: &[Call], entries: &[Entry], folder: &Path) -> Result<Self> {
        let mut mocks = Self { calls: calls.to_vec(), entries: HashMap::new() };
        for entry in entries {
            mocks
                .add(entry, folder)
                .with_context(|| format!("globalContextEntries: {}", entry.name))?;
        }
        Ok(mocks)
    }

    fn add(&mut self, entry: &Entry, folder: &Path) -> Result<()> {
        let paths: Vec<_> = entry.resource_files.iter().map(|file| folder.join(file)).collect();
        let listed = [entry.resources.clone(), load::resources(files::read_all(&paths)?)?].concat();
        let mut data = entry.data.clone().unwrap_or(listed.into());
        if !entry.field_path.is_empty() {
            data = query(&entry.field_path, &data)?;
        }
        let mut projected = serde_json::Map::new();
        for Projection { name, path } in &entry.projections {
            let value = query(path, &data)?;
            self.entries.insert(format!("{}.{name}", entry.name), value.clone().into());
            projected.insert(name.clone(), value);
        }
        // Kyverno's mock of an entry with projections is the map of those.
        let whole = if projected.is_empty() { data } else { projected.into() };
        self.entries.insert(entry.name.clone(), whole.into());
        Ok(())
    }

    /// The reply for a URL or an API path, if one is mocked.
    pub fn reply(
        &self,
        address: &str,
        posted: Option<&Value>,
        form: ReplyForm,
    ) -> Option<Result<Value, LookupError>> {
        let method = if posted.is_some() { "POST" } else { "GET" };
        let calls =
            self.calls.iter().filter(|call| call.url == address || call.url_path == address);
        let calls =
            calls.filter(|call| call.method.is_empty() || call.method.eq_ignore_ascii_case(method));
        let Reply { status_code, body } =
            &calls.min_by_key(|call| call.method.is_empty())?.response;
        Some(match status_code {
            _ if form == ReplyForm::WithStatus => {
                Ok(json!({"statusCode": status_code.unwrap_or(200), "body": body}))
            }
            None | Some(0 | 200..300) => Ok(body.clone()),
            Some(code) => Err(LookupError::Failed(format!("HTTP {code}: {body}"))),
        })
    }

    pub fn entry(&self, name: &str) -> Option<Packed> {
        self.entries.get(name).cloned()
    }
}

fn query(source: &str, data: &Value) -> Result<Value> {
    Ok(JmesPath::compile(source)?.eval(&data.into(), &Budget::default())?.to_json()?.into_owned())
}
