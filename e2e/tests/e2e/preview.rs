//! What `kanon preview` predicts is what happens.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use e2e::*;

use crate::fixtures::command_line;

type Changes = BTreeSet<String>;

/// Three apps, each a ServiceAccount with a label or two.
const APPS: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-a, namespace: shop, labels: {team: a, tier: gold}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-b, namespace: shop, labels: {team: b}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-c, namespace: lab, labels: {tier: gold}}}
";

/// A ClusterPolicy whose rule `r` is for the apps.
fn policy(name: &str, rule: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {name}}}, spec: {{rules: [\
         {{name: r, match: {{any: [resources: {{kinds: [ServiceAccount], names: [app-*]}}]}}, {rule}}}]}}}}"
    )
}

fn generating(suffix: &str, data: &str) -> String {
    policy(
        "settings",
        &format!(
            "generate: {{synchronize: true, generateExisting: true, apiVersion: v1, kind: ConfigMap, \
         name: '{{{{ request.name }}}}{suffix}', namespace: '{{{{ request.namespace }}}}', data: {{data: {data}}}}}"
        ),
    )
}

struct Story(Kanon);

impl Story {
    /// The apps and what was made for them, each with whether its report has a failure.
    fn state(&self) -> Result<BTreeMap<String, (Value, bool)>> {
        let mut state = BTreeMap::new();
        for namespace in ["shop", "lab"] {
            let reports = self.0.list("PolicyReport", namespace)?;
            for kind in ["ServiceAccount", "ConfigMap"] {
                for object in self.0.list(kind, namespace)? {
                    let is_its = |it: &&Value| it["metadata"]["name"] == object["metadata"]["uid"];
                    let fails = reports
                        .iter()
                        .find(is_its)
                        .is_some_and(|it| it["summary"]["fail"].as_u64() > Some(0));
                    let content = json!([object["metadata"]["labels"], object["data"]]);
                    state.insert(
                        format!("{kind} {namespace}/{}", text(&object, "/metadata/name")),
                        (content, fails),
                    );
                }
            }
        }
        state.retain(|name, _| name.contains("/app-"));
        Ok(state)
    }

    fn since(&self, before: &BTreeMap<String, (Value, bool)>) -> Result<Changes> {
        let after = self.state()?;
        let change = |name: &String| {
            let change = match (before.get(name), after.get(name)) {
                (None, _) => "generated",
                (_, None) => "deleted",
                (Some((_, false)), Some((_, true))) => "newly-failing",
                (Some((_, true)), Some((_, false))) => "newly-passing",
                (was, is) if was == is => return None,
                _ if name.starts_with("ConfigMap") => "updated",
                _ => "mutated",
            };
            Some(format!("{change} {name}"))
        };
        Ok(before.keys().chain(after.keys()).filter_map(change).collect())
    }

    /// Runs as a user of its own, whose writes the audit log would show.
    fn preview(&self, arguments: &[&str]) -> Result<(i32, String)> {
        let config =
            self.0.write_kubeconfig("previewer", &self.0.token("default", "previewer", &[])?)?;
        command_line(
            &self.0,
            &[&["preview", "--kubeconfig", &config.to_string_lossy()], arguments].concat(),
        )
    }

    fn predict(&self, arguments: &[&str]) -> Result<(Changes, Value)> {
        let (code, printed) = self.preview(&[arguments, &["-o", "json"]].concat())?;
        let findings: Value = serde_json::from_str(&printed).context(printed)?;
        let changes = findings["changes"].as_array().into_iter().flatten().map(|it| {
            let [kind, namespace, name] =
                ["kind", "namespace", "name"].map(|field| text(it, &format!("/resource/{field}")));
            format!("{} {kind} {namespace}/{name}", text(it, "/change"))
        });
        let changes: Changes = changes.collect();
        let harmful = changes.iter().any(|it| {
            ["newly-failing", "newly-enforced", "deleted"].iter().any(|harm| it.starts_with(harm))
        });
        assert_eq!(code, i32::from(harmful));
        Ok((changes, findings))
    }

    fn propose(&self, policy: &str) -> Result<(Changes, Value)> {
        std::fs::write(self.0.dir().join("proposed.yaml"), policy)?;
        self.predict(&["proposed.yaml"])
    }

    fn comes_true(&self, predicted: &Changes, act: impl FnOnce() -> Result<()>) -> Result<()> {
        let before = self.state()?;
        act()?;
        let holds = || {
            let happened = self.since(&before)?;
            ensure!(happened == *predicted, "predicted {predicted:?}, but saw {happened:?}");
            Ok(())
        };
        eventually(holds)?;
        consistently(Duration::from_secs(1), holds)
    }

    /// Previews a policy and applies it. `count` keeps an empty prediction from passing.
    fn apply(&self, policy: &str, count: usize, then: impl FnOnce() -> Result<()>) -> Result<()> {
        let (predicted, findings) = self.propose(policy)?;
        assert_eq!(predicted.len(), count, "{findings:#}");
        self.comes_true(&predicted, || self.0.apply_policy(policy).and_then(|_| then()))?;
        assert_eq!(self.propose(policy)?.1, json!({"changes": [], "unjudged": []}));
        Ok(())
    }

