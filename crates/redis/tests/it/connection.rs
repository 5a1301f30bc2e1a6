//! Passwords, TLS, and errors that keep secrets to themselves.

use std::fs;
use std::net::TcpListener;

use ampgate::sharing::Store;
use ampgate_redis::{ClientTlsConfig, RedisStore, TlsCertificates};
use rstest::rstest;

use crate::first_update;
use crate::server::Server;

const SECRET: &str = "s3cret";

/// Returns the text of the error, having checked that it is safe to log.
fn failure(mut store: RedisStore) -> String {
    let error = store.exchange(&first_update()).unwrap_err();
    let all = format!("{store:?} {error} {error:?}");
    assert!(!all.contains(SECRET) && error.source().is_none(), "{all}");
    error.to_string()
}

#[rstest]
#[case("redis://:s3cret@localhost:port")]
#[case("redis://:s3cret@localhost/zero")]
#[case("redis://user:12/s3cret@localhost")]
#[case("rediss://user:12#s3cret@localhost")]
#[case("redis://user:12?protocol=s3cret@localhost")]
#[case("http://:s3cret@localhost")]
#[case("s3cret")]
fn a_bad_address_is_refused_without_being_quoted(#[case] url: &str) {
    let error = RedisStore::new(url, "test").unwrap_err();
    let all = format!("{error} {error:?}");
    assert!(
        all.starts_with("the settings for Redis are not valid") && !all.contains(SECRET),
        "{all}"
    );
}

#[test]
fn a_missing_server_is_an_error_of_the_exchange() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("unix://{}/none?pass={SECRET}", folder.path().display());
    let error = failure(RedisStore::new(&url, "test").unwrap());
    assert!(error.starts_with("cannot connect to Redis: No such file"), "{error}");
}

#[test]
#[ignore = "needs redis-server"]
fn the_documented_permissions_are_enough_and_a_wrong_password_is_not_shown() {
    let user = "--user app on >s3cret ~ampgate:* +evalsha +script|load +time +hget +hset +hdel \
                +hkeys +pexpireat --user default off";
    let server = Server::start(&Vec::from_iter(user.split(' ')));
    let store =
        |query: &str| RedisStore::new(&format!("{}?{query}", server.url()), "test").unwrap();

    assert!(store("user=app&pass=s3cret").exchange(&first_update()).unwrap().is_intact);
    let wrong = failure(store("user=app&pass=s3cret2"));
    assert_eq!(wrong, "cannot connect to Redis: authentication failed");
    assert!(failure(store("")).contains("NOAUTH"));
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_quotes_the_password_is_not_quoted() {
    // It answers that it knows no such command, with the command's arguments.
    let server = Server::start(&["--rename-command", "AUTH", "LOGON"]);
    let store = RedisStore::new(&format!("{}?pass={SECRET}", server.url()), "test").unwrap();
    assert_eq!(failure(store), "cannot connect to Redis: authentication failed");
}

#[test]
#[ignore = "needs redis-server"]
fn tls_checks_both_certificates() {
    let certified = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, stranger) = (certified(), certified());
    let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    let folder = tempfile::tempdir().unwrap();
    let [certificate_file, key_file] =
        [("crt", &certificate), ("key", &key)].map(|(name, text)| {
            fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        });
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let _server = Server::start(
        &[
            ["--tls-port", &port],
            ["--tls-cert-file", &certificate_file],
            ["--tls-key-file", &key_file],
            ["--tls-ca-cert-file", &certificate_file],
            ["--requirepass", SECRET],
        ]
        .concat(),
    );
    let url = format!("rediss://:{SECRET}@127.0.0.1:{port}");
    let client =
        ClientTlsConfig { client_cert: certificate.clone().into(), client_key: key.into() };
    let store = |root: String, client_tls| {
        let certificates = TlsCertificates { root_cert: Some(root.into()), client_tls };
        RedisStore::with_tls(&url, "test", certificates).unwrap()
    };

    assert!(store(certificate.clone(), Some(client.clone())).exchange(&first_update()).is_ok());
    assert!(failure(store(stranger.cert.pem(), Some(client))).contains("certificate"));
    assert!(failure(store(certificate, None)).starts_with("cannot connect"));
    assert!(failure(RedisStore::new(&url, "test").unwrap()).starts_with("cannot connect"));
}
