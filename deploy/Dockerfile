# Build from the repository's root: docker build --file deploy/Dockerfile --tag rowcast .

# Both stages use the same Debian release, because the binary links to that release's C library and OpenSSL.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    cargo build --locked --release -p rowcast

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgcc-s1 libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/rowcast/
COPY --from=build /src/target/release/rowcast /usr/local/bin/rowcast
# rowcast writes only to this directory. Mount a volume here if the root file system is read-only.
ENV TMPDIR=/tmp
# The user is numeric, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8083
ENTRYPOINT ["rowcast"]
CMD ["--help"]