    fn verdicts(&self) -> Result<()> {
        let requiring = |label| {
            policy(
                "labels",
                &format!("validate: {{pattern: {{metadata: {{labels: {{{label}: '?*'}}}}}}}}"),
            )
        };
        self.apply(&requiring("team"), 1, || Ok(()))?;
        self.apply(&requiring("tier"), 2, || Ok(()))?;
        let (enforced, _) = self.propose(
            &requiring("tier").replace("validate: {", "validate: {failureAction: Enforce, "),
        )?;
        assert_eq!(enforced, Changes::from(["newly-enforced ServiceAccount shop/app-b".into()]));
        assert_contains(self.preview(&["proposed.yaml"])?.1, "Namespace shop\n");
        assert_contains(
            self.preview(&["proposed.yaml", "-o", "markdown"])?.1,
            "| newly-enforced | ServiceAccount/app-b | labels | r |",
        );

        let exception = "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: b, namespace: shop}, spec: {\
            exceptions: [{policyName: labels, ruleNames: [r]}], match: {any: [resources: {names: [app-b]}]}}}";
        let (predicted, _) = self.propose(exception)?;
        assert_eq!(predicted.len(), 1);
        self.comes_true(&predicted, || self.0.apply(exception).map(drop))
    }

    fn mutations(&self) -> Result<()> {
        let touch_all = || {
            let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
            ["shop/app-a", "shop/app-b", "lab/app-c"]
                .iter()
                .try_for_each(|it| self.0.patch("ServiceAccount", it, touch.clone()).map(drop))
        };
        self.apply(
            &policy("team", "mutate: {patchStrategicMerge: {metadata: {labels: {+(team): none}}}}"),
            1,
            touch_all,
        )?;
        let existing = "mutate: {mutateExistingOnPolicyUpdate: true, patchStrategicMerge: {metadata: {labels: {team: b}}}, \
            targets: [{apiVersion: v1, kind: ServiceAccount, namespace: shop, name: '{{ request.name }}'}]}";
        self.apply(
            &policy("existing", existing)
                .replace("names: [app-*]", "names: [app-*], namespaces: [shop]"),
            1,
            || Ok(()),
        )?;
        self.0.delete("ClusterPolicy", "existing")
    }

    fn generation(&self) -> Result<()> {
        self.apply(&generating("", "{tier: gold, spare: x}"), 3, || Ok(()))?;
        self.apply(
            &generating(
                "",
                "{tier: \"{{ request.object.metadata.labels.tier || 'none' }}\", spare: x}",
            ),
            1,
            || Ok(()),
        )?;
        self.apply(&generating("", "{tier: gold}"), 3, || Ok(()))?;
        self.apply(&generating("-new", "{tier: gold}"), 6, || Ok(()))?;
        let (predicted, _) = self.predict(&["--delete", "clusterpolicy/settings"])?;
        assert_eq!(predicted.len(), 3);
        self.comes_true(&predicted, || self.0.delete("ClusterPolicy", "settings"))
    }

    fn cleanup(&self) -> Result<()> {
        let policy = "{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {name: gold}, spec: {schedule: '@every 2s', \
            match: {any: [resources: {kinds: [ServiceAccount], selector: {matchLabels: {tier: gold}}}]}}}";
        let (predicted, findings) = self.propose(policy)?;
        let next: jiff::Timestamp = text(&findings, "/changes/0/when").parse()?;
        assert!(
            predicted.len() == 2
                && next.duration_since(jiff::Timestamp::now()).as_secs().abs() < 30
        );
        self.comes_true(&predicted, || self.0.apply(policy).map(drop))
    }

    fn blind_spots(&self) -> Result<()> {
        let denying = |key| {
            format!(
                "validate: {{deny: {{conditions: [{{key: '{{{{ {key} }}}}', operator: Equals, value: x}}]}}}}"
            )
        };
        let posts = "context: [{name: made, apiCall: {method: POST, urlPath: /api/v1/namespaces/shop/configmaps, \
            data: [{key: metadata, value: {generateName: app-}}]}}]";
        for (policy, reason) in [
            (
                policy("p", &denying("request.userInfo.username"))
                    .replace("spec: {", "spec: {background: false, "),
                "who sends",
            ),
            (policy("p", &format!("{posts}, {}", denying("made.kind"))), "POST"),
            (
                policy("p", &denying("request.name")).replace("ServiceAccount", "Widget"),
                "Widget is not served",
            ),
        ] {
            let (changes, findings) = self.propose(&policy)?;
            assert!(changes.is_empty());
            assert_contains(text(&findings, "/unjudged/0/reason"), reason);
        }
        assert_contains(
            self.preview(&["--delete", "typo"])?.1,
            "no installed policy or exception is named typo",
        );
        Ok(())
    }
}

#[test]
fn what_is_predicted_happens_and_the_preview_writes_nothing() -> Result<()> {
    let kanon = Kanon::start("features: {policyExceptions: {enabled: true, namespace: '*'}}")?;
    kanon.grant(Component::Cleanup, "", &["serviceaccounts"], &["list", "delete"])?;
    kanon.grant(Component::Background, "", &["serviceaccounts"], &["get", "list", "update"])?;
    ["shop", "lab"].into_iter().try_for_each(|name| kanon.create_namespace(name))?;
    kanon.create(APPS)?;
    kanon.kubectl(&["create", "serviceaccount", "previewer"])?;
    kanon.kubectl(&[
        "create",
        "clusterrolebinding",
        "previewer",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:previewer",
    ])?;
    let story = Story(kanon);
    story.blind_spots()?;
    story.verdicts()?;
    story.mutations()?;
    story.generation()?;
    story.cleanup()?;

    let writes = story.0.writes_since(0)?;
    assert!(writes.iter().any(|it| it.is_by(Component::Cleanup) && it.verb == "delete"));
    assert_eq!(writes.iter().filter(|it| it.user.ends_with(":previewer")).count(), 0);
    Ok(())
}
