//! Finds the fields of one target's schema that a place in an expression stands for.

use std::collections::BTreeSet;

use expr::Shape;
use serde_json::Value;

use crate::derive::{
    leaf::Leaf,
    place::{Place, Step, keys, place, under},
    targets::Target,
};

/// How many sites one clue may stand for.
const MOST_FITS: usize = 48;

pub struct Fitter<'t> {
    pub target: &'t Target,
    /// Of a draft's body.
    pub shape: &'t Shape,
    /// The places without a schema from which a key is selected.
    pub maps: BTreeSet<Place>,
}

impl Fitter<'_> {
    /// The sites that a place in an expression may stand for.
    pub fn fit(&self, written: &[Step], constants: &[Value]) -> Vec<(Place, Leaf)> {
        let mut fits = Vec::new();
        for place in self.spell_out(written) {
            self.descend(self.shape, ["", ""], Vec::new(), &place, constants, &mut fits);
        }
        fits
    }

    /// In a draft's body. A rule for Pods is also about the template of a Pod.
    fn spell_out(&self, written: &[Step]) -> Vec<Place> {
        let from = |skipped: usize, root: &str| {
            [&place(root), written.get(skipped..).unwrap_or_default()].concat()
        };
        let is_namespace = self.target.served.gvk.is_core("Namespace");
        let namespace =
            if is_namespace { "object.metadata.name" } else { "object.metadata.namespace" };
        let places = match keys(written).as_slice() {
            ["request", "namespace"]
            | ["namespaceObject", "metadata", "name"]
            | ["namespaceObject", "metadata", "labels", "kubernetes.io/metadata.name"] => {
                return vec![place(namespace)];
            }
            ["request", "name"] => return vec![place("object.metadata.name")],
            ["namespaceObject", ..] if is_namespace => vec![from(1, "object")],
            ["serviceAccountName" | "serviceAccountNamespace"] => vec![place("userInfo.username")],
            ["request", "object" | "oldObject", ..] => vec![from(2, "object")],
            ["oldObject", ..] => vec![from(1, "object")],
            ["request", ..] => vec![from(1, "")],
            ["images", ..] => ["containers", "initContainers", "ephemeralContainers"]
                .map(|list| place(&format!("object.spec.{list}.[].image")))
                .into(),
            _ => vec![written.to_vec()],
        };
        let template = self.target.schema.pod().filter(|it| !it.is_empty());
        let in_template = places.iter().filter_map(|it| {
            Some(
                [&place(&format!("object.{}", template?)), it.strip_prefix(&*place("object"))?]
                    .concat(),
            )
        });
        let mut all: Vec<_> = in_template.collect();
        all.extend(places);
        all.retain(|it| {
            !matches!(keys(it).as_slice(), [] | ["object"] | ["object", "kind" | "apiVersion"])
        });
        all
    }

    /// Forgives a step into a list that is missing or too many. `within` is the type and the field.
    fn descend(
        &self,
        shape: &Shape,
        within: [&str; 2],
        here: Place,
        rest: &[Step],
        constants: &[Value],
        fits: &mut Vec<(Place, Leaf)>,
    ) {
        if fits.len() >= MOST_FITS {
            return;
        }
        let mut go = |shape: &Shape, within: [&str; 2], step: Step, rest: &[Step]| {
            self.descend(shape, within, under(&here, step), rest, constants, fits);
        };
        match (shape, rest) {
            (Shape::Record(record), [Step::Key(name), rest @ ..]) => {
                if let Some(field) = record.field(name) {
                    go(&field, [record.name(), name], Step::Key(name.clone()), rest);
                }
            }
            (Shape::Record(_), [Step::Element, rest @ ..]) if !rest.is_empty() => {
                self.descend(shape, within, here, rest, constants, fits);
            }
            (Shape::Record(record), [step, rest @ ..]) if here.len() > 1 => {
                let is_named = |name: &&str| constants.iter().any(|it| it == name);
                let (named, others): (Vec<_>, Vec<_>) =
                    record.names().into_iter().partition(is_named);
                let spare = if *step == Step::AnyKey { MOST_FITS } else { 4 };
                for name in named.into_iter().chain(others.into_iter().take(spare)) {
                    go(
                        &record.field(name).unwrap_or_default(),
                        [record.name(), name],
                        Step::Key(name.into()),
                        rest,
                    );
                }
            }
            (Shape::List(element), [Step::Element | Step::AnyKey, rest @ ..]) => {
                go(element, within, Step::Element, rest)
            }
            (Shape::List(element), [Step::Key(_), ..]) => go(element, within, Step::Element, rest),
            (Shape::List(element), _) => {
                go(element, within, Step::Element, &[]);
                fits.push((here, Leaf::List));
            }
            (Shape::Map(value), [step @ (Step::Key(_) | Step::AnyKey), rest @ ..]) => {
                go(value, within, step.clone(), rest)
            }
            (Shape::Map(_), _) => fits.push((here, Leaf::Map)),
            (Shape::Any, [Step::KeyName, ..]) => fits.push((here, Leaf::Map)),
            (Shape::Any, [Step::Element]) if self.maps.contains(&here) => {
                fits.push((here, Leaf::Map))
            }
            (Shape::Any, [Step::Element, rest @ ..]) if self.maps.contains(&here) => {
                go(shape, within, Step::AnyKey, rest)
            }
            (Shape::Any, [step, rest @ ..]) => go(shape, within, step.clone(), rest),
            _ if here.len() > 1 || !matches!(shape, Shape::Record(_)) => {
                fits.push((here, Leaf::of(shape, within[0], within[1])))
            }
            _ => {}
        }
    }
}
