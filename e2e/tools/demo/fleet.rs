//! `cargo demo --guests`: further API servers, which the one installation serves.

use std::path::PathBuf;

use e2e::{Cluster, Context, Guest, Kanon, Result, Value, documents, json, project, read};

use crate::script;

pub struct Fleet {
    /// Has a context for each cluster, under its name.
    pub kubeconfig: PathBuf,
    guests: Vec<Guest>,
}

impl Fleet {
    pub fn start(home: &Cluster, count: u8) -> Result<Self> {
        let setup = documents(&read(project("deploy/examples/service-firewall-setup.yaml"))?)?;
        let calico = setup.last().context("the example has no CRD")?;
        let start = |number| {
            let guest = Guest::start(&format!("guest-{number}"))?;
            guest.apply_object(calico).map(|_| guest)
        };
        let guests = (1..=count).map(start).collect::<Result<Vec<_>>>()?;
        let all = || [("home", home)].into_iter().chain(guests.iter().map(|it| (it.name(), &**it)));
        let entries = |list: &str, field: &str| {
            let entry = |(name, cluster): (&str, &Cluster)| {
                let own = cluster.admin_kubeconfig();
                json!({"name": name, field: own.pointer(&format!("/{list}/0/{field}"))})
            };
            all().map(entry).collect::<Value>()
        };
        let context = |(name, _)| json!({"name": name, "context": {"cluster": name, "user": name}});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": entries("clusters", "cluster"),
            "users": entries("users", "user"),
            "contexts": all().map(context).collect::<Value>(),
            "current-context": "home",
        });
        let kubeconfig = home.dir().join("fleet.kubeconfig");
        std::fs::write(&kubeconfig, config.to_string())?;
        Ok(Self { kubeconfig, guests })
    }

    /// A line of the script with `GUEST` in it is run for each guest.
    pub fn show(&self, home: &Kanon) -> Result<()> {
        let for_each = |line: &str| match line.contains("GUEST") {
            true => self.guests.iter().map(|it| line.replace("GUEST", it.name())).collect(),
            false => vec![line.to_owned()],
        };
        let lines: Vec<_> = include_str!("guests.txt").lines().flat_map(for_each).collect();
        let script = lines.join("\n").replace("ADDRESS", &home.service_address()?.to_string());
        let command_line = e2e::binary("kanon")?;
        script::run(&script, || {
            let mut shell = home.command("sh");
            shell.env("KUBECONFIG", &self.kubeconfig).env("KANON", &command_line);
            shell
        })
    }
}
