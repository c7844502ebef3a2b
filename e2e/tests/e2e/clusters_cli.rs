//! `kanon clusters`, and the commands that take `--guest`.

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::*;

use crate::fixtures::{example, pod};

const ACCOUNT: &str = "system:serviceaccount:kube-system:kanon-edge";
const SETTINGS: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: settings, annotations: {kanon.io/clusters: kanon.io/cluster}}
spec:
  rules:
  - name: r
    match: {any: [resources: {kinds: [ServiceAccount], names: [app]}]}
    generate:
      {synchronize: true, apiVersion: v1, kind: ConfigMap, name: settings, namespace: default, data: {data: {in: '{{ cluster.name }}'}}}
  - name: fresh
    match: {any: [resources: {kinds: [ServiceAccount], names: [app]}]}
    generate: {synchronize: true, apiVersion: v1, kind: ConfigMap, name: fresh, namespace: default, data: {data: {a: b}}}
";
const REGIONAL: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: regional, annotations: {kanon.io/clusters: env=edge}}
spec:
  rules:
  - name: r
    match: {any: [resources: {kinds: [ServiceAccount], names: [app]}]}
    context: [{name: map, configMap: {namespace: default, name: settings}}]
    validate: {message: '{{ map.data.in }} is {{ cluster.labels.env }}', deny: {}}
";

/// Runs `kanon` at home, with contexts for the guest that name files, run a program, or trust anyone.
struct Admin<'a> {
    home: &'a Cluster,
    kubeconfig: String,
}

impl<'a> Admin<'a> {
    fn new(home: &'a Cluster, guest: &Cluster) -> Result<Self> {
        let own = |cluster: &Cluster| {
            anyhow::Ok(serde_json::from_str::<Value>(&read(cluster.kubeconfig())?)?)
        };
        let [at_home, in_guest] = [own(home)?, own(guest)?];
        std::fs::write(guest.dir().join("guest-ca.pem"), guest.authority())?;
        std::fs::write(guest.dir().join("guest-token"), text(&in_guest, "/users/0/user/token"))?;
        let api_version = "client.authentication.k8s.io/v1";
        let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": in_guest["users"][0]["user"]});
        let login = guest.dir().join("guest-login");
        std::fs::write(&login, credential.to_string())?;
        let exec = json!({"apiVersion": api_version, "command": "cat", "args": [login], "interactiveMode": "Never"});
        let context = |name| json!({"name": name, "context": {"cluster": name, "user": name}});
        let file = json!({
            "clusters": [
                {"name": "home", "cluster": at_home["clusters"][0]["cluster"]},
                {"name": "edge", "cluster": {"server": guest.url(), "certificate-authority": "guest-ca.pem"}},
                {"name": "lax", "cluster": {"server": guest.url(), "insecure-skip-tls-verify": true}},
            ],
            "users": [
                {"name": "home", "user": at_home["users"][0]["user"]},
                {"name": "edge", "user": {"tokenFile": "guest-token"}},
                {"name": "exec", "user": {"exec": exec}},
            ],
            "contexts": [context("home"), context("edge"), context("lax"), {"name": "exec", "context": {"cluster": "edge", "user": "exec"}}],
            "current-context": "home",
        });
        let path = guest.dir().join("both.kubeconfig");
        std::fs::write(&path, file.to_string())?;
        Ok(Self { home, kubeconfig: format!("--kubeconfig={}", path.display()) })
    }

    /// What it prints, which must hold `part`.
    fn run(&self, line: &str, code: i32, part: &str) -> Result<String> {
        let arguments = Vec::from_iter(line.split(' ').chain([&*self.kubeconfig]));
        let done = self.home.command(binary("kanon")?).args(arguments).output()?;
        let got = done.status.code().context("it was killed")?;
        let notes = if line.contains("-o json") { Vec::new() } else { done.stderr };
        let printed = String::from_utf8([done.stdout, notes].concat())?;
        ensure!(
            got == code && printed.contains(part),
            "{line}: exit {got}, wanted {part:?} in:\n{printed}"
        );
        ensure!(!printed.contains("eyJ"), "{line} prints a token");
        Ok(printed)
    }

