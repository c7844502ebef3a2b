# The same images as `cargo release-files` makes, for those who prefer a container engine:
#   docker build -f deploy/Dockerfile --build-arg BINARY=kanon-webhook -t kanon-webhook:0.1.0 .
FROM rust:1.95 AS build
WORKDIR /src
COPY . .
# With --target, the flag stays away from procedural macros, which cannot be static.
# In a static binary, getrandom would otherwise need /dev/urandom.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS='-C target-feature=+crt-static --cfg getrandom_backend="linux_getrandom"' \
    cargo build --release --locked --target "$target" --workspace --exclude e2e \
 && mv "target/$target/release" /built

FROM scratch
ARG BINARY=kanon-webhook
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/$BINARY /kanon
USER 65534:65534
ENTRYPOINT ["/kanon"]
