//! Telling a client what the API is. Decoded, its descriptors take megabytes, so none is kept between calls.

use std::task::{Context, Poll};

use belay_proto::DESCRIPTORS;
use tonic::{server::NamedService, service::RoutesBuilder};
use tonic_reflection::server::Builder;
use tower::Service;

pub(super) fn add_to(routes: &mut RoutesBuilder) {
    const SOUND: &str = "the descriptors were made by the build";
    routes
        .add_service(PerCall(|| described().build_v1().expect(SOUND)))
        .add_service(PerCall(|| described().build_v1alpha().expect(SOUND)));
}

fn described() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

/// A service that is made anew for each call. Those that tonic generates are always ready.
#[derive(Clone)]
struct PerCall<S>(fn() -> S);

impl<S: NamedService> NamedService for PerCall<S> {
    const NAME: &'static str = S::NAME;
}

impl<S: Service<R>, R> Service<R> for PerCall<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> S::Future {
        self.0().call(request)
    }
}
