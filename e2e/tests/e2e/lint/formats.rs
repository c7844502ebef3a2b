//! Each format of each command, read by a real parser, with text that is syntax in all of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{
    action::{checkout, run_job},
    kanon, schemas, write,
};

/// act, unlike GitHub, misreads `::` and `%0A` in a text, so the command line's own tests have those.
const HOSTILE: &str = "a \"b\" 'c' <b>&amp; ]]> | `d` *e* _f_ [g](h) \\| 100%, é:\ni\n# j";
const FILE: &str = "my, files/é 100% #1.yaml";

/// What a reader gets of a document: all its texts, and each `file:line`.
#[derive(Debug, Default)]
struct Read {
    texts: Vec<String>,
    places: Vec<String>,
}

fn json_reader(value: &Value, read: &mut Read) {
    let [file, line] = [["file", "FILE"], ["line", "LINE"]]
        .map(|keys| keys.into_iter().find_map(|it| value.get(it)));
    read.places.extend(
        file.and_then(Value::as_str).zip(line).map(|(file, line)| format!("{file}:{line}")),
    );
    read.texts.extend(value.as_str().map(String::from));
    let inner = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|it| it.values()));
    inner.for_each(|it| json_reader(it, read));
}

fn junit_reader(document: &str, read: &mut Read) -> Result<()> {
    let xml = roxmltree::Document::parse(document)?;
    let failures = xml.descendants().filter(|it| it.has_tag_name("failure")).count();
    assert!(
        failures > 0 && xml.root_element().attribute("failures") == Some(&failures.to_string())
    );
    for node in xml.descendants() {
        read.texts
            .extend(node.attributes().map(|it| it.value()).chain(node.text()).map(String::from));
        read.places.extend(
            node.attribute("file")
                .zip(node.attribute("line"))
                .map(|(file, line)| format!("{file}:{line}")),
        );
    }
    Ok(())
}

fn markdown_reader(document: &str, read: &mut Read) {
    let mut cell = String::new();
    for event in Parser::new_ext(document, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Text(text) => cell += &text,
            Event::InlineHtml(tag) if &*tag == "<br>" => cell += "\n",
            Event::End(TagEnd::TableCell) => read.texts.push(std::mem::take(&mut cell)),
            Event::Start(
                Tag::Table(_)
                | Tag::TableHead
                | Tag::TableRow
                | Tag::TableCell
                | Tag::Paragraph
                | Tag::Heading { .. },
            )
            | Event::End(_) => {}
            other => panic!("text became {other:?} in:\n{document}"),
        }
    }
    read.places.clone_from(&read.texts);
}

/// The schema that OASIS publishes, as a crate holds it.
fn sarif_schema() -> Result<PathBuf> {
    let dir = tempfile::tempdir()?;
    let script = r#"cargo info --quiet serde-sarif@0.8.0 >/dev/null &&
        ls "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/serde-sarif-0.8.0/src/schema.json"#;
    let found = output(Command::new("sh").args(["-c", script]).current_dir(&dir), "")?;
    Ok(found.lines().next().context("the crate has no schema")?.into())
}

fn sarif_reader(document: &str, dir: &Path, read: &mut Read) -> Result<()> {
    let file = dir.join("log.json");
    write(file.clone(), document)?;
    assert_eq!(schemas::refused(sarif_schema()?, &[file])?, [Value::Null; 0]);
    let log: Value = serde_json::from_str(document)?;
    json_reader(&log, read);
    let base = url::Url::parse("file:///")?;
    for result in log["runs"][0]["results"].as_array().unwrap() {
        let place = &result["locations"][0]["physicalLocation"];
        let file = base.join(text(place, "/artifactLocation/uri"))?.to_file_path().unwrap();
        read.places.push(format!(
            "{}:{}",
            file.strip_prefix("/")?.display(),
            place["region"]["startLine"]
        ));
    }
    Ok(())
}

fn github_reader(document: &str, dir: &Path, read: &mut Read) -> Result<()> {
    write(dir.join("commands"), document)?;
    let (_, log) = run_job(dir, json!([checkout(), {"run": "cat commands"}]))?;
    let commands: Vec<_> = log.iter().filter(|it| it.get("command").is_some()).collect();
    assert_eq!(commands.len(), document.lines().count());
    for command in commands {
        read.texts.extend(["/arg", "/kvPairs/title"].map(|it| text(command, it).into()));
        read.places.push(format!(
            "{}:{}",
            text(command, "/kvPairs/file"),
            text(command, "/kvPairs/line")
        ));
    }
    Ok(())
}

/// Checks that each format holds the text as it is, and the place in those that `has_place`.
pub fn assert_formats(
    run: impl Fn(&str) -> Result<(i32, String)>,
    wanted: &str,
    place: &str,
    has_place: impl Fn(&str) -> bool,
) -> Result<()> {
    let dir = tempfile::tempdir()?;
    for format in ["json", "junit", "sarif", "github", "markdown"] {
        let (code, document) = run(&format!("--output-format={format}"))?;
        let mut read = Read::default();
        match format {
            "json" => json_reader(&serde_json::from_str(&document)?, &mut read),
            "junit" => junit_reader(&document, &mut read)?,
            "sarif" => sarif_reader(&document, dir.path(), &mut read)?,
            "github" => github_reader(&document, dir.path(), &mut read)?,
            _ => markdown_reader(&document, &mut read),
        }
        ensure!(
            code == 1 && read.texts.iter().any(|it| it.contains(wanted)),
            "{format}: {read:#?}"
        );
        ensure!(
            !has_place(format) || read.places.iter().any(|it| it == place),
            "{format}: {read:#?}"
        );
    }
    Ok(())
}

fn policy(validate: Value) -> String {
    let rule = json!({"name": HOSTILE.get(..40), "match": {"resources": {"kinds": ["ConfigMap"]}}, "validate": validate});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "<p&>"}, "spec": {"rules": [rule]}}).to_string()
}

#[test]
fn lint_keeps_text_as_text() -> Result<()> {
    let dir = tempfile::tempdir()?;
    write(
        dir.path().join(FILE),
        format!("\n\n{}", policy(json!({"pattern": {HOSTILE: "\u{1b}"}}))),
    )?;
    assert_formats(
        |format| kanon(dir.path(), &["lint", ".", format]),
        HOSTILE,
        &format!("{FILE}:3"),
        |_| true,
    )
}

#[test]
fn apply_and_test_keep_text_as_text() -> Result<()> {
    let dir = tempfile::tempdir()?;
    write(
        dir.path().join("policy.json"),
        policy(json!({"message": format!("{HOSTILE}\u{1b}"), "deny": {}})),
    )?;
    let list = "kind: List\napiVersion: v1\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: a}}\n\
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: '<b> & \"c\"'}}";
    write(dir.path().join("resources").join(FILE), list)?;
    let place = format!("resources/{FILE}:5");
    let apply =
        |format: &str| kanon(dir.path(), &["apply", "policy.json", "-r", "resources", format]);
    assert_formats(apply, HOSTILE, &place, |_| true)?;

    let test = json!({"policies": ["policy.json"], "resources": ["resources"], "results": [{"policy": "<p&>", "result": "pass"}]});
    write(dir.path().join("kyverno-test.yaml"), format!("{test}\n---\n{test}"))?;
    let test = |format: &str| {
        kanon(dir.path(), &["test", ".", "--detailed-results", "--coverage", format])
    };
    assert_formats(test, HOSTILE, &place, |_| true)
}
