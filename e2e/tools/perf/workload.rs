//! The policies and Pods that everything is measured with.

use std::path::Path;
use std::process::Command;

use e2e::{Context, Result, Value, documents, ensure, json, output, program};

/// The Pod Security policies of Kyverno's library.
pub struct Library {
    patterns: Vec<Value>,
    expressions: Vec<Value>,
}

#[derive(Clone, Copy)]
pub enum Language {
    ClusterPolicy,
    Cel,
}

impl Language {
    pub const BOTH: [Self; 2] = [Self::ClusterPolicy, Self::Cel];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClusterPolicy => "ClusterPolicy",
            Self::Cel => "CEL",
        }
    }
}

/// What a policy does about a violation.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Audit,
    Enforce,
}

impl Library {
    pub fn read(dir: &Path) -> Result<Self> {
        ensure!(dir.is_dir(), "{} is not there: name the library with --library", dir.display());
        let render = |folder: &str| {
            let mut kubectl = Command::new(program("kubectl")?);
            documents(&output(kubectl.arg("kustomize").arg(dir.join(folder)), "")?)
        };
        let levels =
            [render("pod-security-vpol/baseline")?, render("pod-security-vpol/restricted")?];
        Ok(Self { patterns: render("pod-security/restricted")?, expressions: levels.concat() })
    }

    pub fn policies(&self, language: Language, action: Action) -> Vec<Value> {
        let pick = |word| if action == Action::Enforce { word } else { "Audit" };
        let (policies, change) = match language {
            Language::ClusterPolicy => {
                (&self.patterns, json!({"validationFailureAction": pick("Enforce")}))
            }
            Language::Cel => (&self.expressions, json!({"validationActions": [pick("Deny")]})),
        };
        policies.iter().map(|policy| merged(policy.clone(), json!({"spec": change}))).collect()
    }

    /// The CEL policies as Kubernetes' own, each with its binding, for one namespace.
    pub fn native(&self, namespace: &str) -> Vec<Value> {
        let translate = |policy: &Value| {
            let object = |kind: &str, spec: Value| {
                json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind,
                    "metadata": {"name": policy.pointer("/metadata/name")}, "spec": spec})
            };
            let spec = merged(
                policy.get("spec").cloned().unwrap_or_default(),
                json!({"evaluation": null, "validationActions": null,
                    "matchConstraints": {"namespaceSelector": selecting(namespace)}}),
            );
            let binding = json!({"policyName": policy.pointer("/metadata/name"), "validationActions": ["Deny"]});
            [
                object("ValidatingAdmissionPolicy", spec),
                object("ValidatingAdmissionPolicyBinding", binding),
            ]
        };
        self.expressions.iter().flat_map(translate).collect()
    }
}

/// A label selector for one namespace.
pub fn selecting(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

/// A policy that has nothing to do with Pods.
pub fn unrelated_policy(language: Language, number: usize) -> Value {
    let kinds = [
        ("Service", "services"),
        ("ResourceQuota", "resourcequotas"),
        ("LimitRange", "limitranges"),
    ];
    let (kind, plural) = kinds.into_iter().cycle().nth(number).unwrap_or_default();
    // Many CEL policies are split over several webhooks by name. These sort last, so the rest stay in one.
    let metadata = json!({"name": format!("unrelated-{number}")});
    let label = format!("label{number}");
    match language {
        Language::ClusterPolicy => json!({
            "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata,
            "spec": {"rules": [{"name": "label", "match": {"any": [{"resources": {"kinds": [kind]}}]},
                "validate": {"failureAction": "Enforce", "pattern": {"metadata": {"labels": {label: "?*"}}}}}]},
        }),
        Language::Cel => json!({
            "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": metadata,
            "spec": {"validationActions": ["Deny"],
                "matchConstraints": {"resourceRules": [
                    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [plural]}]},
                "validations": [{"expression": format!("has(object.metadata.labels.{label})")}]},
        }),
    }
}

/// A tenant's own rule for its Pods.
pub fn tenant_policy(namespace: &str) -> Value {
    let pattern = json!({"spec": {"containers": [{"image": format!("registry.example.com/shop/* | {namespace}.example/*")}]}});
    json!({
        "apiVersion": "kyverno.io/v1", "kind": "Policy", "metadata": {"name": "registry", "namespace": namespace},
        "spec": {"rules": [{"name": "images", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
            "validate": {"failureAction": "Enforce", "message": "use our registry", "pattern": pattern}}]},
    })
}

