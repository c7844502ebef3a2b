//! Registries that want a login, have a CA of their own, stumble, hang, or say too much.

use std::{
    io::{Read, Write as _},
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as URL_SAFE};
use e2e::{Component, Launch, Result, assert_contains, json, text};
use rcgen::SanType;

use super::{
    Story,
    authority::{Authority, ago, new_key, params},
    cases::{by_key, signed_by, with},
    notary::{es256, jws},
    policy,
    registry::{Registry, b64, redirect, reply, serve, tag_of},
    rule, running,
};

const HANG_UP: &str = "";
const LOGIN: &str = "robot:opensesame";
const HTPASSWD: &str = "robot:$2b$04$UZKt.P4CoG.v2bwPZ9MKeOIfEgPvQTj.ZdfYizUyadoN7zw2L00fO";

/// Two more doors to the same images.
pub struct Private {
    /// Behind TLS and a token service.
    by_token: String,
    by_password: String,
}

impl Private {
    pub fn start(registry: &Registry, authority: &Authority) -> Result<Self> {
        let mut server = params("registry", 99, -999);
        let key = new_key()?;
        server.subject_alt_names = vec![SanType::IpAddress([127, 0, 0, 1].into())];
        let certificate = server.signed_by(&key, &authority.ca)?;
        let access = json!([{"type": "repository", "name": "bundle/signed", "actions": ["pull"]}]);
        let claims = json!({"iss": "test", "aud": "test", "exp": ago(-999), "nbf": ago(9), "access": access});
        let signed =
            jws(&json!({"alg": "ES256", "typ": "JWT", "x5c": [b64(certificate.der())]}), &claims);
        let granted = json!({"token": format!("{signed}.{}", URL_SAFE.encode(es256(&key, signed.as_bytes())))}).to_string();
        let realm = serve(move |path, head, stream| {
            match head.contains(&b64(LOGIN)) && path.contains("bundle%2Fsigned%3Apull") {
                true => reply(stream, "200 OK", &granted),
                false => reply(stream, "401 Unauthorized", ""),
            }
        })?;
        let tls = json!({"certificate": registry.write("tls.crt", certificate.pem())?, "key": registry.write("tls.key", key.serialize_pem())?});
        let token = json!({"realm": format!("http://{realm}/token"), "service": "test", "issuer": "test", "rootcertbundle": registry.write("ca.pem", authority.ca.pem())?});
        let htpasswd = json!({"realm": "test", "path": registry.write("htpasswd", HTPASSWD)?});
        let by_token =
            registry.twin("token", json!({"http": {"tls": tls}, "auth": {"token": token}}))?;
        let by_password = registry.twin("password", json!({"auth": {"htpasswd": htpasswd}}))?;
        registry
            .write("config.json", json!({"credHelpers": {&by_password: "test"}}).to_string())?;
        let helper = registry.write(
            "docker-credential-test",
            "#!/bin/sh\necho '{\"Username\": \"robot\", \"Secret\": \"opensesame\"}'",
        )?;
        std::fs::set_permissions(helper, std::fs::Permissions::from_mode(0o755))?;
        Ok(Self { by_token, by_password })
    }

    pub fn equip(registry: &Registry, mut launch: Launch) -> Launch {
        let variables = [("SSL_CERT_FILE", "ca.pem"), ("DOCKER_CONFIG", ""), ("PATH", "")];
        launch.env.extend(variables.map(|(name, file)| (name.into(), registry.path(file))));
        launch
    }
}

