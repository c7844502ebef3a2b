//! What makes an expression do other than it says, and the name that was likely meant.

/// Further flaws of one expression are not looked for.
pub(crate) const MOST_FLAWS: usize = 16;
/// A longer name is compared with no other.
const LONGEST_NAME: usize = 128;

/// The sort of a flaw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// The text is no expression.
    Syntax,
    /// No function has the name.
    UnknownFunction,
    /// No variable in scope has the name.
    UnknownVariable,
    /// No operator has the name.
    UnknownOperator,
    /// The schema lacks the field.
    UnknownField,
    /// The call fails whatever the data is.
    WrongArguments,
    /// A value is used as what it never is.
    WrongType,
}

/// One flaw of an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// Its sort.
    pub defect: Defect,
    /// Its byte offset in the text that was checked.
    pub at: usize,
    /// What is wrong.
    pub message: String,
    /// What may mend it.
    pub help: Option<String>,
    /// Whether it lies behind `||` or `&&`, and so may never be evaluated.
    pub is_conditional: bool,
}

impl Flaw {
    pub(crate) fn new(defect: Defect, message: String) -> Self {
        Self { defect, at: 0, message, help: None, is_conditional: false }
    }
}

/// The name that `written` may be a slip for, and how many edits away it is. Case does not count.
pub fn nearest<'n>(
    written: &str,
    names: impl IntoIterator<Item = &'n str>,
) -> Option<(&'n str, usize)> {
    let most = (written.len() / 3).clamp(1, 4);
    let lowered = (written.len() <= LONGEST_NAME).then(|| written.to_lowercase())?;
    let close = names.into_iter().filter(|it| *it != written);
    let close = close.filter(|it| it.len().abs_diff(written.len()) <= most);
    let edits = close.map(|it| (it, strsim::osa_distance(&it.to_lowercase(), &lowered)));
    edits.filter(|(_, edits)| *edits <= most).min_by_key(|(name, edits)| (*edits, *name))
}

/// [`nearest`], as a question.
pub fn did_you_mean<'n>(written: &str, names: impl IntoIterator<Item = &'n str>) -> Option<String> {
    nearest(written, names).map(|(name, _)| format!("did you mean `{name}`?"))
}

/// The byte offset at which `word` first stands alone in `text`, or else 0.
pub fn find_word(text: &str, word: &str) -> usize {
    find_words(text, word).next().unwrap_or(0)
}

/// Each byte offset at which `word` stands alone in `text`.
pub fn find_words(text: &str, word: &str) -> impl Iterator<Item = usize> {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = move |at: &usize| {
        let (before, after) = text.split_at(*at);
        !before.ends_with(is_part) && !after.split_at(word.len()).1.starts_with(is_part)
    };
    text.match_indices(word).map(|(at, _)| at).filter(stands_alone)
}