/// A Pod, and the one policy that it breaks if it breaks any.
#[derive(Clone)]
pub struct Pod {
    pub object: Value,
    pub breaks: Option<&'static str>,
}

impl Pod {
    /// Every tenth breaks a policy.
    pub fn numbered(number: usize, containers: usize, namespace: &str) -> Self {
        let app = format!("shop-{}", number % 37);
        let source = match number % 3 {
            0 => json!({"configMap": {"name": app}}),
            1 => json!({"secret": {"secretName": app}}),
            _ => json!({"persistentVolumeClaim": {"claimName": app}}),
        };
        let mut object = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "name": format!("{app}-{number}"), "namespace": namespace,
                "labels": {"app.kubernetes.io/name": app, "team": format!("team-{}", number % 7)},
                "annotations": {"example.com/revision": number.to_string()},
            },
            "spec": {
                "securityContext": {"runAsNonRoot": true, "runAsUser": 1000 + number % 50, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": (0..containers).map(|index| container(number, index)).collect::<Vec<_>>(),
                "volumes": [merged(json!({"name": "data"}), source), {"name": "scratch", "emptyDir": {}}],
            },
        });
        let fault =
            faults().into_iter().cycle().nth(number / 10 % 100).filter(|_| number % 10 == 9);
        let breaks = fault.and_then(|(policy, pointer, change)| {
            json_patch::merge(object.pointer_mut(pointer)?, &change);
            Some(policy)
        });
        Self { object, breaks }
    }

    /// Fails unless a denial came exactly when due, and names the policy.
    pub fn check(&self, denial: Option<&str>) -> Result<()> {
        let right = match (self.breaks, denial) {
            (Some(policy), Some(denial)) => denial.contains(policy),
            (breaks, denial) => breaks.is_none() && denial.is_none(),
        };
        right
            .then_some(())
            .with_context(|| format!("a Pod that breaks {:?} got {denial:?}", self.breaks))
    }
}

fn container(number: usize, index: usize) -> Value {
    let variable =
        |n| json!({"name": format!("SETTING_{n}"), "value": format!("value-{}", number + n)});
    json!({
        "name": format!("part-{index}"),
        "image": format!("registry.example.com/shop/part-{index}:1.{}", number % 23),
        "ports": [{"name": format!("http-{index}"), "containerPort": 8080 + index}],
        "env": (0..1 + (number + index) % 3).map(variable).collect::<Vec<_>>(),
        "resources": {"requests": {"cpu": format!("{}m", 50 + number % 200), "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "args": ["--log-level=info", format!("--listen=:{}", 8080 + index)],
        "livenessProbe": {"httpGet": {"path": "/alive", "port": 8080 + index}, "periodSeconds": 20},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080 + index}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "scratch", "mountPath": "/tmp"}],
    })
}

/// The policy that each change breaks, in either language, and where it goes.
fn faults() -> [(&'static str, &'static str, Value); 9] {
    let pod = "/spec/securityContext";
    let second = "/spec/containers/1/securityContext";
    [
        ("disallow-host-namespaces", "/spec", json!({"hostPID": true})),
        ("disallow-host-ports", "/spec/containers/1/ports/0", json!({"hostPort": 8443})),
        ("disallow-privilege-escalation", second, json!({"allowPrivilegeEscalation": true})),
        ("disallow-capabilities-strict", second, json!({"capabilities": {"drop": ["NET_RAW"]}})),
        ("disallow-selinux", second, json!({"seLinuxOptions": {"type": "spc_t"}})),
        ("require-run-as-non-root-user", second, json!({"runAsUser": 0})),
        ("require-run-as-nonroot", second, json!({"runAsNonRoot": false})),
        (
            "restrict-sysctls",
            pod,
            json!({"sysctls": [{"name": "kernel.msgmax", "value": "65536"}]}),
        ),
        (
            "restrict-volume-types",
            "/spec/volumes/1",
            json!({"emptyDir": null, "nfs": {"server": "files", "path": "/"}}),
        ),
    ]
}

pub fn merged(mut object: Value, change: Value) -> Value {
    json_patch::merge(&mut object, &change);
    object
}
