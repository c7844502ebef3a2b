//! Where a policy's service calls may go.

use std::net::IpAddr;

use anyhow::Context as _;
use ipnet::IpNet;
use url::{Host, Url};

/// `httpBlocklist` and `httpAllowlist`. A destination must pass both.
#[derive(Debug)]
pub(super) struct Filter {
    networks: Vec<IpNet>,
    hosts: Vec<String>,
    allowed: Vec<Url>,
}

impl Filter {
    pub fn new(blocklist: &[String], allowlist: &[String]) -> anyhow::Result<Self> {
        let mut filter = Self { networks: Vec::new(), hosts: Vec::new(), allowed: Vec::new() };
        for entry in blocklist.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()) {
            match entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
                Ok(network) => filter.networks.push(network),
                Err(_) if entry.contains(['/', ':']) => {
                    anyhow::bail!("--httpBlocklist: {entry:?} is no address, range or host name")
                }
                Err(_) => filter.hosts.push(entry.trim_end_matches('.').to_ascii_lowercase()),
            }
        }
        for entry in allowlist.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()) {
            let url = Url::parse(entry).ok().filter(Url::has_host);
            filter.allowed.push(url.with_context(|| {
                format!("--httpAllowlist: {entry:?} is no URL with a scheme and host")
            })?);
        }
        Ok(filter)
    }

    /// Checks what can be known before the name is resolved.
    pub fn check_url(&self, url: &Url) -> Result<(), String> {
        let origin = url.origin().ascii_serialization();
        if !self.allowed.is_empty() && !self.allowed.iter().any(|prefix| is_under(url, prefix)) {
            return Err(format!("this URL of {origin} is not permitted by httpAllowlist"));
        }
        match url.host().filter(|_| matches!(url.scheme(), "http" | "https")) {
            None => Err("only http and https URLs can be called".into()),
            Some(Host::Ipv4(address)) => self.check_address(address.into()),
            Some(Host::Ipv6(address)) => self.check_address(address.into()),
            Some(Host::Domain(name))
                if self.hosts.iter().any(|host| host == name.trim_end_matches('.')) =>
            {
                Err(format!("{name} is blocked by httpBlocklist"))
            }
            Some(Host::Domain(_)) => Ok(()),
        }
    }

    /// Checks an address that is about to be dialled.
    pub fn check_address(&self, address: IpAddr) -> Result<(), String> {
        // Dialling the unspecified address reaches loopback.
        let reached = match address.to_canonical() {
            IpAddr::V4(v4) if v4.is_unspecified() => std::net::Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(v6) if v6.is_unspecified() => std::net::Ipv6Addr::LOCALHOST.into(),
            other => other,
        };
        match self
            .networks
            .iter()
            .any(|network| network.contains(&reached) || network.contains(&address))
        {
            true => Err(format!("{address} is blocked by httpBlocklist")),
            false => Ok(()),
        }
    }
}

fn is_under(url: &Url, prefix: &Url) -> bool {
    let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
    url.origin() == prefix.origin()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(filter: &Filter, url: &str) -> bool {
        filter.check_url(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn every_spelling_of_a_blocked_destination_is_blocked() {
        let filter = Filter::new(&crate::flags::Lookups::default().http_blocklist, &[]).unwrap();
        for host in [
            "127.0.0.9",
            "2130706433",
            "0x7f.1",
            "0.0.0.0",
            "[::1]",
            "[::ffff:169.254.169.254]",
            "Metadata.Google.Internal.",
        ] {
            assert!(!passes(&filter, &format!("http://{host}/")), "{host}");
        }
        assert!(passes(&filter, "https://10.0.0.1/") && !passes(&filter, "file:///etc/hosts"));
    }

    #[test]
    fn an_allowed_prefix_ends_at_a_segment() {
        let filter = Filter::new(&[], &["https://api.example/v1".into()]).unwrap();
        assert!(passes(&filter, "https://api.example:443/v1/teams?x=1"));
        for url in [
            "https://api.example/v10",
            "https://api.example/v1/../admin",
            "http://api.example/v1",
            "https://api.example.net/v1",
        ] {
            assert!(!passes(&filter, url), "{url}");
        }
    }

    #[test]
    fn a_bad_entry_is_refused() {
        assert!(
            Filter::new(&["10.0.0.0/99".into()], &[]).is_err()
                && Filter::new(&[], &["api.example".into()]).is_err()
        );
    }
}
