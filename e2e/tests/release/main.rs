//! Checks the files that `cargo release-files` wrote to `target/release-files`, or to `KANON_RELEASE`.
#![cfg(test)]

use std::path::{Path, PathBuf};
use std::process::Command;

use Component::Webhook;
use e2e::*;

fn release() -> PathBuf {
    let dir = std::env::var_os("KANON_RELEASE")
        .map_or_else(|| project("target/release-files"), PathBuf::from);
    assert!(dir.join("images").exists(), "run `cargo release-files` first");
    dir
}

/// The end-to-end tests put the workspace's binary in its place, since it builds everything anew.
#[test]
fn the_manuals_install_command_installs_the_command_line() -> Result<()> {
    let readme = read(project("README.md"))?;
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo install "));
    let root = tempfile::tempdir()?;
    let mut install = cargo();
    install.arg("install").args(command.context("the README installs nothing")?.split(' '));
    install.arg("--debug").arg("--target-dir").arg(project("target/install"));
    output(install.arg("--root").arg(root.path()), "")?;
    let version = output(Command::new(root.path().join("bin/kanon")).arg("version"), "")?;
    assert_contains(version, env!("CARGO_PKG_VERSION"));
    Ok(())
}

fn shell(dir: &Path, script: &str, argument: &Path) -> Result<String> {
    output(Command::new("sh").args(["-ec", script]).arg(argument).current_dir(dir), "")
}

/// Starts the webhook on a cluster that has only the CRDs, and has it deny a request.
fn serves_admission(adapt: impl FnOnce(&Cluster, Launch) -> Result<Launch>) -> Result<()> {
    let mut kanon = Kanon::on(Cluster::without_controllers()?);
    kanon.kubectl(&["apply", "--server-side", "-k", "deploy/crds"])?;
    kanon.kubectl(&["create", "namespace", NAMESPACE])?;
    let launch = Launch::of(&kanon, Webhook, PathBuf::new());
    let address = launch.webhook_address();
    let launch = adapt(&kanon, launch.flag("serverIP", address))?;
    kanon.spawn(launch)?.wait_ready()?;
    kanon.apply_policy(read(project("deploy/examples/require-team.yaml"))?)?;
    let denial = kanon.kubectl(&["create", "deployment", "web", "--image=nginx"]).unwrap_err();
    assert_contains(denial.to_string(), "Every Pod needs a team label");
    Ok(())
}

fn work_outside_the_checkout(binaries: &Path) -> Result<()> {
    let dir = tempfile::tempdir()?;
    std::fs::copy(project("deploy/examples/require-team.yaml"), dir.path().join("policy.yaml"))?;
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {team: shop}}, spec: {containers: [{name: a, image: b}]}}";
    std::fs::write(dir.path().join("pod.yaml"), pod)?;
    assert_contains(
        shell(
            dir.path(),
            r#""$0" apply policy.yaml --resource pod.yaml"#,
            &binaries.join("kanon"),
        )?,
        "pass: 1, fail: 0",
    );
    serves_admission(|_, launch| Ok(Launch { program: binaries.join(Webhook.binary()), ..launch }))
}

#[test]
fn each_image_is_sound_small_and_holds_two_files() -> Result<()> {
    for name in Component::ALL.map(Component::binary).into_iter().chain(["kanon"]) {
        let image = release().join(format!("images/{name}.tar"));
        let root = tempfile::tempdir()?;
        assert!(image.metadata()?.len() < 15_000_000, "{name}");
        output(Command::new(program("crane")?).args(["validate", "--tarball"]).arg(&image), "")?;
        assert_eq!(unpack(&image, root.path())?["config"]["User"], "65534:65534");
        assert_eq!(
            shell(root.path(), "find . -type f | sort", &image)?,
            "./etc/ssl/certs/ca-certificates.crt\n./kanon\n"
        );
        assert_contains(shell(root.path(), "./kanon --help", &image)?, "Usage");
    }
    Ok(())
}

