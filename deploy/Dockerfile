# From the root of the repository:  docker build -f deploy/Dockerfile -t vipeer .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags '-s -w' -o /vipeer ./cmd/vipeer \
    && mkdir /state

# Alpine has the public authorities, wget for health checks, and a shell.
FROM alpine:3.22
COPY --from=build /vipeer /usr/bin/vipeer
COPY --from=build --chown=65532:65532 /state /var/lib/vipeer
USER 65532:65532
WORKDIR /var/lib/vipeer
# Players, neighbours, and metrics with the API.
EXPOSE 8080 7001/tcp 7001/udp 9101
ENTRYPOINT ["vipeer"]
CMD ["--help"]
