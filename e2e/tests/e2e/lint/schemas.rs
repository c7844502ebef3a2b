//! The JSON Schemas under a real validator.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use e2e::*;

use super::{MISSPELT, library_files, library_policies, write};

/// What the validator says of each file that it refuses.
pub fn refused(schema: PathBuf, files: &[PathBuf]) -> Result<Vec<Value>> {
    let mut validator = Command::new(program("check-jsonschema")?);
    let done = validator
        .args(["--output-format=json", "--regex-variant=nonunicode", "--schemafile"])
        .arg(schema)
        .args(files)
        .output()?;
    let report: Value = serde_json::from_slice(&done.stdout)
        .with_context(|| String::from_utf8_lossy(&done.stderr).into_owned())?;
    let lists = ["errors", "parse_errors"].into_iter().filter_map(|it| report[it].as_array());
    Ok(lists.flatten().cloned().collect())
}

fn own(name: &str) -> PathBuf {
    project(&format!("deploy/schemas/{name}.json"))
}

/// The folders of the files that a schema refuses. The validator takes one document to a file.
fn refused_in(schema: &str, files: &[PathBuf]) -> Result<BTreeSet<String>> {
    let dir = tempfile::tempdir()?;
    let mut saved = Vec::new();
    for file in files {
        let name = file.iter().rfind(|it| !it.to_string_lossy().contains('.')).unwrap();
        let ours = |it: &Value| text(it, "/apiVersion").contains("kyverno.io/");
        for document in documents(&read(file)?)?.into_iter().filter(ours) {
            let copy = saved.push_mut(dir.path().join(name).join(format!("{}.json", saved.len())));
            write(copy.clone(), document.to_string())?;
        }
    }
    let refusals = refused(own(schema), &saved)?;
    refusals.iter().for_each(|it| println!("{}: {} {}", it["filename"], it["path"], it["message"]));
    Ok(refusals.iter().map(|it| text(it, "/filename").rsplit('/').nth(1).unwrap().into()).collect())
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn the_schemas_accept_the_library() -> Result<()> {
    let policies = library_policies()?;
    let tests = library_files(true, |file, _| file.ends_with("kyverno-test.yaml"))?;
    let values =
        library_files(true, |_, text| text.lines().any(|it| it.starts_with("kind: Value")))?;
    assert!(policies.len() > 500 && tests.len() > 300 && values.len() > 10);
    // Lint finds the same fault, and an API server refuses it.
    assert_eq!(refused_in("policy", &policies)?, ["schedule-based-quotas".into()].into());
    assert_eq!(refused_in("test", &tests)?, [].into());
    assert_eq!(refused_in("values", &values)?, [].into());
    Ok(())
}

#[test]
fn the_schemas_refuse_a_misspelt_field_or_value() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let test =
        "{apiVersion: cli.kyverno.io/v1alpha1, kind: Test, results: [{policy: a, result: pass}]}";
    let policy = format!("{MISSPELT}    preconditions: [{{key: a, operator: Equals, value: a}}]\n");
    let edits = [
        ("policy", &*policy, ["validate", "operator", "Equals"]),
        ("test", test, ["results", "policy", "pass"]),
    ];
    for (schema, sound, words) in edits {
        let mut files = vec![dir.path().join("sound.yaml")];
        write(files[0].clone(), sound)?;
        for word in words {
            let file = files.push_mut(dir.path().join(format!("{word}.yaml")));
            write(file.clone(), sound.replace(word, &format!("{word}x")))?;
        }
        let refusals = refused(own(schema), &files)?;
        let named: BTreeSet<_> =
            refusals.iter().map(|it| PathBuf::from(text(it, "/filename"))).collect();
        assert_eq!(named, files[1..].iter().cloned().collect());
    }
    Ok(())
}

#[test]
fn every_field_has_a_description() -> Result<()> {
    for name in ["policy", "test", "values"] {
        let schema: Value = serde_json::from_str(&read(own(name))?)?;
        let definitions = schema["definitions"].as_object().unwrap();
        for (owner, definition) in definitions.iter().chain([(&name.into(), &schema)]) {
            for (field, described) in definition["properties"].as_object().into_iter().flatten() {
                ensure!(!text(described, "/description").is_empty(), "{owner}.{field}");
            }
        }
    }
    Ok(())
}
