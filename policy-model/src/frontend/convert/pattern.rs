//! Patterns and their anchors. It follows `language/pattern.rs` step for step.

use std::{cell::RefCell, collections::VecDeque};

use serde_json::{Value, json};

use super::{
    Obstacle, Refusal,
    check::Check,
    code::Code,
    fault::Fault,
    scope::Scope,
    term::{Sort, Term, stream::Stream},
    text,
};
use crate::language::{
    anchor::Anchor,
    pattern::{Field, Node, Pattern, list::List, scalar::Scalar},
};

/// How a value fits a part of a pattern.
struct Fit {
    fault: Fault,
    /// Whether that part does not apply, given that it is not violated.
    skips: Code,
    /// Whether that also ends the checks of its siblings.
    stops: Code,
}

struct Walk<'w> {
    scope: &'w Scope<'w>,
    /// Where the pattern's variables give no error.
    sound: RefCell<Code>,
}

/// What a leaf says of a field that is absent.
#[derive(Clone, Copy)]
enum Absent {
    Fits,
    Differs,
    IsNull,
}

type Outcome = Result<Fit, Refusal>;

impl Scope<'_> {
    pub fn pattern(&self, source: &Value, subject: &Term) -> Result<Check, Refusal> {
        let walk = Walk { scope: self, sound: Code::from(true).into() };
        let fit = walk.node(&Pattern::new(source).0, &subject.assumed(), "")?;
        Ok(walk.finish(fit.fault, subject))
    }

    /// It is violated if none fits and one of them applies.
    pub fn any_pattern(&self, sources: &[Value], subject: &Term) -> Result<Check, Refusal> {
        let walk = Walk { scope: self, sound: Code::from(true).into() };
        let fit = |(position, source)| {
            let fit = walk.node(&Pattern::new(source).0, &subject.assumed(), "");
            fit.map_err(|it| it.at(format_args!("[{position}]")))
        };
        let fits = sources.iter().enumerate().map(fit).collect::<Result<Vec<_>, _>>()?;
        let faults = fits.iter().map(|it| it.fault.holds());
        let holds = match fits.iter().all(|it| it.skips.is(false)) && !fits.is_empty() {
            true => Code::all(faults),
            false => (!Code::any(fits.iter().map(Fit::is_met))).and(Code::any(faults)),
        };
        let alternatives: Vec<_> = fits.into_iter().map(|it| (it.fault, it.skips)).collect();
        let fault = Fault::of_alternatives(holds, &alternatives);
        Ok(walk.finish(fault, subject))
    }
}

impl Fit {
    fn of(fault: Fault) -> Self {
        Self { fault, skips: false.into(), stops: false.into() }
    }

    fn unless(holds: Code, label: &str, values: impl IntoIterator<Item = Code>) -> Self {
        Self::of(Fault::single(!holds, label, values))
    }

    fn skip_unless(holds: Code) -> Self {
        Self { fault: Fault::none(), skips: !holds.clone(), stops: !holds }
    }

    fn is_met(&self) -> Code {
        !self.fault.holds().or(&self.skips)
    }

    fn within(self, elements: &Stream) -> Self {
        let skips = match self.skips.is(false) {
            true => self.skips,
            false => elements.exists(true.into()).and(elements.every(self.skips)),
        };
        Self {
            stops: skips.and(elements.exists(self.stops)),
            skips,
            fault: self.fault.within(elements),
        }
    }

    /// The violations of all; or a skip, if every part is one.
    fn of_all(parts: Vec<Self>) -> Self {
        let skips =
            Code::from(!parts.is_empty()).and(Code::all(parts.iter().map(|it| it.skips.clone())));
        let stops = skips.and(Code::any(parts.iter().map(|it| it.stops.clone())));
        Self { fault: Fault::Any(parts.into_iter().map(|it| it.fault).collect()), skips, stops }
    }

    /// The violations up to the first part that stops the others.
    fn in_turn(parts: Vec<Self>) -> Self {
        let skips = Code::any(parts.iter().map(|it| it.skips.clone()));
        let stops = Code::any(parts.iter().map(|it| it.stops.clone()));
        let mut faults = VecDeque::new();
        for part in parts.into_iter().rev() {
            if !part.stops.is(false) {
                faults = [Fault::Any(faults.into()).when(&!part.stops)].into();
            }
            faults.push_front(part.fault);
        }
        Self { fault: Fault::Any(faults.into()), skips, stops }
    }
}

