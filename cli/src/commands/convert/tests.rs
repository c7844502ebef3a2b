//! Converts the tests of the converted policies, into a folder that stands by itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use cluster::object;
use policy_model::{Converted, Converter, ObjectRef};
use serde_json::{Value, json};

use super::{
    conversion::{Conversion, Rule},
    data,
    folder::{Folder, absolute, folder_of, reference},
    rows::Row,
    trial::{compile, give, judge, mutating},
    values,
};
use crate::{
    input::{document::Document, files, load, manifests::flatten_lists, walk::find_tests},
    judge::manifest::{Inputs, Manifest},
    output::{error, manifest, note, warn},
};

/// The tests in folders, and in the folders of files.
pub fn beside(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let paths = paths.iter().filter(|it| it.as_os_str() != "-");
    let folders = paths.map(|it| if it.is_dir() { it } else { folder_of(it) });
    within(&folders.collect::<BTreeSet<_>>().into_iter().map(PathBuf::from).collect::<Vec<_>>())
}

pub fn within(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = BTreeMap::new();
    for path in paths {
        for file in find_tests(path, Manifest::FILE_NAME)? {
            found.insert(absolute(&file)?, file);
        }
    }
    Ok(found.into_values().collect())
}

pub struct Tests<'t> {
    converter: &'t Converter<'t>,
    conversion: &'t Conversion<'t>,
    folder: Folder,
    /// The files of converted policies in the folder, each with its documents.
    policy_files: Vec<(PathBuf, Vec<&'t Value>)>,
    is_whole: bool,
}

impl<'t> Tests<'t> {
    pub fn new(converter: &'t Converter<'t>, conversion: &'t Conversion<'t>) -> Result<Self> {
        let mut folder = Folder::default();
        let mut policy_files = Vec::new();
        let file = |rule: &Rule<'t>| rule.policy.origin.path();
        for rules in conversion.rules.chunk_by(|a, b| file(a) == file(b)) {
            let documents: Vec<_> = rules.iter().flat_map(|it| &it.documents).collect();
            let Some(source) = rules.first().map(file).filter(|_| !documents.is_empty()) else {
                continue;
            };
            // What came through a pipe is written beside each test.
            if source.is_file() {
                let text = manifest::write(documents.iter().copied())?;
                let path = folder.add(&absolute(source)?.with_extension("yaml"), text);
                policy_files.push((path, documents));
            }
        }
        Ok(Self { converter, conversion, folder, policy_files, is_whole: true })
    }

    /// Writes the folder, and returns whether every expected result was converted and holds.
    pub fn convert(mut self, files: &[PathBuf], output: &Path) -> Result<bool> {
        let mut written = 0;
        for file in files {
            match self.file(file) {
                Ok(count) => written += count,
                Err(cause) => self.fault(format!("{cause:#}")),
            }
        }
        if written > 0 {
            self.folder.write(output)?;
            note(format_args!("{written} test(s) written; run `kanon test {}`", output.display()));
        } else if self.is_whole && self.conversion.is_whole {
            self.fault(
                "no test of these policies was found; name its folder with --tests=PATH".into(),
            );
        }
        Ok(self.is_whole)
    }

    fn fault(&mut self, message: String) {
        error(message);
        self.is_whole = false;
    }

    /// Returns how many of its tests were converted.
    fn file(&mut self, file: &Path) -> Result<usize> {
        let mut tests = Vec::new();
        for document in files::read(file)? {
            let origin = &document.origin;
            if self.concerns(&document) {
                let test = self.test(&document);
                tests.extend(test.with_context(|| format!("{origin}: the test is not converted"))?);
            } else {
                note(format_args!("{origin}: left out, since it tests none of these policies"));
            }
        }
        if !tests.is_empty() {
            self.folder.add(&absolute(file)?, manifest::write(&tests)?);
        }
        Ok(tests.len())
    }

    fn is_input(&self, policy: &Document) -> bool {
        self.conversion.rules.iter().any(|it| it.policy.value == policy.value)
    }

    fn concerns(&self, test: &Document) -> bool {
        let names = object::items(&test.value, "/policies").iter().filter_map(Value::as_str);
        let paths = names.map(|name| folder_of(test.origin.path()).join(name));
        let documents = paths.filter_map(|path| files::read_all(&[path]).ok());
        documents.flat_map(flatten_lists).any(|it| self.is_input(&it))
    }

