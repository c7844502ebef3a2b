//! The real API server runs each converted policy, and Kanon's engine the original.

use std::collections::BTreeMap;

use e2e::*;
use policy_model::{Config, Operation, Policy, PolicySet, Request, Rounds, Sequence};
use rayon::prelude::*;

use super::exchange::{Answer, Exchange};
use super::library::{self, Action, Source, is_narrowed};
use super::server::Server;
use super::{large, none_of, valid};

/// Every policy in force costs each request a little, and each change of them a second.
const AT_ONCE: usize = 12;

struct Case {
    name: String,
    original: Value,
    native: Vec<Value>,
    requests: Vec<Request>,
}

#[derive(Default)]
struct Tally {
    admitted: usize,
    denied: usize,
    invalid: Vec<String>,
    unsent: Vec<&'static str>,
    faults: Vec<String>,
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn the_api_server_judges_as_the_originals_do() -> Result<()> {
    let server = Server::start()?;
    let mut known = library::definitions().to_vec();
    known.extend(policy_model::api::crd::all());
    let mut faults = Vec::new();
    let mut all = Vec::new();
    for sources in library::sources()?.chunks(AT_ONCE * 3 / 2) {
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
                let fault =
                    format!("{} ({} requests): {first:.3000}", case.name, tally.faults.len());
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
    ensure!(is_narrowed() || all.len() >= 100 && judged > invalid, "too little reached admission");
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
    let pair = source.convert("native", Action::Enforce)?;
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

fn judge(server: &Server, cases: &[Case]) -> Result<Vec<Tally>> {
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
    let mut tally = Tally::default();
    for answer in answers {
        match answer {
            Answer::Invalid(reason) => tally.invalid.push(reason),
            Answer::Unsent(reason) => tally.unsent.push(reason),
            Answer::Judged(mut request, denial) => {
                let mut rules = set.select_for(Rounds::Both, &request);
                rules.retain(|it| it.rule.takes_requests());
                let decision = Sequence::new(server, &config).admit(Rounds::Both, &request, &rules);
                *(if denial.is_some() { &mut tally.denied } else { &mut tally.admitted }) += 1;
                let is_too_costly = denial.as_ref().is_some_and(|it| {
                    it.contains("cost limit exceeded") || it.contains("out of cost budget")
                });
                if is_too_costly || decision.denied != denial.is_some() {
                    let said: Vec<_> =
                        decision.validations.iter().map(|it| (it.verdict, &it.message)).collect();
                    request.object = without_managers(request.object);
                    request.old_object = without_managers(request.old_object.get().clone()).into();
                    tally.faults.push(format!(
                        "Kanon says {said:?}\nthe API server says {:.600}\nto {}",
                        denial.as_deref().unwrap_or("nothing"),
                        json!(request)
                    ));
                }
            }
        }
    }
    Ok(tally)
}

fn without_managers(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    object
}

const ORIGINAL: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-forbidden}
spec:
  background: false
  rules:
  - name: by-label
    match: {any: [{resources: {kinds: [Pod, Namespace], operations: [CREATE, UPDATE, DELETE], selector: {matchLabels: {forbidden: 'yes'}}}}]}
    validate: {failureAction: Enforce, allowExistingViolations: false, deny: {}}
  - name: by-subresource
    match: {any: [{resources: {kinds: [Pod/exec, Deployment/scale], names: [forbidden]}}]}
    validate: {failureAction: Enforce, allowExistingViolations: false, deny: {}}
";

/// Otherwise the test of the library might pass because it cannot see a difference.
#[test]
fn the_api_server_tells_a_wrong_conversion_from_a_right_one() -> Result<()> {
    let mut requests = Vec::new();
    for (name, label) in [("forbidden", "yes"), ("allowed", "no")] {
        let metadata =
            json!({"name": name, "labels": {"forbidden": label}, "finalizers": ["example.com/a"]});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        for object in [pod, namespace] {
            let create = Request::create(object.clone());
            let update = Request {
                operation: Operation::Update,
                old_object: object.into(),
                ..create.clone()
            };
            let delete =
                Request { operation: Operation::Delete, object: Value::Null, ..update.clone() };
            requests.extend([create, update, delete]);
        }
        let scale = json!({"metadata": {"name": name}, "spec": {"replicas": 2}});
        for mut request in [
            json!({
                "operation": "CONNECT", "subResource": "exec", "object": {"command": ["sh"]},
                "kind": {"version": "v1", "kind": "PodExecOptions"}, "resource": {"version": "v1", "resource": "pods"},
            }),
            json!({
                "operation": "UPDATE", "subResource": "scale", "object": scale, "oldObject": scale,
                "kind": {"group": "autoscaling", "version": "v1", "kind": "Scale"},
                "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
            }),
        ] {
            request["name"] = name.into();
            requests.push(serde_json::from_str(&request.to_string())?);
        }
    }
    requests.extend(large::requests());
    requests.push(Request::create(
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "empty"}}),
    ));

    let original = documents(ORIGINAL)?.remove(0);
    let case = |expression: &str| {
        let version = "admissionregistration.k8s.io/v1";
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
        let binding = json!({"policyName": "a", "validationActions": ["Deny"]});
        let native = vec![
            json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "a"}, "spec": spec}),
            json!({"apiVersion": version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "a"}, "spec": binding}),
        ];
        Case {
            name: expression.into(),
            original: original.clone(),
            native,
            requests: requests.clone(),
        }
    };
    let costly = "request.name == 'large' ? object.spec.containers.all(a, object.spec.containers.all(b, \
        a.env.all(c, b.env.all(d, c.value == d.value)))) : request.name != 'forbidden'";
    let cases = ["request.name != 'forbidden'", "true", costly].map(case);
    let tallies = judge(&Server::start()?, &cases)?;
    let counts =
        tallies.iter().map(|it| [it.admitted, it.denied, it.invalid.len(), it.faults.len()]);
    let details: Vec<_> =
        tallies.iter().take(1).map(|it| (&it.invalid, &it.unsent, &it.faults)).collect();
    assert_eq!(
        Vec::from_iter(counts),
        [[10, 8, 1, 0], [18, 0, 1, 8], [8, 10, 1, 2]],
        "{details:?}"
    );
    assert_contains(&tallies[2].faults[0], "cost limit exceeded");
    Ok(())
}
