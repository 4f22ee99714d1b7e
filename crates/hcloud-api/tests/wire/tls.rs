//! TLS and proxies. Both are set up from the environment, so the client runs in a child process.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, mpsc},
    thread,
};

use hcloud_api::Config;
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};

use crate::TOKEN;

const CHILD_ENDPOINT: &str = "WIRE_TEST_ENDPOINT";

/// Plays proxy, TLS server or plain server, as each connection asks, and forwards nothing.
struct Stub {
    port: u16,
    certificate: String,
    heads: mpsc::Receiver<String>,
}

impl Stub {
    fn start() -> Self {
        let names = ["localhost".to_owned(), "api.localhost".to_owned()];
        let identity = rcgen::generate_simple_self_signed(names).unwrap();
        let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
        #[expect(deprecated, reason = "ring is the only provider in the build")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = ServerConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key);
        let tls = Arc::new(tls.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (seen, heads) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                serve(stream.unwrap(), &tls, &seen);
            }
        });
        Self { port, certificate: identity.cert.pem(), heads }
    }

    /// What the child printed, and the request heads that arrived. The stub is always its proxy.
    fn call(&self, origin: &str, ca_bundle: &str) -> (String, Vec<String>) {
        let bundle = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&bundle, ca_bundle).unwrap();
        let proxy = format!("http://user:pass@127.0.0.1:{}", self.port);
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "tls::the_environment_sets_proxy_and_trust", "--nocapture"])
            .env_clear()
            .env(CHILD_ENDPOINT, format!("{origin}:{}/v1", self.port))
            .env("SSL_CERT_FILE", bundle.path())
            .envs([("HTTPS_PROXY", &proxy), ("HTTP_PROXY", &proxy)])
            .output();
        (String::from_utf8(output.unwrap().stdout).unwrap(), self.heads.try_iter().collect())
    }
}

fn serve(mut stream: TcpStream, tls: &Arc<ServerConfig>, seen: &mpsc::Sender<String>) {
    const PRICING: &str = "connection: close\r\ncontent-length: 30\r\n\r\n\
        {\"pricing\":{\"currency\":\"EUR\"}}";
    let mut first = [0];
    stream.peek(&mut first).unwrap();
    match &first {
        b"G" => return answer(&mut stream, PRICING, seen),
        b"C" => answer(&mut stream, "\r\n", seen),
        _ => {}
    }
    let connection = ServerConnection::new(tls.clone()).unwrap();
    answer(&mut StreamOwned::new(connection, stream), PRICING, seen);
}

fn answer(stream: &mut (impl Read + Write), rest: &str, seen: &mpsc::Sender<String>) {
    let lines = BufReader::new(&mut *stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    if !head.is_empty() {
        seen.send(head.join("\n")).unwrap();
        stream.write_all(format!("HTTP/1.1 200 OK\r\n{rest}").as_bytes()).unwrap();
        stream.flush().unwrap();
    }
}

#[tokio::test]
async fn the_environment_sets_proxy_and_trust() {
    if let Ok(endpoint) = std::env::var(CHILD_ENDPOINT) {
        return match crate::client(endpoint, Config::default()) {
            Ok(client) => println!("{:?}", client.pricing().await),
            Err(error) => println!("{error}"),
        };
    }
    let stub = Stub::start();

    let (printed, heads) = stub.call("https://api.localhost", &stub.certificate);
    assert!(printed.contains("EUR"), "{printed}");
    assert!(heads[0].starts_with("CONNECT api.localhost:") && heads[0].contains("dXNlcjpwYXNz"));
    assert!(!heads[0].contains(TOKEN) && heads[1].contains(TOKEN), "only the tunnel has the token");

    for (origin, ca_bundle) in [("https://localhost", &*stub.certificate), ("http://127.0.0.1", "")]
    {
        let (printed, heads) = stub.call(origin, ca_bundle);
        assert!(printed.contains("EUR"), "{printed}");
        assert!(heads[0].starts_with("GET /v1/pricing "), "loopback is direct: {heads:?}");
    }

    let stranger = rcgen::generate_simple_self_signed(["other.invalid".to_owned()]).unwrap();
    for (ca_bundle, complaint) in [(&*stranger.cert.pem(), "Connect("), ("", "install a CA bundle")]
    {
        let (printed, heads) = stub.call("https://localhost", ca_bundle);
        assert!(printed.contains(complaint), "{printed}");
        assert!(heads.is_empty(), "{heads:?}");
    }
}
