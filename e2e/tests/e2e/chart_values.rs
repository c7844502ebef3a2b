//! Each value of Kyverno's chart is honoured, named as moot, or refused.

use std::process::Command;

use e2e::*;

/// A value with a sample, as Helm's `--set-json` takes it.
struct Setting {
    path: String,
    sample: String,
    /// What this sample has and no other, if anything.
    mark: Option<String>,
}

struct Group {
    given: Vec<Setting>,
    values: Vec<Setting>,
}

fn settings(group: &Value, field: &str) -> Vec<Setting> {
    let parents: Vec<_> = match group["under"].as_array() {
        Some(parents) => parents.iter().map(|it| format!("{}.", text(it, ""))).collect(),
        None => vec![String::new()],
    };
    let mut settings = Vec::new();
    for parent in parents {
        for (key, sample) in group[field].as_object().into_iter().flatten() {
            let number = (41_000 + settings.len()).to_string();
            let sample = sample.to_string();
            let marked =
                sample.replace("\"NUMBER\"", &number).replace("TEXT", &format!("t{number}"));
            let mark = (marked != sample).then_some(number);
            settings.push(Setting { path: format!("{parent}{key}"), sample: marked, mark });
        }
    }
    settings
}

fn groups(expectation: &str) -> Result<Vec<Group>> {
    let all = documents(include_str!("kyverno-values.yaml"))?.remove(0);
    let groups: Vec<_> = (all.as_array().unwrap().iter())
        .filter(|it| it["expect"] == expectation)
        .map(|it| Group { given: settings(it, "given"), values: settings(it, "values") })
        .collect();
    assert!(!groups.is_empty());
    Ok(groups)
}

impl Group {
    fn arguments<'a>(&'a self, values: impl IntoIterator<Item = &'a Setting>) -> Vec<String> {
        // The CRDs are two thirds of a render's time.
        let chart = ["kyverno", "deploy/helm/kanon", "--set-json=crds.install=false"];
        let settings = self.given.iter().chain(values);
        let settings = settings.map(|it| format!("--set-json={}={}", it.path, it.sample));
        chart.map(String::from).into_iter().chain(settings).collect()
    }

    fn render<'a>(&'a self, values: impl IntoIterator<Item = &'a Setting>) -> Result<String> {
        let mut helm = Command::new(program("helm")?);
        output(helm.current_dir(project("")).arg("template").args(self.arguments(values)), "")
    }
}

#[test]
fn a_value_that_is_honoured_shows_in_the_manifests() -> Result<()> {
    for group in groups("honoured")? {
        let plain = group.render([])?;
        let marked = group.render(group.values.iter().filter(|it| it.mark.is_some()))?;
        for value in &group.values {
            let shows = match &value.mark {
                Some(mark) => marked.contains(mark) && !plain.contains(mark),
                None => group.render([value])? != plain,
            };
            assert!(shows, "{} has no effect", value.path);
        }
    }
    Ok(())
}

#[test]
fn a_value_that_cannot_be_honoured_fails_the_render_by_its_name() -> Result<()> {
    for group in groups("refused")? {
        group.render([])?;
        for value in &group.values {
            let refusal = group.render([value]).expect_err(&value.path).to_string();
            let (_, reason) = refusal.split_once("execution error").context(refusal.clone())?;
            assert_contains(reason, &value.path);
        }
    }
    Ok(())
}

#[test]
fn a_moot_value_changes_nothing_and_is_named_in_the_notes() -> Result<()> {
    const HEADING: &str = "These values have no effect";
    let cluster = Cluster::without_controllers()?;
    let notes = |arguments: Vec<String>| {
        let mut helm = cluster.command(program("helm")?);
        output(helm.args(["install", "--dry-run=client"]).args(arguments), "")
    };
    let groups = groups("moot")?;
    assert!(!notes(groups[0].arguments([]))?.contains(HEADING));
    for group in &groups {
        assert!(group.render(&group.values)? == group.render([])?, "{}", group.values[0].path);
        let notes = notes(group.arguments(&group.values))?;
        let (_, list) = notes.split_once(HEADING).context("the notes name no value")?;
        let named: Vec<_> = list.lines().filter_map(|it| it.trim().split_once(": ")).collect();
        for Setting { path, .. } in &group.values {
            let is_named =
                named.iter().any(|(name, _)| format!("{path}.").starts_with(&format!("{name}.")));
            assert!(is_named, "{path} is not in {list}");
        }
    }
    Ok(())
}

/// The webhook's Deployment and the ConfigMap's data under a values file.
fn rendered(values: &str) -> Result<(Value, Value)> {
    let mut helm = Command::new(program("helm")?);
    helm.args([
        "template",
        "kyverno",
        "--namespace=kyverno",
        "--set=crds.install=false",
        "--values=-",
    ]);
    let objects = documents(&output(helm.arg(project("deploy/helm/kanon")), values)?)?;
    let find = |kind: &str, name: &str| {
        let found = objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.cloned().with_context(|| format!("no {kind} {name}"))
    };
    Ok((
        find("Deployment", "kyverno-admission-controller")?,
        find("ConfigMap", "kyverno")?["data"].take(),
    ))
}

#[test]
fn values_may_be_templates_nulls_and_zeros() -> Result<()> {
    let (deployment, config) = rendered(
        r#"
global: {extraEnvVars: null}
imagePullSecrets: null
existingImagePullSecrets: null
customLabels: {app.kubernetes.io/part-of: platform, owner: all}
config:
  annotations: null
  updateRequestThreshold: null
  maxContextSize: 0
  resourceFiltersInclude: null
  resourceFiltersIncludeNamespaces: ["{{ .Release.Namespace }}-jobs"]
backgroundController: {podLabels: null, extraEnvVars: null, featuresOverride: null, updateStrategy: null}
admissionController:
  podLabels: {owner: "{{ .Release.Name }}"}
  nodeSelector: {kubernetes.io/os: null, pool: infra}
  livenessProbe: {tcpSocket: {port: 9443}}
  featuresOverride: {admissionReports: {backPressureThreshold: 0}}
  container:
    image: {registry: mirror.test/kanon, repository: kyverno, tag: 20260101}
"#,
    )?;
    assert_contains(text(&config, "/resourceFilters"), "[*/*,kyverno-jobs,*]");
    assert_eq!(config["maxContextSize"], "0");
    assert_eq!(config.get("updateRequestThreshold"), None);
    let pod = &deployment["spec"]["template"];
    assert_eq!(pod["metadata"]["labels"]["app.kubernetes.io/part-of"], "kyverno");
    assert_eq!(pod["metadata"]["labels"]["owner"], "kyverno");
    assert_eq!(pod["spec"]["nodeSelector"], json!({"pool": "infra"}));
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], "mirror.test/kanon/kyverno:20260101");
    assert_eq!(container["livenessProbe"].get("httpGet"), None);
    assert_contains(container["args"].to_string(), "--maxAdmissionReports=0");
    Ok(())
}