/// Unpacks the image's layer, and returns its configuration.
fn unpack(image: &Path, root: &Path) -> Result<Value> {
    let member = |name: &str| {
        anyhow::Ok(serde_json::from_str::<Value>(&shell(
            root,
            &format!(r#"tar -xOf "$0" {name}"#),
            image,
        )?)?)
    };
    let manifest = member("manifest.json")?;
    shell(root, &format!(r#"tar -xOf "$0" {} | tar -xz"#, text(&manifest, "/0/Layers/0")), image)?;
    member(text(&manifest, "/0/Config"))
}

#[test]
fn the_webhooks_image_serves_as_nobody_in_an_otherwise_empty_root() -> Result<()> {
    serves_admission(|cluster, launch| {
        let root = cluster.dir().join("root");
        std::fs::create_dir(&root)?;
        let config = unpack(&release().join("images/kanon-webhook.tar"), &root)?;
        // What the kubelet would mount. The name shows that a static binary resolves hosts.
        let host = cluster.url().trim_start_matches("https://").split(':').next().unwrap();
        std::fs::write(root.join("etc/hosts"), format!("{host} api.kanon.test\n"))?;
        let mut kubeconfig: Value = serde_json::from_str(&read(cluster.kubeconfig())?)?;
        kubeconfig["clusters"][0]["cluster"]["server"] =
            cluster.url().replace(host, "api.kanon.test").into();
        kubeconfig["clusters"][0]["cluster"]["tls-server-name"] = host.into();
        std::fs::write(root.join("etc/kubeconfig"), kubeconfig.to_string())?;

        let identity = match rustix::process::geteuid().is_root() {
            true => ["--setuid=65534", "--setgid=65534"],
            false => ["--map-user=65534", "--map-group=65534"],
        };
        let mut launch = launch.flag("kubeconfig", "/etc/kubeconfig");
        let enter = [
            identity[0],
            identity[1],
            "--root",
            root.to_str().unwrap(),
            text(&config, "/config/Entrypoint/0"),
        ];
        launch.args.splice(0..0, enter.map(String::from));
        Ok(Launch { program: program("unshare")?, ..launch })
    })
}

#[test]
fn the_tarballs_binaries_work() -> Result<()> {
    let dir = tempfile::tempdir()?;
    shell(dir.path(), r#"tar -xzf "$0"/kanon-*-linux-*.tar.gz"#, &release())?;
    work_outside_the_checkout(dir.path())
}

#[test]
fn binaries_installed_from_the_git_repository_work() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let mut install = cargo();
    // Optimizing again would take many minutes and show nothing more.
    install.args([
        "install",
        "--locked",
        "--debug",
        "--git",
        &format!("file://{}", project("").display()),
        "kanon",
        Webhook.binary(),
    ]);
    output(
        install
            .arg("--root")
            .arg(dir.path())
            .arg("--target-dir")
            .arg(project("target/installed"))
            .current_dir(dir.path()),
        "",
    )?;
    work_outside_the_checkout(&dir.path().join("bin"))
}

#[test]
fn what_is_published_can_be_pulled_and_has_its_checksums() -> Result<()> {
    let group = ProcessGroup::new()?;
    let dir = group.dir();
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let serve = ["serve", "--store-type", "mem", "--addr", "127.0.0.1", "--port", &port];
    group.command(program("olareg")?).args(serve).spawn()?;
    let host = format!("127.0.0.1:{port}");
    eventually(|| Ok(std::net::TcpStream::connect(&host)?))?;
    let builds = r#"mkdir -p builds/windows-amd64; echo exe >builds/windows-amd64/kanon.exe; ln -s "$0" builds/linux-amd64"#;
    shell(dir, builds, &release())?;
    let run = |program: PathBuf, arguments: &str| {
        output(Command::new(program).args(arguments.split(' ')).current_dir(dir), "")
    };
    run(
        env!("CARGO_BIN_EXE_kanon-e2e").into(),
        &format!(
            "release-publish builds --registry {host}/kanon --plain-http --downloads https://example.com/v --out out"
        ),
    )?;

    let version = env!("CARGO_PKG_VERSION");
    let index = run(program("crane")?, &format!("manifest {host}/kanon/kanon-webhook:{version}"))?;
    assert_eq!(serde_json::from_str::<Value>(&index)?["manifests"][0]["platform"]["os"], "linux");
    let chart =
        run(program("helm")?, &format!("template oci://{host}/kanon/charts/kanon --plain-http"))?;
    assert_contains(chart, "kanon-webhook:");
    let digests = read(dir.join("out/digests.txt"))?;
    assert_eq!(digests.lines().filter(|it| it.contains("@sha256:")).count(), 7, "{digests}");
    assert_contains(read(dir.join(format!("out/kanon-{version}.spdx.json")))?, "pkg:cargo/rustls@");

    let sums =
        shell(&dir.join("out"), "sha256sum --check --quiet SHA256SUMS; cat SHA256SUMS", dir)?;
    let krew = documents(&read(dir.join("out/kanon.yaml"))?)?.remove(0);
    let platforms = krew["spec"]["platforms"].as_array().unwrap();
    assert_eq!(platforms.len(), 2);
    for platform in platforms {
        let file = text(platform, "/uri").trim_start_matches("https://example.com/v/");
        assert_contains(&sums, &format!("{}  ./{file}", text(platform, "/sha256")));
        shell(
            dir,
            &format!(r#"tar -xzf "out/{file}"; test -x "$0""#),
            text(platform, "/bin").as_ref(),
        )?;
    }
    assert_contains(shell(dir, "./kanon version", dir)?, version);
    Ok(())
}
