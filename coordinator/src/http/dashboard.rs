//! The dashboard's files, which are part of the binary. They hold no data, so they need no token.

use actix_web::HttpResponse;
use actix_web::http::header;

/// Nothing is loaded from elsewhere, no markup can run a script, and no other site can frame the
/// buttons.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// One of them, and the route that serves it.
pub struct File {
    pub path: &'static str,
    text: &'static str,
}

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[
            File { path: "/", text: include_str!("../../dashboard/index.html") },
            $(File { path: concat!("/dashboard/", $name), text: include_str!(concat!("../../dashboard/", $name)) }),*
        ]
    };
}

pub static FILES: &[File] = files![
    "actions.js",
    "api.js",
    "app.js",
    "caller.js",
    "charts.css",
    "dom.js",
    "format.js",
    "icon.svg",
    "job.js",
    "jobs.js",
    "lanes.js",
    "nodes.js",
    "overview.css",
    "overview.js",
    "page.css",
    "parts.js",
    "pipeline.js",
    "posts.js",
    "search.js",
    "submit.js",
    "tenants.js",
    "timeline.js",
    "usual.js",
];

impl File {
    pub fn response(&self) -> HttpResponse {
        let media_type = match self.path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        HttpResponse::Ok()
            .content_type(media_type)
            .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
            // So that a page never mixes the files of two releases.
            .insert_header((header::CACHE_CONTROL, "no-cache"))
            .body(self.text)
    }
}
