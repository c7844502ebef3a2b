//! Reads files as kubectl does, however they were saved.

use std::{
    collections::HashSet,
    fmt,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use expr::yaml;
use rayon::prelude::*;
use serde_json::Value;

use crate::{
    input::{
        document::Document,
        manifests,
        origin::{File, Origin, Selection},
        walk::{is_hidden, walk},
    },
    output::{Progress, findings::Location, note, warn},
};

/// A larger file without the extension of a manifest is not searched for one.
const MAX_STRAY_BYTES: u64 = 32 << 20;

/// What becomes of the files in a folder that are hidden, or not named as YAML or JSON.
#[derive(Clone, Copy, PartialEq)]
enum Strays {
    /// They are skipped, because users disable a policy or an expected object by renaming its file.
    Skip,
    /// They are read if they hold a manifest.
    Search,
}

/// The documents of files, of folders with all beneath them, and of `-` for standard input.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let read = paths.iter().map(|path| read_path(path, Strays::Skip));
    Ok(read.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The same for one path, with every file in it that holds a manifest, whatever its name.
pub fn search(path: &Path) -> Result<Vec<Document>> {
    read_path(path, Strays::Search)
}

fn has_known_extension(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn read_path(path: &Path, strays: Strays) -> Result<Vec<Document>> {
    if !path.is_dir() {
        return read(path);
    }
    let files = listed(path, strays)?;
    let progress = Progress::new("files read", files.len());
    // Collected in two steps so that the first error in order is the one reported.
    let read = files.par_iter().map(|file| read_found(path, file)).inspect(|_| progress.advance());
    let read: Vec<_> = read.collect();
    Ok(read.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The files beneath a folder that [`read_all`] would read.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    listed(folder, Strays::Skip)
}

fn listed(path: &Path, strays: Strays) -> Result<Vec<PathBuf>> {
    let listing = walk(path)?;
    for link in listing.dangling.iter().filter(|link| !is_hidden(path, link)) {
        // One without an extension may stand for a folder.
        if has_known_extension(link) || link.extension().is_none() {
            bail!("cannot read {}: the link leads nowhere", link.display());
        }
    }
    let (plain, mut others): (Vec<_>, Vec<_>) = (listing.files.iter())
        .partition(|file| has_known_extension(file) && !is_hidden(path, file));
    let mut files = plain;
    if strays == Strays::Search {
        files.append(&mut others);
    }
    let mut seen = HashSet::new();
    files.retain(|file| file.canonicalize().map_or(true, |it| seen.insert(it)));
    others.retain(|file| file.canonicalize().map_or(true, |it| seen.insert(it)));
    let mut skipped = others.iter().filter(|file| stray_text(file).is_some());
    if let Some(first) = skipped.next() {
        let first = first.display();
        let more = skipped.count();
        note(format_args!("{first} and {more} more skipped: hidden, or not .yaml, .yml or .json"));
    }
    Ok(files.into_iter().cloned().collect())
}

fn mentions_manifest(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["apiversion", "kind", "metadata"].iter().filter(|word| text.contains(*word)).count() > 1
}

/// The text of a file that may hold a manifest, although its name does not say so.
fn stray_text(file: &Path) -> Option<String> {
    let is_small = file.metadata().is_ok_and(|it| it.len() <= MAX_STRAY_BYTES);
    is_small.then(|| text(file).ok()).flatten().filter(|text| mentions_manifest(text))
}

fn read_found(folder: &Path, file: &Path) -> Result<Vec<Document>> {
    if !has_known_extension(file) {
        let Some(text) = stray_text(file) else { return Ok(Vec::new()) };
        let holds_manifest = |it: &Document| {
            let items = it.value.as_array().into_iter().flatten();
            items.chain([&it.value]).any(manifests::resembles_manifest)
        };
        // Prose and scripts quote manifests too, and are not YAML.
        return Ok(match documents(file, text, Selection::InFolder) {
            Ok(documents) if documents.iter().any(holds_manifest) => documents,
            Ok(_) => Vec::new(),
            Err(_) => {
                warn(format_args!("{}: skipped, since it is not YAML or JSON", file.display()));
                Vec::new()
            }
        });
    }
    let text = text(file)?;
    let may_hold_manifest = mentions_manifest(&text);
    if is_hidden(folder, file) && !may_hold_manifest {
        return Ok(Vec::new());
    }
    documents(file, text, Selection::InFolder).or_else(|error| match may_hold_manifest {
        true => Err(error),
        false => {
            note(format_args!("{}: skipped, since it is no manifest", file.display()));
            Ok(Vec::new())
        }
    })
}

/// The documents of one file, less the empty ones.
pub fn read(path: &Path) -> Result<Vec<Document>> {
    documents(path, text(path)?, Selection::Named)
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
    let mut text = match bytes.as_slice() {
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
    if !text.is_ascii() {
        text = text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\n\u{feff}", "\n");
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// The documents in the text of a file.
pub fn documents(path: &Path, text: String, selection: Selection) -> Result<Vec<Document>> {
    let file = Arc::new(File { path: path.into(), text, selection });
    let aliases = yaml::Aliases::of_file(&file.text);
    let parts = yaml::split_documents(&file.text).into_par_iter().map(|(lines_before, part)| {
        let values = values(part, &aliases).map_err(|error| {
            located(path, &file.text, lines_before + error.line, Some(error.column), &error.message)
        })?;
        let mut lines_before = lines_before;
        let documents = values.into_iter().map(|(value, text)| {
            let origin = Origin::new(file.clone(), lines_before, text);
            lines_before += memchr::memchr_iter(b'\n', text.as_bytes()).count();
            Document { value, origin }
        });
        Ok(documents.filter(|it| !it.value.is_null()).collect::<Vec<_>>())
    });
    let parts: Vec<Result<_>> = parts.collect();
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Each value with its text. JSON is tried first: YAML has no place for several values in a row.
fn values<'t>(
    text: &'t str,
    aliases: &yaml::Aliases,
) -> Result<Vec<(Value, &'t str)>, yaml::Error> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let json = std::iter::from_fn(|| {
        let start = stream.byte_offset();
        let value = stream.next()?;
        Some(value.map(|value| (value, text.get(start..stream.byte_offset()).unwrap_or(text))))
    });
    if text.trim_start().starts_with('{')
        && let Ok(values) = json.collect()
    {
        return Ok(values);
    }
    yaml::from_part(text, aliases).map(|value| vec![(value, text)])
}

/// Why a file is neither YAML nor JSON, and where.
#[derive(Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub line: usize,
    pub column: Option<usize>,
    pub message: String,
    /// The text of that line.
    pub source: String,
}

impl Unreadable {
    pub fn location(&self) -> Location {
        Location {
            file: self.path.clone(),
            line: self.line,
            columns: self.column.map(|it| it..it + 1),
        }
    }
}

impl std::error::Error for Unreadable {}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 120;
        let Self { path, line, column, message, source } = self;
        let skipped = column.unwrap_or(1).saturating_sub(SHOWN / 2);
        let source: String = source.chars().skip(skipped).take(SHOWN).collect();
        write!(f, "{}:{line}: {message}\n    {source}", path.display())?;
        column.iter().try_for_each(|column| write!(f, "\n    {:>1$}", "^", column - skipped))
    }
}

fn located(
    path: &Path,
    text: &str,
    line: usize,
    column: Option<usize>,
    message: &str,
) -> anyhow::Error {
    let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().into();
    Unreadable { path: path.into(), line, column, message: message.into(), source }.into()
}