    /// Each as `name health policies`.
    fn guests(&self) -> Result<Vec<String>> {
        let listed: Value = serde_json::from_str(&self.run("clusters -o json", 0, "")?)?;
        let line = |it: &Value| {
            format!("{} {} {}", text(it, "/name"), text(it, "/health"), it["policies"])
        };
        Ok(listed["clusters"].as_array().context("no list")?.iter().map(line).collect())
    }

    fn await_guests(&self, expected: &[&str]) -> Result<()> {
        eventually(|| {
            let guests = self.guests()?;
            ensure!(guests == expected, "{}", self.run("clusters", 0, "")?);
            Ok(())
        })
    }
}

fn may(cluster: &Cluster, user: &str, question: &str) -> bool {
    let arguments = ["auth", "can-i", "--as", user].into_iter().chain(question.split(' '));
    cluster.kubectl(&Vec::from_iter(arguments)).is_ok()
}

fn stored_kubeconfig(home: &Cluster) -> Result<Value> {
    let secret = home.get("Secret", "kyverno/edge")?;
    Ok(serde_json::from_slice(&BASE64_STANDARD.decode(text(&secret, "/data/kubeconfig"))?)?)
}

#[test]
fn add_gives_the_least_rights_and_overwrites_nothing() -> Result<()> {
    let home = Cluster::with_chart("")?;
    let guest = Cluster::without_controllers()?;
    let admin = Admin::new(&home, &guest)?;
    admin.run("clusters", 0, "has no guests")?;
    home.create("{apiVersion: v1, kind: Secret, metadata: {name: taken, namespace: kyverno}}")?;
    for (arguments, cause) in [
        ("taken --from-context edge", "exists and is no guest"),
        ("home --from-context edge", "choose another name"),
        ("Edge --from-context edge", "cannot name a cluster"),
        ("edge --from-context home", "the home cluster itself"),
        ("edge --from-context lax", "does not verify its server"),
        ("edge --from-context none", "has no context none"),
        ("edge --from-context edge --label kanon.io/cluster=home", "home alone"),
        ("edge --from-context edge --webhook-address https://a:1", "must be HOST:PORT"),
        ("edge --from-context edge --server a:6443", "must be an https:// URL"),
        ("edge --from-context edge --allow secrts", "has no secrts"),
        ("edge --from-context edge --allow secrets=read", "none of the verbs"),
        ("edge --from-context edge --installed-in nowhere", "not found"),
    ] {
        admin.run(&format!("clusters add {arguments}"), 1, cause)?;
    }
    assert_eq!(guest.list("ServiceAccount", "kube-system")?, [""; 0]);
    assert_eq!(home.get("Secret", "kyverno/taken")?["data"], Value::Null);

    let add = "clusters add edge --from-context edge";
    let first = format!("{add} --label env=edge --ttl --allow Job --allow secrets=get");
    let printed = admin.run(&first, 0, "Its token expires at 20")?;
    assert_contains(printed, "until you give --webhook-address");
    assert_eq!(guest.list("Secret", "kube-system")?, [""; 0]);
    let stored = stored_kubeconfig(&home)?;
    let token = text(&stored, "/users/0/user/token");
    let own = guest.write_kubeconfig("stored", token)?;
    assert_contains(
        guest.kubectl(&["auth", "whoami", "--kubeconfig", &own.to_string_lossy()])?,
        ACCOUNT,
    );
    assert!(!stored.to_string().contains("guest-"), "it names a file");

    let again = format!(
        "{add} --label tier=1 --webhook-address kanon.example:443 --allow Job --allow pods/status=patch --valid-for 1h"
    );
    admin.run(&again, 0, "edge is updated")?;
    let secret = home.get("Secret", "kyverno/edge")?;
    assert_eq!(
        secret["metadata"]["labels"],
        json!({"kanon.io/cluster": "edge", "env": "edge", "tier": "1"})
    );
    assert_eq!(secret["metadata"]["annotations"]["kanon.io/ttl"], "true");
    assert_eq!(
        guest.get("ClusterRole", "kanon:edge:additional")?["rules"].as_array().map(Vec::len),
        Some(3)
    );
    for (question, expected) in [
        ("list deployments -A", true),
        ("delete jobs -A", true),
        ("get secrets -A", true),
        ("patch pods --subresource=status", true),
        ("update validatingwebhookconfigurations/kanon-edge-pods", true),
        ("delete mutatingwebhookconfigurations/kanon-edge-mutating", true),
        ("update validatingwebhookconfigurations/other", false),
        ("delete mutatingwebhookconfigurations/other", false),
        ("list secrets -A", false),
        ("create configmaps", false),
        ("create rolebindings", false),
        ("delete pods", false),
    ] {
        assert_eq!(may(&guest, ACCOUNT, question), expected, "{question}");
    }
    let cleanup = "system:serviceaccount:kyverno:kyverno-cleanup-controller";
    assert!(may(&home, cleanup, "get secrets/edge -n kyverno"));
    assert!(!may(&home, cleanup, "get secrets/taken -n kyverno"));
    for kind in ["Role", "RoleBinding"] {
        let owned = home.get(kind, "kyverno/kanon-guest-edge")?;
        assert_eq!(owned["metadata"]["ownerReferences"][0]["uid"], secret["metadata"]["uid"]);
    }
    assert_eq!(admin.guests()?, ["edge unknown null"]);

    let mark = |uid: &Value| {
        home.patch(
            "Secret",
            "kyverno/edge",
            json!({"metadata": {"annotations": {"kanon.io/cluster-uid": uid}}}),
        )
    };
    mark(&json!("another"))?;
    admin.run(add, 1, "is for another cluster")?;
    admin.run("restore --guest edge --guest-context edge", 1, "of another cluster")?;
    mark(&Value::Null)?;

    let guest = guest.with_controllers()?;
    admin.run(add, 0, "Its token does not expire")?;
    let before = home.get("Secret", "kyverno/edge")?;
    admin.run("clusters add edge --from-context exec", 0, "Its token does not expire")?;
    assert_eq!(home.get("Secret", "kyverno/edge")?, before);

    let kinds = "serviceaccounts,clusterroles,clusterrolebindings";
    guest.kubectl(&["-n", "kube-system", "delete", kinds, "-l", "kanon.io/cluster=edge"])?;
    eventually(|| {
        (!may(&guest, ACCOUNT, "list deployments -A")).then_some(()).context("it still may")
    })?;
    eventually(|| guest.absent("Secret", "kube-system/kanon-edge-token"))
}

