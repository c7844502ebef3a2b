//! One typo in each of 500 library policies. The places are chosen from the text alone, with no
//! schema, so those that lint cannot know of are among them.

use std::collections::BTreeMap;
use std::ops::Range;

use e2e::*;
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use regex::Regex;

use super::{findings_in, library_policies, write};

const POLICIES: usize = 500;
/// Beneath these, keys are data and not fields.
const MAPS: [&str; 9] = [
    "labels",
    "annotations",
    "data",
    "limits",
    "requests",
    "hard",
    "matchLabels",
    "nodeSelector",
    "selector",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Kind,
    Field,
    Function,
    Variable,
    Operator,
    Anchor,
}

/// The line, and the bytes in it.
type Site = (usize, Range<usize>);

struct Scanner {
    key: Regex,
    word: Regex,
    chain: Regex,
    call: Regex,
    quoted: Regex,
    variable: Regex,
}

impl Scanner {
    fn new() -> Result<Self> {
        Ok(Self {
            key: Regex::new(r#"^([ -]*)"?(([=^X+<]?\()?([\w./-]+)\)?)"?:( |$)"#)?,
            word: Regex::new(r"[A-Za-z]{3,}")?,
            chain: Regex::new(
                r"(?:^|[^\w.?])(request|object|oldObject|element|variables|target)((?:\.\??\w+\(?)+)",
            )?,
            call: Regex::new(r"([A-Za-z_]\w+)\(")?,
            quoted: Regex::new(r#"'[^' ]*'|`[^`]*`|//.*"#)?,
            variable: Regex::new(r"\{\{.*?\}\}")?,
        })
    }

    fn sites(&self, text: &str) -> BTreeMap<Sort, Vec<Site>> {
        let mut sites = BTreeMap::<_, Vec<_>>::new();
        let mut path = Vec::<(usize, &str)>::new();
        for (number, line) in text.lines().enumerate() {
            let line = line.split(" #").next().unwrap_or_default();
            if line.trim().is_empty() || line.starts_with('#') {
                continue;
            }
            let mut add = |sort, bytes| sites.entry(sort).or_default().push((number, bytes));
            let indent = line.len() - line.trim_start_matches([' ', '-']).len();
            let is_text = |key: &str| {
                key.ends_with("xpression") || matches!(key, "message" | "patchesJson6902")
            };
            let in_text = path.last().is_some_and(|(at, key)| *at < indent && is_text(key));
            let key = self.key.captures(line).filter(|_| !in_text);
            let start = key.as_ref().map_or(0, |it| it[0].len());
            if let Some(key) = &key {
                path.retain(|(at, _)| *at < indent);
                let under = |names: &[&str]| path.iter().any(|(_, it)| names.contains(it));
                let name = key.get(4).unwrap();
                if under(&["pattern", "anyPattern", "patchStrategicMerge"]) {
                    key.get(3)
                        .into_iter()
                        .for_each(|_| add(Sort::Anchor, key.get(2).unwrap().range()));
                    (!under(&MAPS)).then(|| add(Sort::Field, name.range()));
                }
                path.push((indent, name.as_str()));
            }
            let keys: Vec<_> = path.iter().map(|it| it.1).collect();
            let words = self.word.find_iter(line).filter(|it| it.start() >= start);
            match keys.as_slice() {
                ["spec", .., "resources", "kinds"] => words
                    .filter(|it| it.as_str().starts_with(char::is_uppercase))
                    .for_each(|it| add(Sort::Kind, it.range())),
                ["spec", .., "resourceRules", "resources"] => {
                    words.for_each(|it| add(Sort::Kind, it.range()))
                }
                ["spec", .., "operator"]
                    if !keys.iter().any(|it| matches!(*it, "mutate" | "generate" | "pattern")) =>
                {
                    words.for_each(|it| add(Sort::Operator, it.range()))
                }
                ["spec", .., last] => {
                    let is_bare =
                        last.ends_with("xpression") || matches!(*last, "list" | "jmesPath");
                    let whole = is_bare.then_some(start..line.len());
                    let inside =
                        self.variable.find_iter(line).map(|it| it.range()).filter(|_| !is_bare);
                    whole
                        .into_iter()
                        .chain(inside)
                        .for_each(|it| self.expression(line, it, &mut add));
                }
                _ => {}
            }
        }
        sites
    }

    fn expression(
        &self,
        line: &str,
        bytes: Range<usize>,
        add: &mut impl FnMut(Sort, Range<usize>),
    ) {
        let blank = |it: &regex::Captures<'_>| " ".repeat(it[0].len());
        let code = " ".repeat(bytes.start) + &self.quoted.replace_all(&line[bytes], blank);
        self.call
            .captures_iter(&code)
            .for_each(|it| add(Sort::Function, it.get(1).unwrap().range()));
        for chain in self.chain.captures_iter(&code) {
            add(Sort::Variable, chain.get(1).unwrap().range());
            let steps = chain.get(2).unwrap();
            for step in self.word.find_iter(steps.as_str()) {
                if steps.as_str()[step.end()..]
                    .trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
                    .starts_with('(')
                {
                    break;
                }
                add(Sort::Field, steps.start() + step.start()..steps.start() + step.end());
                if MAPS.contains(&step.as_str()) {
                    break;
                }
            }
        }
    }
}

/// A letter that is dropped, doubled, swapped or hit wrongly; for an anchor, a wrong mark or bracket.
fn mistype(word: &str, sort: Sort, random: &mut StdRng) -> String {
    if sort == Sort::Anchor {
        let (mark, name) = word.trim_end_matches(')').split_once('(').unwrap();
        let wrong = [
            format!("{mark}({name}"),
            format!("{mark}{name})"),
            format!("x({name})"),
            format!("~({name})"),
            format!("={mark}=({name})"),
        ];
        return wrong.choose(random).unwrap().clone();
    }
    loop {
        let mut letters: Vec<_> = word.chars().collect();
        let at = random.random_range(1..letters.len());
        match random.random_range(0..4) {
            0 => _ = letters.remove(at),
            1 => letters.insert(at, letters[at]),
            2 => letters.swap(at - 1, at),
            _ => letters[at] = random.random_range('a'..='z'),
        }
        let typo = String::from_iter(letters);
        if !typo.eq_ignore_ascii_case(word) {
            return typo;
        }
    }
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn lint_flags_a_typo_on_its_line() -> Result<()> {
    let seed = std::env::var("KANON_SEED").map_or(Ok(1), |it| it.parse())?;
    let random = &mut StdRng::seed_from_u64(seed);
    let scanner = Scanner::new()?;
    let mut files = library_policies()?;
    files.shuffle(random);
    let [sound, faulty] = [tempfile::tempdir()?, tempfile::tempdir()?];
    let mut typos = Vec::new();
    for file in files {
        let text = read(&file)?;
        let sites: Vec<_> = scanner.sites(&text).into_iter().collect();
        let Some((sort, sites)) = sites.choose(random).filter(|_| typos.len() < POLICIES) else {
            continue;
        };
        let (number, bytes) = sites.choose(random).unwrap().clone();
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        let typo = mistype(&lines[number][bytes.clone()], *sort, random);
        lines[number].replace_range(bytes, &typo);
        let name = format!("{}.yaml", typos.len());
        write(sound.path().join(&name), &text)?;
        write(faulty.path().join(&name), lines.join("\n"))?;
        typos.push((
            name,
            number + 1,
            *sort,
            format!("{}: {typo} in {}", file.display(), lines[number].trim()),
        ));
    }
    assert_eq!(typos.len(), POLICIES);

    let [before, after] = [findings_in(sound.path())?, findings_in(faulty.path())?];
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for (name, line, sort, description) in &typos {
        let errors = |all: &[Value]| {
            let is_there = |it: &&Value| {
                it["file"] == **name && it["line"] == *line && it["severity"] == "error"
            };
            all.iter().filter(is_there).count()
        };
        let is_flagged = errors(&after) > errors(&before);
        let [flagged, all] = counts.entry(sort).or_default();
        (*flagged, *all) = (*flagged + usize::from(is_flagged), *all + 1);
        if !is_flagged {
            println!("missed: {sort:?} {description}");
        }
    }
    let flagged: usize = counts.values().map(|it| it[0]).sum();
    println!("flagged {flagged} of {POLICIES}: {counts:?}");
    assert_eq!(counts.len(), 6);
    assert!(flagged * 100 >= POLICIES * 95);
    Ok(())
}
