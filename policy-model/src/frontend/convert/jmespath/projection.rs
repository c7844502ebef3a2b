//! JMESPath's projections, as streams.

use expr::{
    Shape,
    jmespath::syntax::{Node, Over, Projection},
};

use super::{Absent, Outcome, Translator, origin_of};
use crate::frontend::convert::{
    code::Code,
    term::{Build, Origin, Sort, Term, stream::Stream},
};

impl Translator<'_> {
    pub(super) fn project(&self, projection: &Projection, input: Option<&Term>) -> Outcome {
        let Projection { source: node, over, each } = projection;
        let mut source = self.eval(node, input, Absent::Null)?;
        // A function that was handed null makes the projection null.
        if !source.errs_hard && !matches!(over, Over::Items) && !node.calls_for_each_element() {
            source = source.settled().only_if(&source.sound);
        }
        let wanted = if matches!(over, Over::Values) { Sort::Map } else { Sort::List };
        if !source.may_be(wanted) {
            return Ok(Term::null().after(&source));
        }
        if matches!(source.build, Build::Defaulted(..)) {
            return self.refuse();
        }
        let mut sound = Code::from(true);
        let mut errs_hard = false;
        let mut counted = |stream: &Stream, term: &Term| {
            sound = sound.and(stream.every(term.sound.clone()));
            errs_hard |= term.errs_hard;
        };
        let stream = match over {
            Over::Values => self.values(&source),
            Over::Items => self.items(&source, each)?,
            Over::Flattened => self.flattened(&source, each)?,
            Over::Filtered(test) => {
                let stream = self.items(&source, each)?;
                let test = self.truth(test, Some(&stream.item))?;
                counted(&stream, &test);
                stream.keeping(&test.value())
            }
        };
        let result = self.eval(each, Some(&stream.item), Absent::Null)?;
        counted(&stream, &result);
        let list = stream.then(Stream::of_one(&result)).into_term(source.is_present());
        Ok(Term { sound, errs_hard, ..list }.after(&source))
    }

    pub(super) fn keys(&self, map: &Term) -> Stream {
        let is_record = map.shape.choices().iter().all(|it| matches!(it, Shape::Record(_)));
        let origin = if is_record { Origin::Plain } else { map.origin };
        Stream::of_keys(&Term { origin, ..map.clone() }, self.scope.fresh("key"))
    }

    pub(super) fn values(&self, map: &Term) -> Stream {
        let keys = Stream::of_keys(map, self.scope.fresh("key"));
        let shape = map.shape.value().unwrap_or_default();
        Stream { item: Term::new(map.value().index(keys.item.value()), shape, map.origin), ..keys }
    }

    pub(super) fn items(&self, list: &Term, each: &Node) -> Outcome<Stream> {
        let Build::Members(members) = &list.build else { return Ok(self.scope.elements(list)) };
        self.united(list, members, each, |it| {
            it.is_present().choose(Code::list([it.value()]), Code::list([]))
        })
    }

    pub(super) fn flattened(&self, list: &Term, each: &Node) -> Outcome<Stream> {
        if let Build::Members(members) = &list.build {
            // Without a schema, `[a, b][]` is taken to join lists.
            if !members.iter().all(|it| it.may_be(Sort::List) || it.exists.is(false)) {
                return self.refuse();
            }
            let shape = Shape::one_of(members.iter().filter_map(|it| it.shape.element()));
            let list = Term { shape: Shape::list(shape), ..list.clone() };
            return self.united(&list, members, each, |it| it.or(Code::list([])));
        }
        let outer = self.scope.elements(list);
        // Nor does a field without a schema hold lists in a list.
        let is_flat = outer.item.may_be(Sort::Text) && matches!(outer.item.base.parts(), []);
        Ok(if is_flat { outer } else { outer.then(self.scope.elements_or_itself(&outer.item)) })
    }

    /// The elements of the lists that `part` makes of a multi-select's members.
    fn united(
        &self,
        list: &Term,
        members: &[Term],
        each: &Node,
        part: fn(&Term) -> Code,
    ) -> Outcome<Stream> {
        // An absent member is a null element, which a stream cannot hold.
        let of_null = self.scope.closed(|| self.eval(each, Some(&Term::null()), Absent::Null))?;
        if !(of_null.exists.is(false) && of_null.sound.is(true)) {
            return self.refuse();
        }
        let origin = origin_of(members);
        let all = Term::new(Code::concat(members.iter().map(part)), list.shape.clone(), origin);
        Ok(self.scope.elements(&all))
    }
}
