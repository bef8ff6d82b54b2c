FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release && sh make/rootfs.sh target/release/handback /rootfs

# No shell and no browser: give it --upstream.
FROM scratch
COPY --from=build /rootfs/ /
USER 65532:65532
EXPOSE 9223 9224 9225
ENTRYPOINT ["/handback"]
CMD ["proxy"]
