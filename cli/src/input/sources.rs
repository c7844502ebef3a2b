//! Sorts the files into policies, definitions, and those that were meant for policies but are none.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use expr::did_you_mean;
use policy_model::{Gvk, PolicyKind};
use rayon::prelude::*;
use serde_json::Value;

use crate::{
    input::{
        document::Document,
        files::{self, Unreadable},
        load,
        manifests::{self, flatten_lists},
        origin::{Origin, Selection},
    },
    output::Progress,
};

#[derive(Default)]
pub struct Sources {
    /// With the exceptions.
    pub policies: Vec<Document>,
    pub definitions: Vec<Value>,
    pub faults: Vec<Fault>,
    /// The other documents of files that were named, and bindings wherever they lie.
    pub others: Vec<Origin>,
    /// A file may be named twice, or lie in a folder that is named too.
    seen: HashSet<PathBuf>,
}

/// What was meant for a policy, and is none.
pub enum Fault {
    Unreadable(Unreadable),
    UnknownKind { document: Document, key: &'static str, message: String, help: Option<String> },
}

impl Sources {
    /// Reads `paths`, which the user wrote as `arguments`. `if_empty` ends the error for one that
    /// holds no policy; without it, that is no error.
    pub fn of(arguments: &[String], paths: &[PathBuf], if_empty: Option<&str>) -> Result<Self> {
        let mut sources = Self::default();
        for (argument, path) in arguments.iter().zip(paths) {
            let holds_policy = sources.read(path, if_empty.is_none())?;
            if let Some(advice) = if_empty {
                ensure!(holds_policy, "no policy in {argument}; {advice}");
            }
        }
        Ok(sources)
    }

    /// Whether there is a policy, or what was meant for one. With `among_others`, even a file that
    /// is named may be of any other kind.
    fn read(&mut self, path: &Path, among_others: bool) -> Result<bool> {
        let mut listed = if path.is_dir() { files::list(path)? } else { vec![path.into()] };
        let count = listed.len();
        listed.retain(|file| file.canonicalize().map_or(true, |it| self.seen.insert(it)));
        let may_be_other = among_others || path.is_dir();
        let progress = Progress::new("files read", listed.len());
        let read = listed.par_iter().map(|file| read(file, may_be_other));
        let before = self.policies.len() + self.faults.len();
        for documents in read.inspect(|_| progress.advance()).collect::<Vec<_>>() {
            match documents {
                Ok(documents) => {
                    flatten_lists(documents).into_iter().for_each(|it| self.add(it, may_be_other))
                }
                Err(error) => self.faults.push(Fault::Unreadable(error.downcast()?)),
            }
        }
        Ok(self.policies.len() + self.faults.len() > before || listed.len() < count)
    }

    fn add(&mut self, document: Document, may_be_other: bool) {
        let value = &document.value;
        let kinds = [PolicyKind::ALL, PolicyKind::NATIVE, PolicyKind::EXCEPTIONS];
        if kinds.into_iter().any(|kinds| PolicyKind::of(kinds, value).is_some()) {
            self.policies.push(document);
        } else if Gvk::of(value).kind == "CustomResourceDefinition" {
            self.definitions.push(document.value);
        } else if load::claims_to_be_policy(value) && !load::is_binding(value) {
            self.faults.push(unknown_kind(document));
        } else if !may_be_other || load::is_binding(value) {
            self.others.push(document.origin);
        }
    }
}

fn read(file: &Path, may_be_other: bool) -> Result<Vec<Document>> {
    let text = files::text(file)?;
    let lowered = text.to_ascii_lowercase();
    let is_meant = !may_be_other
        || ["kyverno", "admissionpolicy"].iter().any(|it| lowered.contains(it))
            && load::kinds().any(|it| text.contains(&format!("kind: {}", it.kind)));
    if !(is_meant
        || ["polic", "kyverno", "customresourcedefinition"].iter().any(|it| lowered.contains(it)))
    {
        return Ok(Vec::new());
    }
    // A Helm template is not YAML, and is no fault unless it is that of a policy.
    files::documents(file, text, Selection::Named)
        .or_else(|error| if is_meant { Err(error) } else { Ok(Vec::new()) })
}

fn unknown_kind(document: Document) -> Fault {
    let gvk = Gvk::of(&document.value);
    let (key, help) = match load::kinds().find(|it| it.kind == gvk.kind) {
        Some(it) => ("apiVersion", Some(format!("did you mean `{}/{}`?", it.group, it.version))),
        None => ("kind", did_you_mean(&gvk.kind, load::kinds().map(|it| it.kind))),
    };
    let message = manifests::fault(&document.value)
        .unwrap_or_else(|| format!("`{gvk}` is no kind of policy"));
    Fault::UnknownKind { document, key, message, help }
}