    fn test(&mut self, document: &Document) -> Result<Option<Value>> {
        let Document { value: original, origin } = document;
        let folder = folder_of(origin.path());
        let path = absolute(origin.path())?;
        let parsed: Manifest = document.clone().parse()?;
        parsed.validate()?;
        let before = parsed.load(folder)?;
        let (exceptions, policies): (Vec<_>, Vec<_>) = (before.policies.documents.iter())
            .map(|(_, it)| it.clone())
            .partition(|it| load::is_exception(&it.value));
        let rules = self.rules(&policies, &exceptions);
        let converted: Vec<_> = rules.iter().flat_map(|it| &it.documents).collect();
        let kept = mutating(&before.policies);

        let file = Some(object::text(original, "/variables")).filter(|it| !it.is_empty());
        let inline = original.get("values").filter(|it| !it.is_null());
        let given = match (inline, file) {
            (None, Some(file)) => files::read_one(&folder.join(file))?.value,
            _ => inline.cloned().unwrap_or(json!({})),
        };
        let kept_names: Vec<_> = kept.iter().map(|it| ObjectRef::of(it)).collect();
        let new_policies = compile(kept.iter().chain(&converted).copied())?;
        let mut after = parsed.load_for(new_policies, folder)?;
        let values = give(&mut after, values::convert(&given, &rules, &kept_names), origin)?;

        let results = self.results(document, &parsed, [&before, &after], &rules, &given)?;
        if results.is_empty() {
            warn(format_args!("{origin}: left out, since no expected result remains"));
            return Ok(None);
        }
        let mut test = original.as_object().cloned().unwrap_or_default();
        test.retain(|key, _| !matches!(key.as_str(), "exceptions" | "variables" | "values"));
        test.insert("results".into(), results.into());
        let mut names = Vec::new();
        if !kept.is_empty() {
            let text = manifest::write(kept)?;
            names.push(self.folder.add(&path.with_file_name("unconverted.yaml"), text));
        }
        names.extend(self.policy_files(&converted, &path)?);
        test.insert("policies".into(), names.iter().map(|it| reference(&path, it)).collect());
        if inline.is_some() {
            test.insert("values".into(), values);
        } else if let Some(file) = file {
            let file = self.folder.add(&absolute(&folder.join(file))?, manifest::write([&values])?);
            test.insert("variables".into(), reference(&path, &file).into());
        }
        data::copy(&mut test, &path, &mut self.folder)?;
        Ok(Some(test.into()))
    }

    /// A test has exceptions of its own, so its policies are converted again.
    fn rules<'d>(&mut self, policies: &'d [Document], exceptions: &[Document]) -> Vec<Rule<'d>> {
        let values: Vec<_> = exceptions.iter().map(|it| it.value.clone()).collect();
        let mut rules = Vec::new();
        for policy in policies {
            if !self.is_input(policy) {
                continue;
            }
            for Converted { rule: name, result } in self.converter.convert(&policy.value, &values) {
                let mut rule = Rule { policy, name, documents: Vec::new() };
                match result {
                    Ok(rewrite) => rule.documents = rewrite.documents,
                    Err(it) if it.exception.is_some() => self.fault(rule.refused(&it, exceptions)),
                    // It has been reported with the policy.
                    Err(_) => {}
                }
                rules.push(rule);
            }
        }
        rules
    }

    fn results(
        &mut self,
        test: &Document,
        parsed: &Manifest,
        [before, after]: [&Inputs; 2],
        rules: &[Rule],
        values: &Value,
    ) -> Result<Vec<Value>> {
        let sets = [before, after].map(|it| it.policies.to_set(&it.world.values.cluster));
        let [old_set, new_set] = &sets;
        let mut judged = BTreeMap::new();
        for operation in parsed.results.iter().map(|it| it.operation).collect::<BTreeSet<_>>() {
            let both = [judge(before, old_set, operation)?, judge(after, new_set, operation)?];
            judged.insert(operation, both);
        }
        let mut results = Vec::new();
        let rows = parsed.results.iter().zip(object::items(&test.value, "/results"));
        for (index, (expected, written)) in rows.enumerate() {
            let place = test.origin.find(&["results".into(), index.to_string()], &[]);
            let is_named = |rule: &&Rule| {
                let mut named = old_set.policies().iter().filter(|it| expected.names_policy(it));
                named.any(|it| *it.reference() == ObjectRef::of(&rule.policy.value))
            };
            let rules: Vec<_> = rules.iter().filter(is_named).collect();
            let policy = &expected.policy;
            if !old_set.policies().iter().any(|it| expected.names_policy(it)) {
                self.fault(format!("{place}: the result is left out: no policy is named {policy}"));
                continue;
            } else if rules.is_empty() {
                warn(format_args!("{place}: left out, since {policy} is none of these policies"));
                continue;
            }
            let [before, after] = judged.get(&expected.operation).context("it was not judged")?;
            let row = Row { expected, written, place, before, after, values };
            match row.convert(&rules) {
                Ok(rewritten) => {
                    self.is_whole &= !rewritten.differs;
                    for row in rewritten.rows {
                        results.extend((!results.contains(&row)).then_some(row));
                    }
                }
                Err(cause) => self.fault(format!("{}: the result is left out: {cause}", row.place)),
            }
        }
        Ok(results)
    }

    /// The files that hold just these documents: those of the policies, or one beside the test.
    fn policy_files(&mut self, documents: &[&Value], test: &Path) -> Result<Vec<PathBuf>> {
        let files = self.policy_files.iter();
        let files = files.filter(|(_, own)| own.iter().all(|it| documents.contains(it)));
        let held: Vec<_> = files.clone().flat_map(|(_, own)| own).collect();
        if documents.iter().all(|it| held.contains(&it)) {
            return Ok(files.map(|(path, _)| path.clone()).collect());
        }
        let text = manifest::write(documents.iter().copied())?;
        Ok(vec![self.folder.add(&test.with_file_name("policies.yaml"), text)])
    }
}
