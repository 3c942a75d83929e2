# From the repository's root:
#   docker build -f deploy/Dockerfile -t tidemark .
ARG GO_IMAGE=golang:1.26

# Go cross-compiles, so no platform needs an emulator.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG TARGETOS TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/tidemark .
# replay and tune keep a large input in a temporary file.
RUN mkdir /out/root && mkdir -m 1777 /out/root/tmp

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title="tidemark" \
      org.opencontainers.image.description="Event-time windows and watermarks for Kafka, as a sidecar" \
      org.opencontainers.image.version="$VERSION"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/root/ /
COPY --from=build /out/tidemark /usr/local/bin/
ENV PATH=/usr/local/bin
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9310
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["tidemark", "health"]
ENTRYPOINT ["tidemark"]
