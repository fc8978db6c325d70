# A static image. From the repository's top folder:
#
#     docker build -f examples/Dockerfile -t loadgen .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /bin/loadgen ./cmd/loadgen

FROM gcr.io/distroless/static:nonroot
COPY --from=build /bin/loadgen /usr/local/bin/loadgen
ENV HF_HOME=/tmp/huggingface
WORKDIR /tmp
ENTRYPOINT ["/usr/local/bin/loadgen"]
