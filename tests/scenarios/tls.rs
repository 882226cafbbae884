//! HTTP over TLS.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use crate::support::{
    Server, fails_saying, params, proofyard, stock, succeeds, text, window_post, write_certificate,
};

#[test]
fn a_job_is_proved_over_tls_and_a_renewed_certificate_is_taken_up() {
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let (served, first, second) = (file("served"), file("first"), file("second"));
    let key = write_certificate(&served);
    fs::copy(&served, &first).unwrap();
    let second_key = write_certificate(&second);
    let up = Server::up(
        params(),
        &["--tls-cert", text(&served), "--tls-key", text(&key)],
    );
    assert!(up.url.starts_with("https://"));
    let trusting = |authority: &Path, arguments: &[&str]| {
        let mut command = proofyard(arguments);
        command
            .args(["--url", &up.url])
            .env("SSL_CERT_FILE", authority);
        command
    };

    let request = window_post(1, 1);
    fs::write(file("job"), request.to_string()).unwrap();
    succeeds(&mut trusting(
        &first,
        &["submit", text(&file("job")), "-o", text(&file("proof"))],
    ));
    assert!(stock::verify(&request, &fs::read(file("proof")).unwrap()));
    fails_saying(&mut trusting(&second, &["jobs"]), "certificate");
    fails_saying(
        &mut proofyard(&["jobs", "--url", &up.url.replace("https", "http")]),
        "no answer",
    );

    // Half of a renewal changes nothing. The other half was saved on Windows.
    fs::copy(second_key, &key).unwrap();
    up.wait_for_log("the earlier certificate stays in use");
    succeeds(&mut trusting(&first, &["jobs"]));
    let pem = fs::read_to_string(&second).unwrap().replace('\n', "\r\n");
    fs::write(&served, format!("\u{feff}{pem}")).unwrap();
    up.wait_for_log("took up the renewed certificate");
    succeeds(&mut trusting(&second, &["jobs"]));
}

#[test]
fn files_that_cannot_be_served_with_stop_the_start_and_are_named() {
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let key = write_certificate(&file("one"));
    let other_key = write_certificate(&file("other"));
    let cases = [
        (file("absent"), &key, "absent cannot be read"),
        (key.clone(), &key, "holds no certificate"),
        (file("one"), &file("one"), "holds no private key"),
        (
            file("one"),
            &other_key,
            "does not fit the first certificate",
        ),
    ];
    for (chain, key, words) in cases {
        let mut up = Server::up_command(params(), folder.path());
        fails_saying(
            up.args(["--tls-cert", text(&chain), "--tls-key", text(key)]),
            words,
        );
    }
    let mut up = Server::up_command(params(), folder.path());
    fails_saying(up.args(["--tls-key", text(&key)]), "--tls-cert");
}
