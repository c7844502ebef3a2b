//! The manual's own examples, pointed at the test's registry.

use e2e::*;

use super::{Story, cases::SCAN};

impl Story<'_> {
    pub fn manual(&self) -> Result<()> {
        let page = read(project("docs/images.md"))?
            .replace("registry.example/shop/", &format!("{}/manual-", self.registry.host))
            .replace("https://scanner.example/v1", SCAN);
        let blocks = page.split("```yaml\n").skip(1).filter_map(|it| Some(it.split_once("```")?.0));
        let [mut policy, attestations] =
            <[_; 2]>::try_from(documents(&blocks.collect::<Vec<_>>().join("---\n"))?).unwrap();
        self.kanon.apply_object(&json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"namespace": NAMESPACE, "name": "release-key"}, "stringData": {"cosign.pub": self.key}}))?;
        self.registry.image("manual-signed", "signed")?;
        self.registry.image("manual-unsigned", "unsigned")?;
        self.registry.sign("manual-signed", "ours", false)?;
        self.kanon.apply_policy(policy.to_string())?;
        self.expect("manual", "manual-signed", "")?;
        self.expect("manual", "manual-unsigned", "no signatures found")?;

        self.registry.write("clean.json", r#"{"critical": 0}"#)?;
        let attest = format!("attest --predicate clean.json --type {SCAN}");
        policy["spec"]["rules"][0]["verifyImages"][0]["attestations"] =
            attestations["attestations"].clone();
        self.kanon.apply_policy(policy.to_string())?;
        self.expect("manual", "manual-signed", "no attestations of type")?;
        self.registry.image("manual-scanned", "scanned")?;
        self.registry.sign("manual-scanned", "ours", false)?;
        output(&mut self.registry.signing(&attest, "manual-scanned", "ours", false)?, "")?;
        self.expect("manual", "manual-scanned", "")?;
        self.kanon.delete("ClusterPolicy", "signed-images")
    }
}
