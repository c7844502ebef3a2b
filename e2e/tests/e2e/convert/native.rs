//! The real API server runs each converted policy, and Kanon's engine the original.

use std::collections::BTreeMap;

use e2e::*;
use policy_model::{Config, Policy, PolicySet, Request, Rounds, Sequence};
use rayon::prelude::*;

use super::exchange::{Answer, Exchange};
use super::library::{self, Action, Source, is_narrowed};
use super::server::Server;
use super::{large, none_of, valid};

/// Every policy in force costs each request a little, and each change of them a second.
const AT_ONCE: usize = 12;

pub struct Case {
    pub name: String,
    pub original: Value,
    pub native: Vec<Value>,
    pub requests: Vec<Request>,
}

#[derive(Default)]
pub struct Tally {
    pub admitted: usize,
    pub denied: usize,
    pub invalid: Vec<String>,
    pub unsent: Vec<&'static str>,
    pub faults: Vec<String>,
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn the_api_server_judges_as_the_originals_do() -> Result<()> {
    let server = Server::start()?;
    let mut known = library::definitions().to_vec();
    known.extend(policy_model::api::crd::all());
    let mut faults = Vec::new();
    let mut all = Vec::new();
    let sample = library::sample()?;
    for sources in sample.chunks(AT_ONCE * 3 / 2) {
        let mut cases = Vec::new();
        for case in sources.par_iter().map(|it| case(&server, it)).collect::<Vec<_>>() {
            match case {
                Ok(case) => cases.extend(case),
                Err(error) => faults.push(format!("{error:#}")),
            }
        }
        server.define(&known, cases.iter().flat_map(|it| &it.requests))?;
        for (case, tally) in cases.iter().zip(judge(&server, &cases)?) {
            let Tally { admitted, denied, invalid, unsent, .. } = &tally;
            println!(
                "{}: {admitted} admitted, {denied} denied, {} invalid, {} not sent",
                case.name,
                invalid.len(),
                unsent.len()
            );
            if let Some(first) = tally.faults.iter().min_by_key(|it| it.len()) {
                let fault = format!("{} ({} requests): {first}", case.name, tally.faults.len());
                println!("{fault}");
                faults.push(fault);
            }
            all.push(tally);
        }
    }
    let sum = |part: fn(&Tally) -> usize| all.iter().map(part).sum::<usize>();
    let judged = sum(|it| it.admitted + it.denied);
    let invalid = sum(|it| it.invalid.len());
    print_commonest(
        all.iter()
            .flat_map(|it| &it.invalid)
            .map(|it| it.split_once("is invalid: ").map_or(&**it, |it| it.1)),
    );
    print_commonest(all.iter().flat_map(|it| it.unsent.iter().copied()));
    println!(
        "{} policies, of which {} denied something: {judged} requests judged, {} denied, {} differently; \
         {invalid} invalid before admission; {} not sent",
        all.len(),
        sum(|it| usize::from(it.denied > 0)),
        sum(|it| it.denied),
        sum(|it| it.faults.len()),
        sum(|it| it.unsent.len()),
    );
    none_of(&faults)?;
    ensure!(
        is_narrowed() || all.len() * 2 > sample.len() && judged > invalid,
        "too little reached admission"
    );
    Ok(())
}

fn print_commonest<'r>(reasons: impl Iterator<Item = &'r str>) {
    let mut counts = BTreeMap::<_, usize>::new();
    reasons.for_each(|it| *counts.entry(format!("{it:.110}")).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.iter().take(30).for_each(|(reason, count)| println!("{count:>7} {reason}"));
}

/// `None` if the policy does not convert wholly. It is an error if the server refuses the result.
fn case(server: &Server, source: &Source) -> Result<Option<Case>> {
    let name = source.name.clone();
    let written = source.convert("native", Action::AsWritten)?.printed;
    if !written.succeeded {
        return Ok(None);
    }
    let mut pair = source.convert("native", Action::Enforce)?;
    if pair.cannot_excuse() {
        pair = source.convert("native", Action::Strict)?;
    }
    if pair.cannot_excuse() {
        println!("{name} converts only while it audits");
        return Ok(None);
    }
    ensure!(pair.printed.succeeded, "{name}: {}", pair.printed.stderr);
    let native = documents(&pair.printed.stdout)?;
    for document in documents(&written.stdout)?.iter().chain(&native) {
        let reply = server.cluster.post(document, "dryRun=All&fieldValidation=Strict")?;
        reply.text().with_context(|| format!("{name} is refused"))?;
    }

    // Against itself, so that no difference ends the search early.
    std::fs::copy(pair.folder.path().join("old.yaml"), pair.folder.path().join("new.yaml"))?;
    let compared = pair.compare(&["--save-inputs", "requests.jsonl"])?;
    let saved = read(pair.folder.path().join("requests.jsonl"));
    let saved = saved.with_context(|| format!("{name}: {}", compared.stderr))?;
    let mut requests = Vec::new();
    for line in saved.lines() {
        let review: Value = serde_json::from_str(line)?;
        let mut request: Request = serde_json::from_str(&review["request"].to_string())?;
        server.place(&mut request, &review["namespaceLabels"])?;
        valid::complete(&mut request, library::definitions());
        requests.push(request);
    }
    let judges_pods = requests.iter().any(|it| it.kind.kind == "Pod");
    requests.extend(large::requests().into_iter().filter(|_| judges_pods));
    requests.extend(source.resources().into_iter().map(Request::create));
    Ok(Some(Case { name, original: pair.old, native, requests }))
}

pub fn judge(server: &Server, cases: &[Case]) -> Result<Vec<Tally>> {
    let groups =
        cases.iter().enumerate().map(|(index, it)| (format!("trial-{index}"), &it.native[..]));
    let groups: Vec<_> = groups.collect();
    server.enforce(&groups)?;
    // Its threads mostly wait for the server.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).stack_size(16 << 20).build()?;
    let tallies = cases.iter().zip(&groups).map(|(case, (group, _))| {
        pool.install(|| judge_one(server, case, group)).with_context(|| case.name.clone())
    });
    tallies.collect()
}

fn judge_one(server: &Server, case: &Case, group: &str) -> Result<Tally> {
    let mut answers = Vec::new();
    let mut creations = Vec::new();
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    for request in &case.requests {
        match Exchange::new(server, group, request.clone())? {
            Ok(exchange) if exchange.stores() => {
                by_path.entry(exchange.path()).or_default().push(exchange)
            }
            Ok(exchange) => creations.push(exchange),
            Err(answer) => answers.push(answer),
        }
    }
    answers.extend(creations.par_iter().map(Exchange::run).collect::<Result<Vec<_>>>()?);
    let changes =
        by_path.par_iter().flat_map_iter(|(_, in_turn)| in_turn.iter().map(Exchange::run));
    answers.extend(changes.collect::<Result<Vec<_>>>()?);

    let set = PolicySet::new(vec![Policy::compile(&case.original)?.into()], &[]);
    let config = Config::default();
    let decide = |request: &Request| {
        let mut rules = set.select_for(Rounds::Both, request);
        rules.retain(|it| it.rule.takes_requests());
        let decision = Sequence::new(server, &config).admit(Rounds::Both, request, &rules);
        let said: Vec<_> =
            decision.validations.iter().map(|it| (it.verdict, &it.message)).collect();
        (decision.denied, format!("{said:?}"))
    };
    let mut tally = Tally::default();
    for answer in answers {
        match answer {
            Answer::Invalid(reason) => tally.invalid.push(reason),
            Answer::Unsent(reason) => tally.unsent.push(reason),
            Answer::Judged(request, denial) => {
                let (is_denied, said) = decide(&request);
                *(if denial.is_some() { &mut tally.denied } else { &mut tally.admitted }) += 1;
                let is_too_costly = denial.as_ref().is_some_and(|it| {
                    it.contains("cost limit exceeded") || it.contains("out of cost budget")
                });
                if is_too_costly || is_denied != denial.is_some() {
                    tally.faults.push(format!(
                        "Kanon says {said}\nthe API server says {:.600}\nto {}",
                        denial.as_deref().unwrap_or("nothing"),
                        describe(&request)
                    ));
                }
            }
        }
    }
    Ok(tally)
}

fn describe(request: &Request) -> String {
    let [new, old] = [&request.object, request.old_object.get()].map(|object| {
        let mut object = object.clone();
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.retain(|key, _| {
                !["managedFields", "uid", "resourceVersion", "creationTimestamp"].contains(&&**key)
            });
        }
        object.to_string()
    });
    let Request { operation, sub_resource, user_info, .. } = request;
    format!(
        "{operation:?} {sub_resource} by {}\nnew {new:.1200}\nold {old:.1200}",
        json!(user_info)
    )
}
