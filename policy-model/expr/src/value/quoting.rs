//! Finds and quotes the syntax of patterns throughout a value.

use super::{Map, Val};
use crate::{budget::Budget, error::Error, format::quoting::Marks};

impl Marks {
    /// Those of these marks that occur in a value's strings and keys.
    pub fn found_in(self, value: &Val<'_>, budget: &Budget) -> Result<Self, Error> {
        let mut found = self & Self::TEXT;
        if found == self {
            return Ok(found);
        }
        budget.charge(1)?;
        if let Some(text) = value.as_str() {
            budget.charge_text(text.len())?;
            return Ok(self & text.chars().fold(found, |found, c| found | Self::of_char(c)));
        }
        // Reading all of a virtual object could set off look-ups.
        if matches!(value, Val::Object(_)) {
            return Ok(self);
        }
        let entries = value.entries()?.into_iter().flat_map(<[_; 2]>::from);
        for part in value.items().into_iter().flatten().chain(entries) {
            found = found | (self - found).found_in(&part, budget)?;
        }
        Ok(found)
    }

    /// The value with these marks made plain characters in each string and key.
    pub fn quote_in<'a>(self, value: &Val<'a>) -> Result<Val<'a>, Error> {
        if let Some(text) = value.as_str() {
            return self.quote(text).map(Val::from);
        }
        if let Some(items) = value.items() {
            return items.map(|item| self.quote_in(&item)).collect();
        }
        if !value.is_map() {
            return Ok(value.clone());
        }
        let entries = value.entries()?.into_iter();
        let entries =
            entries.map(|(key, value)| Ok((self.quote_in(&key)?, self.quote_in(&value)?)));
        entries.collect::<Result<Map<'a>, Error>>().map(Val::from)
    }
}
