//! What a request costs in the middleware, in front of a service that answers at once.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use ampgate::live::{AdmissionLayer, HttpLayer};
use ampgate::{Query, Refusal, Session, Source};
use http::{Extensions, Request, Response};
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use tower::limit::ConcurrencyLimit;
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::features::{REQUESTS, manager, sessions, time, user};
use crate::gates::at_once;

#[derive(Clone)]
struct Tenant(Arc<str>);

fn tenant(extensions: &Extensions) -> &str {
    &extensions.get::<Tenant>().unwrap().0
}

async fn answer(_: Request<()>) -> Result<Response<String>, Infallible> {
    Ok(Response::new("ok".into()))
}

/// The peer takes the tenant's semaphore, and then a slot of tower's `ConcurrencyLimit`.
pub fn semaphores(tenants: usize) -> f64 {
    let own: HashMap<_, _> = (0..tenants).map(|n| (user(n), Semaphore::new(4))).collect();
    let (own, shared) = (&own, ConcurrencyLimit::new(service_fn(answer), 8));
    let service = service_fn(|request: Request<()>| {
        let shared = shared.clone();
        async move {
            let _slot = own[tenant(request.extensions())].acquire().await;
            shared.oneshot(request).await
        }
    });
    send(tenants, service)
}

pub fn tower(tenants: usize) -> f64 {
    let describe = kept_sessions("", tenants);
    let layer = AdmissionLayer::new(move |request: &Request<()>| describe(request.extensions()));
    send(tenants, layer.layer(service_fn(answer)))
}

/// `rules` are added to the usual ones.
pub fn http(rules: &str, tenants: usize) -> f64 {
    let describe = kept_sessions(rules, tenants);
    send(tenants, HttpLayer::new(move |head| describe(&head.extensions)).layer(service_fn(answer)))
}

pub fn http_with_logons(tenants: usize) -> f64 {
    let manager = manager("").start();
    let layer = HttpLayer::new(move |head| {
        Ok((manager.log_on(Source::user(tenant(&head.extensions)))?, Query::default()))
    });
    send(tenants, layer.layer(service_fn(answer)))
}

fn kept_sessions(
    rules: &str,
    tenants: usize,
) -> impl Fn(&Extensions) -> Result<(Session, Query), Refusal> + use<> {
    let sessions = sessions(&manager(rules).start(), tenants);
    let sessions: HashMap<_, _> = (0..).map(user).zip(sessions).collect();
    move |extensions| Ok((sessions[tenant(extensions)].clone(), Query::default()))
}

/// Sends the tenants' requests in turn, and reads each response to its end.
fn send<B: BodyExt + Unpin>(
    tenants: usize,
    mut service: impl Service<Request<()>, Response = Response<B>>,
) -> f64 {
    let tenants = Vec::from_iter((0..tenants).map(|n| Tenant(user(n).into())));
    time(REQUESTS, || {
        for tenant in tenants.iter().cycle().take(REQUESTS) {
            let mut request = Request::new(());
            request.extensions_mut().insert(tenant.clone());
            let answer = at_once((&mut service).oneshot(request)).expect("nothing should wait");
            let mut body = answer.ok().unwrap().into_body();
            while at_once(body.frame()).expect("nothing should wait").is_some() {}
        }
    })
}
