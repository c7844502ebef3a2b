//! Functions on lists, maps and sets.

use std::cmp::Ordering;

use super::{
    Arguments, Definition, Outcome, Property::Cheap, def, fail, operators::position, set::Set,
};
use crate::{
    budget::Budget,
    cel::{types::Type, values::no_overload},
    error::Error,
    value::{Special, Val},
};

#[rustfmt::skip]
pub(super) const ALL: &[Definition] = &[
    def("size(T) -> int for list(A) map(A, B); T#size() -> int for list(A) map(A, B)", |a| Ok((a.at(0).count().unwrap_or(0) as i64).into())).is(Cheap),
    def("list(A)#first() -> optional(A)", |a| Ok(Val::optional(a.items(0).next()))).is(Cheap),
    def("list(A)#last() -> optional(A)", |a| Ok(Val::optional(a.at(0).items().and_then(|mut items| items.next_back())))).is(Cheap),
    def("list(A)#indexOf(A) -> int", |a| Ok(position(a, 0, a.at(1))?.map_or(-1, |index| index as i64).into())).is(Cheap),
    def("list(A)#lastIndexOf(A) -> int", last_index_of),
    def("list(A)#slice(int, int) -> list(A)", slice),
    def("list(A)#reverse() -> list(A)", |a| Ok(a.at(0).items().into_iter().flat_map(Iterator::rev).collect())),
    def("list(A)#distinct() -> list(A)", distinct),
    def("list(dyn)#flatten() -> list(dyn); list(dyn)#flatten(int) -> list(dyn)", flatten),
    def("lists.range(int) -> list(int)", range),
    def("list(T)#sort() -> list(T) for int uint double bool string bytes duration timestamp", |a| sorted(a.items(0).map(|item| (item.clone(), item)).collect())),
    def("list(T)#isSorted() -> bool for int uint double bool string bytes duration timestamp", is_sorted),
    def("list(T)#min() -> T for int uint double bool string bytes duration timestamp", |a| extreme(a, Ordering::Less)),
    def("list(T)#max() -> T for int uint double bool string bytes duration timestamp", |a| extreme(a, Ordering::Greater)),
    def("list(T)#sum() -> T for int uint double duration", sum),
    def("sets.contains(list(A), list(A)) -> bool", |a| Ok((shared(a, 0, 1)? == a.items(1).count()).into())),
    def("sets.intersects(list(A), list(A)) -> bool", |a| Ok((shared(a, 0, 1)? > 0).into())),
    def("sets.equivalent(list(A), list(A)) -> bool", |a| Ok((shared(a, 0, 1)? == a.items(1).count() && shared(a, 1, 0)? == a.items(0).count()).into())),
];

fn last_index_of<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let mut last = -1;
    for (index, item) in (0..).zip(a.items(0)) {
        if item.equals(a.at(1), a.budget)? {
            last = index;
        }
    }
    Ok(Val::Int(last))
}

fn slice<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let start = a.whole(1);
    let end = a.whole(2);
    let length = a.at(0).count().unwrap_or(0) as i128;
    if !(0 <= start && start <= end && end <= length) {
        return fail(format!("cannot slice({start}, {end}), list is length {length}"));
    }
    Ok(a.items(0).take(end as usize).skip(start as usize).collect())
}

fn distinct<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let mut seen = Set::default();
    let mut kept = Vec::new();
    for item in a.items(0) {
        if seen.insert(&item, a.budget)? {
            kept.push(item);
        }
    }
    Ok(kept.into())
}

fn flatten<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    fn spill<'a>(
        value: Val<'a>,
        depth: i64,
        out: &mut Vec<Val<'a>>,
        budget: &Budget,
    ) -> Result<(), Error> {
        budget.charge(1)?;
        if let Some(mut items) = value.items().filter(|_| depth >= 0) {
            return items.try_for_each(|item| spill(item, depth - 1, out, budget));
        }
        out.push(value);
        Ok(())
    }
    let depth = a.at(1).as_i64().unwrap_or(1);
    let mut out = Vec::new();
    if depth < 0 {
        return fail("level must be non-negative");
    }
    spill(a.at(0).clone(), depth, &mut out, a.budget).map(|()| out.into())
}

fn range<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let length = a.at(0).as_i64().unwrap_or(0).max(0);
    a.budget.charge(length.unsigned_abs())?;
    Ok((0..length).map(Val::Int).collect())
}

/// The values in the order of their keys, which must all have one type that has an order.
pub(in crate::cel) fn sorted<'a>(mut keyed: Vec<(Val<'a>, Val<'a>)>) -> Outcome<'a> {
    for ((key, _), (first, _)) in keyed.iter().zip(keyed.first().into_iter().cycle()) {
        if key.type_name() != first.type_name() {
            return fail("list elements must have the same type");
        }
        key.order(first)?;
    }
    keyed.sort_by(|a, b| a.0.order(&b.0).unwrap_or(Ordering::Equal));
    Ok(keyed.into_iter().map(|(_, value)| value).collect())
}

fn is_sorted<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    for (item, next) in a.items(0).zip(a.items(0).skip(1)) {
        if item.order(&next)?.is_gt() {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

/// The first element that no other is `beyond`.
pub(super) fn extreme<'a>(a: &Arguments<'_, 'a>, beyond: Ordering) -> Outcome<'a> {
    let mut items = a.items(0);
    let Some(first) = items.next() else {
        return fail(format!("{} called on empty list", a.overload.name));
    };
    items.try_fold(first, |best, item| Ok(if item.order(&best)? == beyond { item } else { best }))
}

fn sum<'a>(a: &Arguments<'_, 'a>) -> Outcome<'a> {
    let Type::Named(kind, _) = a.overload.result else { return Err(no_overload()) };
    if a.items(0).any(|item| item.type_name() != kind) {
        return Err(no_overload());
    }
    let whole = |item: Val<'_>| match item.special() {
        Some(Special::Duration(nanos)) => Some(i128::from(*nanos)),
        _ => item.as_integer(),
    };
    match kind {
        "double" => {
            Ok(a.items(0).filter_map(|item| item.as_f64()).fold(0.0, |sum, it| sum + it).into())
        }
        "duration" => super::time::duration(a.items(0).filter_map(whole).sum()),
        _ => a.integer(a.items(0).map(whole).sum()),
    }
}

/// How many elements of argument `others` are in argument `set`.
fn shared(a: &Arguments<'_, '_>, set: usize, others: usize) -> Result<usize, Error> {
    let mut members = Set::default();
    a.items(set).try_for_each(|item| members.insert(&item, a.budget).map(drop))?;
    a.items(others).map(|item| Ok(usize::from(members.contains(&item, a.budget)?))).sum()
}