impl Story<'_> {
    pub fn logins(&self, Private { by_token, by_password }: &Private) -> Result<()> {
        let login = |namespace: &str, login: &str| {
            let config = json!({"auths": {by_token: {"auth": b64(login)}}}).to_string();
            let metadata = json!({"namespace": namespace, "name": "pull"});
            self.kanon.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {".dockerconfigjson": b64(config)}}))
        };
        self.kanon.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "kyverno", "name": "key"}, "stringData": {"cosign.pub": self.key}}))?;
        let plain = signed_by(
            &json!({"keys": {"secret": {"namespace": "kyverno", "name": "key"}, "rekor": {"ignoreTlog": true}}}),
        );
        let pulling = with(plain.clone(), "imageRegistryCredentials", json!({"secrets": ["pull"]}));
        self.kanon.apply_policy(
            policy("logins", &[rule("anonymous", &plain), rule("pulling", &pulling)]).to_string(),
        )?;
        let [by_token, by_password] =
            [by_token, by_password].map(|host| format!("{host}/bundle/signed:v1"));
        login("kyverno", "robot:wrong")?;
        assert_contains(self.denial(&running("pulling", &by_token))?, "refuses its login");
        login("kyverno", LOGIN)?;
        self.admitted(&running("pulling", &by_token))?;
        assert_contains(
            self.denial(&running("anonymous", &by_token))?,
            "refuses access without a login",
        );
        self.admitted(&running("anonymous", &by_password))?;

        login("default", LOGIN)?;
        self.kanon.grant(Component::Webhook, "", &["secrets"], &["get"])?;
        let mut pod = running("anonymous", &by_token);
        pod["spec"]["imagePullSecrets"] = json!([{"name": "pull"}]);
        self.admitted(&pod)?;

        let mut tenants = with(policy("tenant", &[rule("tenant", &plain)]), "kind", "Policy");
        tenants["metadata"]["namespace"] = "default".into();
        self.kanon.apply_policy(tenants.to_string())?;
        assert_contains(
            self.denial(&running("tenant", &self.image("bundle/signed")))?,
            "cannot reach namespace kyverno",
        );
        assert_contains(
            self.denial(&running("tenant", &by_password))?,
            "only its namespace's logins",
        );

        // Only the referrers API has the list here, and all else is a redirect.
        let image = self.registry.image("bundle/signed", "bundle/signed")?;
        let listed = self.registry.get("bundle/signed", &tag_of(&image))?.to_string();
        let real = self.registry.host.clone();
        let modern = serve(move |path, _, stream| match path {
            _ if path.ends_with(&format!("/referrers/{}", text(&image, "/digest"))) => {
                reply(stream, "200 OK", &listed)
            }
            _ if path.contains("/manifests/sha256-") => reply(stream, "404 Not Found", ""),
            _ => redirect(stream, &real, path),
        })?;
        self.admitted(&running("anonymous", &format!("{modern}/bundle/signed:v1"))).map(drop)
    }

    /// A door to the real registry that fails its first requests.
    pub fn hiccups(&self) -> Result<()> {
        let entry = signed_by(&by_key(&self.key));
        self.kanon.apply_policy(policy("hiccups", &[rule("hiccups", &entry)]).to_string())?;
        let through = |failures: &[&'static str]| {
            let real = self.registry.host.clone();
            let left = Arc::new(Mutex::new(Vec::from(failures).into_iter()));
            let door = serve(move |path, _, stream| match left.lock().unwrap().next() {
                Some(HANG_UP) => Ok(()),
                Some(status) => reply(stream, status, ""),
                None => redirect(stream, &real, path),
            })?;
            anyhow::Ok(running("hiccups", &format!("{door}/classic/signed:v1")))
        };
        let down = "503 Service Unavailable";
        self.admitted(&through(&[down, HANG_UP, down, HANG_UP, down])?)?;
        assert_contains(self.denial(&through(&[down; 10])?)?, "the registry answers HTTP 503");

        let start = Instant::now();
        self.admitted(&through(&["429 Too Many Requests\r\nretry-after: 2"])?)?;
        assert!(start.elapsed() >= Duration::from_secs(2), "Retry-After is not heeded");
        let spent = through(&["429 Too Many Requests\r\nretry-after: 3600"])?;
        assert_contains(self.denial(&spent)?, "the registry answers HTTP 429");
        Ok(())
    }

    pub fn outages(&self) -> Result<()> {
        // The webhook leaves a tenth of it for the way there and back.
        const TIMEOUT: u64 = 15;
        let (called, calls) = std::sync::mpsc::channel();
        let hung = serve(move |_, _, stream| {
            _ = called.send(());
            Ok(stream.read_to_end(&mut Vec::new()).map(drop)?)
        })?;
        let endless = serve(|_, head, stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
            while head.starts_with("GET") && stream.write_all(&[b' '; 1 << 16]).is_ok() {}
            Ok(())
        })?;
        for (name, failure) in [("closed", "Fail"), ("open", "Ignore")] {
            let mut policy = policy(name, &[rule(name, &signed_by(&by_key(&self.key)))]);
            let own =
                json!([{"name": "own", "expression": format!("object.metadata.name == '{name}'")}]);
            policy["spec"]["webhookConfiguration"] = json!({"failurePolicy": failure, "timeoutSeconds": TIMEOUT, "matchConditions": own});
            self.kanon.apply_policy(policy.to_string())?;
        }
        let timed = |pod| {
            let start = Instant::now();
            self.kanon.post(&pod, "dryRun=All").map(|reply| (reply, start.elapsed()))
        };
        let usual = || {
            let mut times = Vec::new();
            for _ in 0..9 {
                let (reply, took) = timed(running("crowd", &self.image("classic/signed")))?;
                times.push(reply.text().and(Ok(took))?);
            }
            times.sort();
            anyhow::Ok(times[4])
        };
        let before = usual()?;
        for (host, cause) in
            [(&hung, "no answer came before the deadline"), (&endless, "the reply is larger than")]
        {
            std::thread::scope(|scope| {
                let ask =
                    |name| scope.spawn(move || timed(running(name, &format!("{host}/app:v1"))));
                let asked = ["closed", "open"]
                    .repeat(4)
                    .into_iter()
                    .map(|name| (name, ask(name)))
                    .collect::<Vec<_>>();
                if *host == hung {
                    calls.recv()?;
                    let meanwhile = usual()?;
                    eprintln!(
                        "another policy took {before:?} before, and {meanwhile:?} while the registry hung"
                    );
                    assert!(meanwhile < before * 3 + Duration::from_millis(200));
                }
                for (name, thread) in asked {
                    let (reply, took) = thread.join().unwrap()?;
                    eprintln!("{name}: {cause}, after {took:?}");
                    // Kanon's own words show that the API server did not have to give up on it.
                    let is_admitted = name == "open" && *host == hung;
                    let said = if is_admitted {
                        reply.warnings.join(" ")
                    } else {
                        reply.body.replace("\\n    ", " ")
                    };
                    assert_contains(said, cause);
                    assert_eq!(reply.status == 201, is_admitted);
                    assert!(took < Duration::from_secs(TIMEOUT * 3 / 2), "{took:?}");
                }
                anyhow::Ok(())
            })?;
        }
        // An image that is not there is no outage.
        assert_contains(
            self.denial(&running("open", &self.image("absent")))?,
            "is not in the registry",
        );
        Ok(())
    }
}