#[test]
fn each_command_is_about_one_cluster() -> Result<()> {
    let kanon = Kanon::start("")?;
    let guest = Cluster::without_controllers()?;
    let admin = Admin::new(&kanon, &guest)?;
    let service = kanon.get("Service", "kyverno/kyverno-svc")?;
    let address = format!("{}:{}", text(&service, "/spec/clusterIP"), kanon.service_port());
    let add = "clusters add edge --from-context edge --valid-for 1h";
    admin.run(
        &format!("{add} --label env=edge --webhook-address {address}"),
        0,
        "edge is added",
    )?;
    kanon.apply_policy(example("require-team"))?;
    admin.await_guests(&["edge healthy 1"])?;
    guest.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")?;
    eventually(|| {
        let reply = guest.post(&pod("web", json!({})), "dryRun=All")?;
        ensure!(reply.json().is_err_and(|it| it.to_string().contains("team label")));
        Ok(())
    })?;
    eventually(|| admin.run("doctor --guest edge", 0, "problems: 0"))?;
    admin.run("doctor --guest none", 1, "has no guest none")?;

    // The account may not write ConfigMaps yet, which is no fault at home.
    kanon.apply_policy(SETTINGS)?;
    admin.run("doctor --guest edge", 1, "permissions: ClusterPolicy settings")?;
    // No trigger has shown that yet.
    eventually(|| {
        let policy = kanon.get("ClusterPolicy", "settings")?;
        let told =
            text(&policy, "/status/message").split_once("not in force in the cluster edge: ");
        ensure!(
            told.is_some_and(|(_, cause)| cause.contains("configmaps")),
            "{}",
            policy["status"]
        );
        Ok(())
    })?;
    let clusters = [("home", &*kanon), ("edge", &guest)];
    let holds = |cluster: &Cluster, value: &str| {
        eventually(|| {
            let map = cluster.get("ConfigMap", "settings")?;
            ensure!(map["data"]["in"] == value, "{map}");
            Ok(())
        })
    };
    for (name, cluster) in clusters {
        cluster.create(format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{in: old-{name}}}}}"))?;
        cluster.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}")?;
    }
    holds(&kanon, "home")?;
    eventually(|| admin.run("doctor --guest edge", 1, "ClusterPolicy settings is not in force"))?;
    admin.run("doctor", 0, "problems: 0")?;
    admin.run(&format!("{add} --allow configmaps"), 0, "")?;
    admin.await_guests(&["edge healthy 2"])?;
    holds(&guest, "edge")?;
    eventually(|| guest.get("ConfigMap", "fresh"))?;
    for flags in ["", " --guest edge", " --guest edge --guest-context edge"] {
        eventually(|| admin.run(&format!("doctor{flags}"), 0, "problems: 0"))?;
        let printed = admin.run(&format!("preview --delete settings -o json{flags}"), 1, "")?;
        let changes = &serde_json::from_str::<Value>(&printed)?["changes"];
        assert_eq!(changes.as_array().map(Vec::len), Some(1), "{printed}");
        assert_eq!([&changes[0]["change"], &changes[0]["resource"]["name"]], ["deleted", "fresh"]);
    }

    let file = |name: &str, content: &str| {
        let path = guest.dir().join(name);
        std::fs::write(&path, content).map(|()| path.display().to_string())
    };
    let narrowed = file("narrowed.yaml", &SETTINGS.replace(": kanon.io/cluster}", ": env=edge}"))?;
    admin.run(&format!("preview {narrowed}"), 1, "deleted")?;
    admin.run(&format!("preview {narrowed} --guest edge -o json"), 0, "\"changes\": []")?;
    let regional = file("regional.yaml", REGIONAL)?;
    admin.run(&format!("preview {regional}"), 0, "is left out at home")?;
    admin.run(&format!("preview {regional} --guest edge"), 1, "edge is edge")?;
    kanon.apply_policy(REGIONAL)?;
    let explain = "explain --cluster -n default -r serviceaccount/app";
    admin.run(explain, 0, "not tried: the policy is left out at home")?;
    admin.run(&format!("{explain} --guest edge"), 1, "=> edge is edge")?;

    admin.run("restore settings -o yaml", 0, "old-home")?;
    admin.run("restore settings -o yaml --guest edge", 0, "old-edge")?;
    admin.run("restore --guest edge -n other", 0, "no saved copies")?;
    kanon.delete("ClusterPolicy", "settings")?;
    for (_, cluster) in clusters {
        eventually(|| cluster.absent("ConfigMap", "fresh"))?;
    }
    admin.run("restore settings --guest edge", 0, "what it held is saved")?;
    holds(&guest, "old-edge")?;
    holds(&kanon, "home")?;
    admin.run("restore settings --guest edge", 1, "may be")?;
    admin.run("restore settings --discard", 0, "is discarded")?;

    kanon.create(
        "{apiVersion: v1, kind: Secret, metadata: {name: bad, namespace: kyverno, labels: {kanon.io/cluster: bad}}}",
    )?;
    admin.run("clusters", 0, "has none of the keys")?;
    admin.run("doctor", 1, "the guest bad is not healthy")?;
    eventually(|| admin.run("doctor --guest edge", 0, "problems: 0")).map(drop)
}
