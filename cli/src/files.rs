//! Reads files as kubectl does, however they were saved.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail};
use expr::yaml;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

use crate::origin::{File, Origin};

/// One document of a file.
pub struct Document {
    pub value: Value,
    pub origin: Origin,
}

impl Document {
    /// Reads the document as one of the CLI's own formats, in which null means absent.
    pub fn parse<T: DeserializeOwned>(mut self) -> Result<T> {
        drop_nulls(&mut self.value);
        serde_path_to_error::deserialize(self.value).with_context(|| self.origin.to_string())
    }
}

fn drop_nulls(value: &mut Value) {
    const VERBATIM: [&str; 4] = ["globalValues", "foreachValues", "body", "data"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|key, value| {
            if !VERBATIM.contains(&key.as_str()) {
                drop_nulls(value);
            }
            !value.is_null()
        }),
        _ => {}
    }
}

/// The documents of files, of folders with all beneath them, and of `-` for standard input.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push((path.clone(), false));
            continue;
        }
        let found = walk(
            path,
            |file| {
                let extension = file.extension().unwrap_or_default();
                ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            },
            false,
        )?;
        files.extend(found.into_iter().map(|file| (file, true)));
    }
    // Collected in two steps so that the first error in order is the one reported.
    let read: Vec<_> = files.par_iter().map(|(file, found)| documents(file, *found)).collect();
    Ok(read.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The `wanted` files beneath a folder, in order of name.
pub fn walk(folder: &Path, wanted: impl Fn(&Path) -> bool, hidden: bool) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() == 0 || (name != b".git" && (hidden || !name.starts_with(b".")))
    });
    let mut files = Vec::new();
    for entry in walk {
        let path = entry?.into_path();
        if wanted(&path) && path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}

/// The documents of one file, less the empty ones.
pub fn read(path: &Path) -> Result<Vec<Document>> {
    documents(path, false)
}

/// The only document of a file, or an empty map if it has none.
pub fn read_one(path: &Path) -> Result<Document> {
    let mut documents = read(path)?.into_iter();
    let first = documents.next().unwrap_or_else(|| Document {
        value: Value::Object(Default::default()),
        origin: Origin::whole(path.into(), String::new()),
    });
    match documents.next() {
        Some(second) => bail!("{}: a second document, where only one is read", second.origin),
        None => Ok(first),
    }
}

/// A file's text, from UTF-8 or UTF-16.
pub fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .with_context(|| format!("cannot read {}", path.display()))?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let text =
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok()
            .filter(|_| odd.is_empty())
            .with_context(|| format!("{}: invalid UTF-16", path.display()))
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
            let line = 1 + valid.filter(|byte| **byte == b'\n').count();
            let text = String::from_utf8_lossy(error.as_bytes());
            located(path, &text, line, None, "not UTF-8 or UTF-16; save the file as UTF-8")
        })?,
    };
    // Files that were joined with `cat` have a byte order mark at each seam.
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\n\u{feff}", "\n");
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn documents(path: &Path, found: bool) -> Result<Vec<Document>> {
    let file = Arc::new(File { path: path.into(), text: text(path)?, found });
    let parts = yaml::split_documents(&file.text).into_par_iter().map(|(lines_before, part)| {
        let values = values(part).map_err(|error| {
            located(path, &file.text, lines_before + error.line, Some(error.column), &error.message)
        })?;
        let origin = Origin::new(file.clone(), lines_before, part, values.len() == 1);
        let values = values.into_iter().filter(|value| !value.is_null());
        Ok(values.map(|value| Document { value, origin: origin.clone() }).collect::<Vec<_>>())
    });
    let parts: Vec<Result<_>> = parts.collect();
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// JSON is tried first: YAML has no place for several values in a row.
fn values(text: &str) -> Result<Vec<Value>, yaml::Error> {
    if text.trim_start().starts_with('{')
        && let Ok(values) = serde_json::Deserializer::from_str(text).into_iter().collect()
    {
        return Ok(values);
    }
    yaml::from_str(text).map(|value| vec![value])
}

fn located(
    path: &Path,
    text: &str,
    line: usize,
    column: Option<usize>,
    message: &str,
) -> anyhow::Error {
    const SHOWN: usize = 120;
    let skipped = column.unwrap_or(1).saturating_sub(SHOWN / 2);
    let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let source: String = source.chars().skip(skipped).take(SHOWN).collect();
    let pointer = column.map(|column| format!("\n    {:>1$}", "^", column - skipped));
    anyhow!("{}:{line}: {message}\n    {source}{}", path.display(), pointer.unwrap_or_default())
}
