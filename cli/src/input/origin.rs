//! Where a document, and each field of it, is written.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use expr::yaml::layout::{Lookup, Node};
use policy_model::Part;

use crate::output::findings::Location;

/// The most lines of one field that an excerpt shows, and the most characters of a line.
const EXCERPT: (usize, usize) = (5, 120);

/// How the user chose a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    Named,
    /// It lies in a folder that was named, so it may be meant for another tool.
    InFolder,
}

pub struct File {
    pub path: PathBuf,
    pub text: String,
    pub selection: Selection,
}

#[derive(Clone)]
pub struct Origin {
    file: Arc<File>,
    lines_before: usize,
    /// The bytes of the document.
    bytes: Range<usize>,
    /// Made when a field is first looked for.
    tree: Arc<OnceLock<Option<Node>>>,
    line: usize,
    /// Where it lies in a list or a review.
    keys: Vec<String>,
}

/// Some lines of a file, counted from 1.
pub struct Place<'o> {
    file: &'o File,
    pub line: usize,
    last: usize,
    /// The line of the field that holds it.
    parent: usize,
}

impl Origin {
    /// `text` is a part of the file's own.
    pub fn new(file: Arc<File>, lines_before: usize, text: &str) -> Self {
        let is_blank = |line: &&str| {
            let rest = line.strip_prefix("---").unwrap_or(line).trim_start();
            rest.is_empty() || rest.starts_with('#') || line.starts_with('%')
        };
        let line = lines_before + text.lines().take_while(is_blank).count() + 1;
        let start = text.as_ptr().addr() - file.text.as_ptr().addr();
        let bytes = start..start + text.len();
        Self { file, lines_before, bytes, tree: Arc::default(), line, keys: Vec::new() }
    }

    pub fn whole(path: PathBuf, text: String) -> Self {
        let file = Arc::new(File { path, text, selection: Selection::Named });
        Self::new(file.clone(), 0, &file.text)
    }

    pub fn under(&self, keys: [String; 2]) -> Self {
        Self { keys: [&self.keys[..], &keys].concat(), ..self.clone() }
    }

    pub fn of_item(&self, index: usize) -> Self {
        self.under(["items".into(), index.to_string()])
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Whether it is an item of a list.
    pub fn is_item(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn was_found(&self) -> bool {
        self.file.selection == Selection::InFolder
    }

    fn tree(&self) -> Option<&Node> {
        self.tree
            .get_or_init(|| Node::documents(self.file.text.get(self.bytes.clone())?).next())
            .as_ref()
    }

    /// The node at `keys` or the nearest that there is, its parent, and whether it is the very one.
    fn descend(&self, keys: &[String], in_pattern: &[String]) -> Option<(&Node, &Node, bool)> {
        let exact = self.keys.iter().chain(keys).map(|key| (key, Lookup::Exact));
        let mut parent = self.tree()?;
        let mut node = parent;
        for (key, lookup) in exact.chain(in_pattern.iter().map(|key| (key, Lookup::InPattern))) {
            let Some(child) = node.child(key, lookup) else { return Some((node, parent, false)) };
            parent = node;
            node = child;
        }
        Some((node, parent, true))
    }

    /// The field at `keys`, or the nearest that there is. `in_pattern` leads on from there by the
    /// keys of an object that the pattern describes.
    pub fn find(&self, keys: &[String], in_pattern: &[String]) -> Place<'_> {
        let [line, last, parent] = match self.descend(keys, in_pattern) {
            Some((node, parent, _)) => {
                [node.line, node.last, parent.line].map(|it| it + self.lines_before)
            }
            None => [self.line; 3],
        };
        Place { file: &self.file, line, last, parent }
    }

    /// Where the document begins.
    pub fn location(&self) -> Location {
        let line = if self.is_item() { self.find(&[], &[]).line } else { self.line };
        Location { file: self.path().into(), line, columns: None }
    }

    /// Where a part of a field lies, as far as it is on one line, and the text of that line.
    pub fn pinpoint(&self, keys: &[String], part: &Part) -> (Location, &str) {
        let text = &self.file.text;
        let Some(bytes) = self.bytes_of(keys, part) else {
            return (self.location(), text.lines().nth(self.line - 1).unwrap_or_default());
        };
        let (before, rest) =
            text.split_at_checked(self.bytes.start + bytes.start).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let source = text.get(start..).and_then(|it| it.lines().next()).unwrap_or_default();
        let marked = rest.get(..bytes.len()).and_then(|it| it.lines().next()).unwrap_or_default();
        let column = 1 + before.get(start..).unwrap_or_default().chars().count();
        let own = before.get(self.bytes.start..).unwrap_or_default();
        let line = self.lines_before + 1 + own.matches('\n').count();
        let columns = Some(column..column + marked.trim_end().chars().count().max(1));
        (Location { file: self.path().into(), line, columns }, source)
    }

    fn bytes_of(&self, keys: &[String], part: &Part) -> Option<Range<usize>> {
        let (node, _, is_exact) = self.descend(keys, &[])?;
        let written = self.file.text.get(self.bytes.clone())?.get(node.value.clone())?;
        let key = || node.key.clone().unwrap_or(node.value.clone());
        Some(match part {
            Part::Word { text, skipped } if is_exact => {
                let found = written.match_indices(text.as_str()).take(skipped + 1).last();
                found.map_or_else(key, |(at, _)| {
                    node.value.start + at..node.value.start + at + text.len()
                })
            }
            Part::Value if is_exact && !written.is_empty() && node.line == node.last => {
                node.value.clone()
            }
            _ => key(),
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path().display(), self.line)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.path.display(), self.line)
    }
}

impl Place<'_> {
    /// Its first lines with their numbers, after that of the field which holds it.
    pub fn excerpt(&self) -> Vec<String> {
        let own = self.line..=self.last.clamp(self.line, self.line + EXCERPT.0 - 1);
        let lines = (1..=*own.end()).zip(self.file.text.lines());
        let shown = lines.filter(|(number, _)| *number == self.parent || own.contains(number));
        let show = |(number, text): (usize, &str)| {
            let text: String = text.chars().take(EXCERPT.1).collect();
            format!("{number:>4} {} {text}", if number == self.line { '>' } else { '|' })
        };
        shown.map(show).collect()
    }
}
