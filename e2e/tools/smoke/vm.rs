//! A cluster whose one node is an emulated machine, since a kubelet rewrites the cgroups, mounts
//! and firewall of the machine that it runs on.
//!
//! The control plane stays outside, where it is fast. Both run in a network namespace that has only
//! loopback, and there every address in 10.0.0.0/8 is local.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use e2e::{Cluster, Context, Result, ensure, eventually_within, output, program, project, read};

use crate::release::image::{self, Image};

const NETWORK: &str =
    r#"ip link set lo up && ip route add local 10.0.0.0/8 dev lo src 127.0.0.1 && exec "$@""#;
const PACKAGES: &str = "linux-image-cloud-amd64,busybox-static,kmod,mount,iptables,containerd,runc,\
    containernetworking-plugins";
/// The API server calls the webhook's Service on port 443, whatever its address. qemu forwards that
/// to this port of the node, where kube-proxy picks a Pod.
const NODE_PORT: u16 = 30443;

/// Fetches what the node needs, and then runs this command again without a network.
pub fn prepare_and_isolate() -> Result<()> {
    ensure!(std::env::consts::ARCH == "x86_64", "the virtual machine needs an x86-64 host");
    for name in ["qemu-system-x86_64", "mkfs.ext4", "etcd", "kube-scheduler", "kubectl", "helm"] {
        program(name)?;
    }
    println!("Unpacking Debian for the node.");
    let work = tempfile::tempdir()?;
    let root = work.path().join("root");
    let mut unpack = Command::new("unshare");
    unpack.arg("--map-root-user").arg(program("mmdebstrap")?);
    unpack.args(["--mode=chrootless", "--variant=extract", "--include", PACKAGES, "bookworm"]);
    output(unpack.arg(&root).env("TAR_OPTIONS", "--no-same-owner"), "")?;
    for name in ["kubelet", "kube-proxy"] {
        fs::copy(program(name)?, root.join("usr/bin").join(name))?;
    }

    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net", "sh", "-c", NETWORK, "sh"]);
    again.arg(std::env::current_exe()?).args(std::env::args_os().skip(1));
    ensure!(again.arg("--node-root").arg(root).status()?.success(), "the check failed");
    Ok(())
}

pub struct Node {
    machine: Child,
    cluster: Cluster,
}

impl Node {
    pub fn start(root: &Path, release: &Path) -> Result<Self> {
        println!("Starting the control plane and the node.");
        let cluster = Cluster::for_nodes()?;
        let disk = cluster.dir().join("disk");
        write_disk(&disk, root, release, cluster.kubeconfig())?;
        let is_kernel = |path: &Path| path.to_string_lossy().contains("/vmlinuz-");
        let mut boot = fs::read_dir(root.join("boot"))?.flatten().map(|it| it.path());
        let kernel = boot.find(|it| is_kernel(it)).context("the node has no kernel")?;

        let mut qemu = cluster.command(program("qemu-system-x86_64")?);
        qemu.args(["-nodefaults", "-nographic", "-no-reboot", "-serial", "stdio"]);
        qemu.args(["-accel", "tcg", "-smp", "2", "-m", "3G", "-kernel"]).arg(kernel);
        // Debian's kernel has NVMe built in, so it needs no initial RAM disk.
        qemu.args(["-append", "root=/dev/nvme0n1 rw init=/node/init console=ttyS0 quiet panic=-1"]);
        qemu.args(["-device", "nvme,drive=disk,serial=1", "-device", "virtio-rng", "-drive"]);
        qemu.arg(format!("file={},id=disk,if=none,format=raw,cache=unsafe", disk.display()));
        let ports = format!("hostfwd=tcp::443-:{NODE_PORT},hostfwd=tcp::10250-:10250");
        qemu.arg("-nic").arg(format!("user,model=virtio-net-pci,ipv6=off,{ports}"));
        let console = File::create(cluster.dir().join("console"))?;
        let machine = qemu.stdin(Stdio::null()).stdout(console).spawn()?;

        let mut node = Self { machine, cluster };
        node.await_ready().inspect_err(|_| node.show_console()).map(|()| node)
    }

    pub fn kubeconfig(&self) -> &Path {
        self.cluster.kubeconfig()
    }

    /// What the chart needs here, as flags for Helm.
    pub fn values() -> Vec<String> {
        ["type=NodePort".into(), format!("nodePort={NODE_PORT}")]
            .map(|value| format!("--set=admissionController.service.{value}"))
            .into()
    }

    pub fn show_console(&self) {
        let console = read(self.cluster.dir().join("console")).unwrap_or_default();
        let lines: Vec<_> = console.lines().collect();
        let end = lines.rchunks(60).next().unwrap_or_default().join("\n");
        eprintln!("--- the end of the node's console\n{end}");
    }

    fn await_ready(&mut self) -> Result<()> {
        let ended = eventually_within(Duration::from_secs(600), || {
            if let ended @ Some(_) = self.machine.try_wait()? {
                return Ok(ended);
            }
            let node = self.cluster.get("Node", "node")?;
            ensure!(node.pointer("/spec/taints").is_none(), "the node is not ready");
            Ok(None)
        })?;
        ensure!(ended.is_none(), "the node has stopped");
        print!("{}", self.cluster.kubectl(&["get", "nodes", "--output=wide"])?);
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        _ = self.machine.kill();
        _ = self.machine.wait();
    }
}

fn write_disk(disk: &Path, root: &Path, release: &Path, kubeconfig: &Path) -> Result<()> {
    let files = root.join("node");
    e2e::copy_dir(&project("e2e/tools/smoke/node"), &files)?;
    e2e::copy_dir(&release.join("images"), &files.join("images"))?;
    fs::copy(kubeconfig, files.join("kubeconfig"))?;
    let pause = Image {
        reference: "registry.invalid/pause:1",
        files: &[("busybox", &root.join("bin/busybox"))],
        entrypoint: &["/busybox", "sleep", "inf"],
    };
    image::write(&pause, &files.join("images/pause.tar"))?;
    let mut format = Command::new(program("mkfs.ext4")?);
    output(format.args(["-q", "-O", "^has_journal", "-d"]).args([root, disk]).arg("4G"), "")
        .map(drop)
}