impl Walk<'_> {
    fn finish(self, fault: Fault, subject: &Term) -> Check {
        Check::of(fault).needing(&self.sound.into_inner()).when(&subject.is_present())
    }

    /// An absent map is judged as an empty one, and an absent list too. `label` is the way from the
    /// nearest element.
    fn node(&self, node: &Node, value: &Term, label: &str) -> Outcome {
        let wrong_type = || Fit::unless(!value.is_present(), label, []);
        match node {
            Node::Scalar(scalar) => self.scalar(scalar, value, label, Absent::Fits),
            Node::List(_) if !value.may_be(Sort::List) => Ok(wrong_type()),
            Node::List(list) => self.scope.closed(|| self.list(list, value, label)),
            Node::Map { .. } if !value.may_be(Sort::Map) => Ok(wrong_type()),
            Node::Map { conditions, anchored, plain } => {
                let each = |fields: &[Field]| {
                    let field = |it: &Field| self.field(it, value, label);
                    fields.iter().map(field).collect::<Result<Vec<_>, _>>()
                };
                let applies = Code::all(each(conditions)?.iter().map(Fit::is_met));
                let mut first = each(anchored)?;
                first.extend(conditions.first().map(|_| Fit::of(Fault::none())));
                let mut parts = vec![Fit::skip_unless(applies), Fit::of_all(first)];
                parts.extend(each(plain)?);
                Ok(Fit::in_turn(parts))
            }
        }
    }

    /// It describes each element, if the value is a list.
    fn scalar(&self, scalar: &Scalar, value: &Term, label: &str, absent: Absent) -> Outcome {
        if !value.may_be(Sort::List) {
            return self.single(scalar, value, label, absent);
        }
        self.scope.closed(|| {
            let elements = self.scope.elements_or_itself(value);
            let each = self.single(scalar, &elements.item, label, absent)?.within(&elements);
            let unset =
                self.single(scalar, &Term::null(), label, absent)?.fault.when(&!value.is_present());
            Ok(Fit::of(Fault::Any(vec![unset, each.fault])))
        })
    }

    fn single(&self, scalar: &Scalar, value: &Term, label: &str, absent: Absent) -> Outcome {
        let leaf = self.scope.leaf(scalar)?;
        self.sound.replace_with(|sound| sound.and(leaf.sound()));
        let if_absent = match absent {
            Absent::Fits => true.into(),
            Absent::Differs => false.into(),
            Absent::IsNull => leaf.accepts_null(),
        };
        let accepts = leaf.accepts(value, if_absent);
        // Under Ignore, an error would let the value in.
        let accepts =
            if self.scope.unit.fails_closed { accepts } else { text::without_overflow(&accepts) };
        Ok(Fit::unless(accepts, label, value.shown()))
    }

    fn list(&self, list: &List, value: &Term, label: &str) -> Outcome {
        let nodes = || list.universal.iter().chain(&list.listed);
        if nodes().any(|it| matches!(it, Node::List(_))) {
            return Err(Refusal::new(Obstacle::Expression, "a list of lists"));
        }
        if nodes().next().is_none() {
            return Ok(Fit::unless(
                !value.or(Code::list([])).exists("item", true.into()),
                label,
                [],
            ));
        }
        let elements = self.scope.elements(value);
        let every = |node: &Node| {
            Ok(match node {
                Node::Scalar(scalar) => {
                    self.single(scalar, &elements.item, "", Absent::Fits)?.within(&elements)
                }
                _ => self.node(node, &elements.item, "")?.within(&elements.labelled(label)),
            })
        };
        let mut parts = list.universal.iter().map(every).collect::<Result<Vec<_>, _>>()?;
        if !list.listed.is_empty() {
            let is_listed = Code::any(self.accepted(&list.listed, &elements)?);
            parts.push(Fit::unless(is_listed, label, [elements.item.value()]).within(&elements));
            parts.push(self.found(&list.listed, &elements, label)?);
        }
        let fit = Fit::of_all(parts);
        let has = |anchor| nodes().any(|node| has_anchor(node, anchor));
        // That no element was to be checked stops nothing else, unless a global anchor says so.
        let stops = match (list.checks, has(Anchor::Global), has(Anchor::Condition)) {
            (true, true, true) => {
                return Err(Refusal::new(
                    Obstacle::Expression,
                    "global and conditional anchors in one list",
                ));
            }
            (true, false, _) => false.into(),
            _ => fit.skips.clone(),
        };
        Ok(Fit { stops, ..fit })
    }

    fn accepted(&self, nodes: &[Node], elements: &Stream) -> Result<Vec<Code>, Refusal> {
        nodes.iter().map(|node| Ok(self.node(node, &elements.item, "")?.is_met())).collect()
    }

    /// Each node must describe some element.
    fn found(&self, nodes: &[Node], elements: &Stream, label: &str) -> Outcome {
        let found = |is_met| Fit::unless(elements.exists(is_met), label, []);
        Ok(Fit::of_all(self.accepted(nodes, elements)?.into_iter().map(found).collect()))
    }

    fn field(&self, field: &Field, map: &Term, label: &str) -> Outcome {
        if field.key.contains("{{") {
            return Err(Refusal::new(
                Obstacle::Expression,
                format_args!("the key `{}`", field.key),
            ));
        }
        let label = format!("{label}{}{}", if label.is_empty() { "" } else { "." }, field.key);
        let Some(pattern) = &field.wildcard else {
            let is_sure = field.anchor.is_none() && map.requires(&field.key);
            let value = map.field(&field.key);
            return self.entry(field, &if is_sure { value.assumed() } else { value }, &label);
        };
        self.scope.closed(|| {
            let keys = Stream::of_keys(map, self.scope.fresh("key"));
            let key = keys.item.value();
            let keys = keys.keeping(&text::matches(&key, pattern));
            let value = Term::new(map.value().index(key), expr::Shape::Text, map.origin);
            let present = self.entry(field, &value, &label)?.within(&keys);
            let absent = self.entry(field, &Term::null(), &label)?;
            let is_absent = !keys.exists(true.into());
            Ok(Fit {
                fault: Fault::Any(vec![present.fault, absent.fault.when(&is_absent)]),
                skips: present.skips.or(is_absent.and(absent.skips)),
                stops: present.stops.or(is_absent.and(absent.stops)),
            })
        })
    }

    fn entry(&self, field: &Field, value: &Term, label: &str) -> Outcome {
        let node = &field.node;
        let is_present = value.is_present();
        let empty = if matches!(node, Node::List(_)) { json!([]) } else { json!({}) };
        let needs_content = !matches!(node, Node::Scalar(_)) && node.is_violated_by(&empty);
        let where_present = || {
            let fit = self.node(node, value, label)?;
            let fault = if needs_content { fit.fault.when(&is_present) } else { fit.fault };
            Ok(Fit { fault, skips: is_present.and(fit.skips), stops: is_present.and(fit.stops) })
        };
        match (field.anchor, node) {
            (None, Node::Scalar(star)) if star.is_star => Ok(Fit::unless(is_present, label, [])),
            (None, Node::Scalar(scalar)) => self.scalar(scalar, value, label, Absent::IsNull),
            (None, Node::Map { .. }) if needs_content && value.may_be(Sort::Map) => {
                let fit = self.node(node, value, label)?;
                // A variable may make an empty map fit, but never an absent one.
                let is_missing =
                    Code::all([has_variable(node).into(), !is_present.clone(), !fit.fault.holds()]);
                let missing = Fault::single(is_missing, &format!("{label} is absent"), []);
                let fault = Fault::Any(vec![missing, fit.fault]);
                Ok(Fit { fault, stops: is_present.and(fit.stops), skips: fit.skips })
            }
            (None, _) => {
                let fit = where_present()?;
                let missing = Fault::single(!is_present.clone(), &format!("{label} is absent"), []);
                Ok(Fit { fault: Fault::Any(vec![missing, fit.fault]), ..fit })
            }
            (Some(Anchor::Condition), Node::Scalar(scalar)) => {
                Ok(Fit::skip_unless(self.scalar(scalar, value, label, Absent::Differs)?.is_met()))
            }
            (Some(Anchor::Condition), _) => {
                let is_met = self.node(node, value, label)?.is_met();
                Ok(Fit::skip_unless(Code::from(needs_content).or(&is_present).and(is_met)))
            }
            (Some(Anchor::Global), _) => Ok(Fit::skip_unless(where_present()?.is_met())),
            (Some(Anchor::Equality), _)
                if value.is_nullable && node.is_violated_by(&Value::Null) =>
            {
                let fit = where_present()?;
                let null = Fault::single(value.is_stated().and(!is_present.clone()), label, []);
                Ok(Fit { fault: Fault::Any(vec![null, fit.fault]), ..fit })
            }
            (Some(Anchor::Equality), _) => where_present(),
            (Some(Anchor::Negation), _) => {
                Ok(Fit::unless(!value.is_stated(), label, value.shown()))
            }
            (Some(Anchor::Existence), Node::List(list)) if value.may_be(Sort::List) => {
                self.scope.closed(|| {
                    let elements = self.scope.elements(value);
                    let parts = [&list.universal, &list.listed]
                        .map(|nodes| self.found(nodes, &elements, label));
                    let fit = Fit::of_all(parts.into_iter().collect::<Result<_, _>>()?);
                    Ok(Fit::of(fit.fault.when(&is_present)))
                })
            }
            (Some(Anchor::Existence | Anchor::Add), _) => Ok(Fit::unless(!is_present, label, [])),
        }
    }
}

fn has_variable(node: &Node) -> bool {
    match node {
        Node::Scalar(scalar) => scalar.source.as_str().is_some_and(|it| it.contains("{{")),
        Node::List(_) => false,
        Node::Map { plain, .. } => plain.iter().any(|it| has_variable(&it.node)),
    }
}

fn has_anchor(node: &Node, anchor: Anchor) -> bool {
    match node {
        Node::Scalar(_) => false,
        Node::List(list) => {
            list.universal.iter().chain(&list.listed).any(|it| has_anchor(it, anchor))
        }
        Node::Map { conditions, anchored, plain } => {
            (conditions.iter().chain(anchored).chain(plain)).any(|field| {
                field.anchor == Some(anchor)
                    || (field.anchor != Some(Anchor::Global) && has_anchor(&field.node, anchor))
            })
        }
    }
}
