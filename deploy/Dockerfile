# From the repository's root: docker build --file deploy/Dockerfile --tag truelag:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION=dev
RUN make dist/linux-${TARGETARCH}/truelag VERSION=${VERSION} && mkdir /state

FROM scratch
ARG TARGETARCH
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /state /var/lib/truelag
COPY --from=build /src/dist/linux-${TARGETARCH}/truelag /usr/bin/truelag
# This is the default of --storage.path. Mount a volume there.
ENV STATE_DIRECTORY=/var/lib/truelag
USER 65532:65532
EXPOSE 10306
ENTRYPOINT ["/usr/bin/truelag"]
CMD ["run", "--config.file=/etc/truelag/truelag.yaml", "--web.listen-address=:10306"]
