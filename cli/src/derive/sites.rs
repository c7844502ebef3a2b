//! The fields of one target that the policies read, and the values to try in each.

use std::collections::{BTreeMap, BTreeSet};

use expr::Shape;
use rand::rngs::StdRng;
use serde_json::Value;

use crate::derive::{
    clues::{Clue, Clues, Role, Wish},
    fitter::Fitter,
    leaf::Leaf,
    place::{Place, Step, keys},
    targets::Target,
    texts,
};

const MOST_VALUES: usize = 400;
/// A field that a policy reads.
pub struct Site {
    pub place: Place,
    pub leaf: Leaf,
    /// Those from constants that only one side has come first, then the other constants' hits.
    pub values: Vec<Value>,
    /// The sites that it is compared with.
    pub links: Vec<usize>,
    /// Whether only one side has it, or one of its constants.
    pub is_novel: bool,
}

/// A clause, as values for sites.
pub struct Recipe {
    pub role: Role,
    /// The position of its rule.
    pub rule: usize,
    pub is_novel: bool,
    /// Each site with its likely values; none if it should be absent.
    pub parts: Vec<(usize, Option<Vec<Value>>)>,
}

#[derive(Default)]
pub struct Sites {
    pub all: Vec<Site>,
    pub recipes: Vec<Recipe>,
}

/// A rule's clues, and its side as a bit.
pub type Sided<'c> = (&'c Clues, u8);
const BOTH: u8 = 3;

#[derive(Default)]
struct Gathered {
    sides: u8,
    constants: Vec<(Value, u8)>,
    links: BTreeSet<usize>,
}

impl Sites {
    /// `shared` are the digests of the clauses that both sides have.
    pub fn new(
        target: &Target,
        shape: &Shape,
        rules: &[Sided<'_>],
        shared: &BTreeSet<u64>,
        random: &mut StdRng,
    ) -> Self {
        let mut fitter = Fitter { target, shape, maps: BTreeSet::new() };
        let clues = rules.iter().flat_map(|(it, _)| &it.clauses).flat_map(|it| &it.clues);
        let places: Vec<_> =
            clues.flat_map(|it| fitter.fit(&it.place, &[])).map(|it| it.0).collect();
        let mut parents = BTreeMap::new();
        for (parent, step) in
            places.iter().flat_map(|it| (0..it.len()).filter_map(|at| it.get(..at).zip(it.get(at))))
        {
            if *step != Step::Element {
                fitter.maps.insert(parent.to_vec());
            }
            parents.insert(
                parent,
                if fitter.maps.contains(parent) { Leaf::Record } else { Leaf::List },
            );
        }

        let mut sites = Self::default();
        let mut positions = BTreeMap::new();
        let mut gathered = Vec::<Gathered>::new();
        for (rule, (clues, side)) in rules.iter().enumerate() {
            for clause in &clues.clauses {
                let mut parts = Vec::new();
                for clue in &clause.clues {
                    let constants = constants(clue);
                    for (place, leaf) in fitter.fit(&clue.place, &constants) {
                        let parent = parents.get(place.as_slice()).filter(|_| leaf == Leaf::Scalar);
                        let leaf = parent.copied().unwrap_or(leaf);
                        let position = *positions.entry(place.clone()).or_insert_with(|| {
                            sites.all.push(Site {
                                place,
                                leaf,
                                values: Vec::new(),
                                links: Vec::new(),
                                is_novel: false,
                            });
                            gathered.push(Gathered::default());
                            gathered.len() - 1
                        });
                        gathered
                            .get_mut(position)
                            .into_iter()
                            .for_each(|it| it.add(&constants, *side));
                        let likely = match &clue.wish {
                            Wish::Absent => None,
                            Wish::Value(value) => Some(vec![value.clone()]),
                            Wish::Any => Some(
                                constants.iter().flat_map(|it| texts::hits(it, random)).collect(),
                            ),
                        };
                        let spelt = |all: Vec<Value>| {
                            all.iter().flat_map(|it| leaf.spellings(it)).collect()
                        };
                        parts.push((position, likely.map(spelt)));
                    }
                }
                let is_novel = !shared.contains(&clause.digest);
                sites.recipes.extend((!parts.is_empty()).then_some(Recipe {
                    role: clause.role,
                    rule,
                    is_novel,
                    parts,
                }));
            }
        }
        for (one, other) in rules.iter().flat_map(|(it, _)| &it.links) {
            let [ones, others] = [one, other].map(|it| {
                let fits = fitter.fit(it, &[Value::from("")]);
                fits.iter().filter_map(|it| positions.get(&it.0).copied()).collect::<Vec<_>>()
            });
            for (from, to) in [(&ones, &others), (&others, &ones)] {
                for position in from {
                    gathered.get_mut(*position).into_iter().for_each(|it| it.links.extend(to));
                }
            }
        }
        for (site, own) in sites.all.iter_mut().zip(&gathered) {
            site.fill(own, &gathered, random);
        }
        sites
    }
}

impl Gathered {
    fn add(&mut self, constants: &[Value], side: u8) {
        self.sides |= side;
        for constant in constants {
            let has_room = self.constants.len() < MOST_VALUES;
            match self.constants.iter_mut().find(|(known, _)| known == constant) {
                Some((_, sides)) => *sides |= side,
                None if has_room => self.constants.push((constant.clone(), side)),
                None => {}
            }
        }
    }
}

impl Site {
    fn fill(&mut self, own: &Gathered, all: &[Gathered], random: &mut StdRng) {
        let linked = own.links.iter().filter_map(|it| all.get(*it)).flat_map(|it| &it.constants);
        let mut ranked = Vec::new();
        for (constant, sides) in own.constants.iter().chain(linked).take(MOST_VALUES) {
            let hits = texts::hits(constant, random);
            let ranks = if *sides == BOTH { [2, 4] } else { [0, 1] };
            ranked.extend(texts::near(constant, &hits).into_iter().map(|it| (ranks[1], it)));
            ranked.extend(hits.into_iter().map(|it| (ranks[0], it)));
        }
        let spelt = ranked
            .iter()
            .flat_map(|(rank, it)| self.leaf.spellings(it).into_iter().map(|it| (*rank, it)));
        let mut ranked: Vec<_> =
            spelt.chain(self.leaf.stock().into_iter().map(|it| (3, it))).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut seen = BTreeSet::new();
        let distinct = ranked.into_iter().map(|it| it.1).filter(|it| seen.insert(it.to_string()));
        self.values = distinct.take(MOST_VALUES).collect();
        self.links = own.links.iter().copied().collect();
        self.is_novel = own.sides != BOTH || own.constants.iter().any(|it| it.1 != BOTH);
    }
}

/// The name of a ServiceAccount is only a part of the user's.
fn constants(clue: &Clue) -> Vec<Value> {
    let texts = clue.constants.iter().filter_map(Value::as_str).chain(["a"]);
    match keys(&clue.place).as_slice() {
        ["serviceAccountName"] => {
            texts.map(|it| format!("system:serviceaccount:a:{it}").into()).collect()
        }
        ["serviceAccountNamespace"] => {
            texts.map(|it| format!("system:serviceaccount:{it}:a").into()).collect()
        }
        _ => clue.constants.clone(),
    }
}
