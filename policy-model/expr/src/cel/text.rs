//! Edits the text of an expression, leaving its strings and comments alone.

use super::lexer::{Token, tokens};

/// Puts `new` wherever a chain of fields, such as `request.name`, starts at a name.
pub fn replace_chain(source: &str, chain: &str, new: &str) -> String {
    let tokens = tokens(source).unwrap_or_default();
    let parts = chain.split('.').flat_map(|name| [Token::Mark("."), Token::Name(name)]);
    let wanted: Vec<_> = parts.skip(1).collect();
    let mut replaced = String::new();
    let mut copied = 0;
    for (position, window) in tokens.windows(wanted.len()).enumerate() {
        let before = tokens.get(..position).unwrap_or_default();
        let is_field = matches!(
            before,
            [.., (Token::Mark("."), _)] | [.., (Token::Mark("."), _), (Token::Mark("?"), _)]
        );
        if let (Some((_, start)), Some((Token::Name(last), at))) = (window.first(), window.last())
            && !is_field
            && window.iter().map(|it| &it.0).eq(&wanted)
        {
            replaced.extend([source.get(copied..*start).unwrap_or_default(), new]);
            copied = at + last.len();
        }
    }
    replaced + source.get(copied..).unwrap_or_default()
}

/// Writes `a.b.orValue(…)`, which only Kyverno takes, as `a.?b.orValue(…)`.
pub fn mark_optionals(source: &str) -> String {
    use Token::{Mark, Name};
    let mut marked = source.to_owned();
    for window in tokens(source).unwrap_or_default().windows(5).rev() {
        if let [(owner, _), (Mark("."), _), (Name(_), at), (Mark("."), _), (Name("orValue"), _)] =
            window
            && *owner != Name("variables")
        {
            marked.insert(*at, '?');
        }
    }
    marked
}

/// Whether it names a field between backquotes.
pub(super) fn has_quoted_field(source: &str) -> bool {
    tokens(source).unwrap_or_default().iter().any(|it| matches!(it.0, Token::Quoted(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_chains_outside_strings_are_replaced() {
        let source = "a.b + x.a.b + x.?a.b + a.bc + 'a.b' + (y ? a . b.c : 1) // a.b";
        let replaced = "z + x.a.b + x.?a.b + a.bc + 'a.b' + (y ? z.c : 1) // a.b";
        assert_eq!(replace_chain(source, "a.b", "z"), replaced);
    }

    #[test]
    fn the_field_before_or_value_becomes_optional() {
        let source = "a.b.orValue(a.?c.orValue(variables.d.orValue('a.b.orValue')))";
        assert_eq!(mark_optionals(source), source.replacen("a.b", "a.?b", 1));
    }
}
