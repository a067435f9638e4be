version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [comments, std-error-handling]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the lists in docs/architecture.md. Each rule keeps a layer from those above it.
    depguard:
      rules:
        pure:
          list-mode: strict
          files:
            - "**/internal/position/*.go"
            - "**/internal/errno/*.go"
            - "**/internal/quote/*.go"
            - "**/internal/remedy/*.go"
            - "**/internal/reading/*.go"
            - "**/internal/lag/*.go"
            - "**/internal/status/*.go"
            - "**/internal/throttle/*.go"
            - "**/internal/candidates/*.go"
            - "**/internal/pool/*.go"
            - "**/internal/maintenance/*.go"
            - "**/internal/doctor/*.go"
            - "**/internal/sim/*.go"
            - "!$test"
          allow:
            - $gostd
            - github.com/dustin/go-humanize
            - golang.org/x/time/rate
            - google.golang.org/protobuf/encoding/protowire
            - github.com/truelag/truelag/internal/position
            - github.com/truelag/truelag/internal/errno
            - github.com/truelag/truelag/internal/quote
            - github.com/truelag/truelag/internal/remedy
            - github.com/truelag/truelag/internal/reading
            - github.com/truelag/truelag/internal/lag
            - github.com/truelag/truelag/internal/status
          deny:
            - {pkg: database/sql, desc: pure packages do no I/O}
            - {pkg: log, desc: pure packages do no I/O}
            - {pkg: net, desc: pure packages do no I/O}
            - {pkg: os, desc: pure packages do no I/O}
            - {pkg: sync, desc: pure packages run no goroutines}
        not-shipped:
          files: ["$all", "!$test", "!**/cmd/lab/**", "!**/internal/lab/**"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/lab, desc: the lab is not shipped}
            - {pkg: github.com/truelag/truelag/internal/sim, desc: the simulator is not shipped}
        exporter-config:
          files: ["**/exporter/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter/config, desc: only cmd reads the config}
        exporter-monitor:
          files: ["**/exporter/monitor/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter/web, desc: imports point down}
            - {pkg: github.com/truelag/truelag/exporter/check, desc: imports point down}
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
        exporter-state:
          files: ["**/exporter/state/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter, desc: imports point down}
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator, desc: imports point down}
        exporter-discovery:
          files: ["**/exporter/discovery/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter, desc: imports point down}
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
        collector:
          files: ["**/collector/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator, desc: imports point down}
            - {pkg: github.com/truelag/truelag/heartbeat, desc: imports point down}
            - {pkg: github.com/truelag/truelag/internal/server, desc: it only presents a status}
        replicator:
          files: ["**/replicator/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter, desc: imports point down}
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
            - {pkg: github.com/prometheus, desc: only collector and web know Prometheus}
            - {pkg: github.com/truelag/truelag/internal/lag, desc: a pipeline only reports readings}
        # There is one rule for each row of stages. It keeps the rows below from importing that row.
        below-copier:
          files: ["**/replicator/internal/**", "!**/replicator/internal/copier/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/copier, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/objects, desc: imports point down}
        below-apply:
          files: ["**/replicator/internal/{writer,ddlexec,copyplan,rowimage,relay,snapshot,chunk,source,inventory,schema,loop,meter,checkpoint,rules,grants,doubt,target,queue,dump,batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/apply, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/verify, desc: imports point down}
        below-writer:
          files: ["**/replicator/internal/{relay,snapshot,chunk,source,inventory,schema,loop,meter,checkpoint,rules,grants,doubt,target,queue,dump,batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/writer, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/ddlexec, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/copyplan, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/rowimage, desc: imports point down}
        below-relay:
          files: ["**/replicator/internal/{source,inventory,schema,loop,meter,checkpoint,rules,grants,doubt,target,queue,dump,batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/relay, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/snapshot, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/chunk, desc: imports point down}
        below-source:
          files: ["**/replicator/internal/{schema,loop,meter,checkpoint,rules,grants,doubt,target,queue,dump,batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/source, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/inventory, desc: imports point down}
        below-schema:
          files: ["**/replicator/internal/{checkpoint,rules,grants,doubt,target,queue,dump,batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/schema, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/loop, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/meter, desc: imports point down}
        below-checkpoint:
          files: ["**/replicator/internal/{target,queue,dump,batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/checkpoint, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/rules, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/grants, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/doubt, desc: imports point down}
        below-target:
          files: ["**/replicator/internal/{batch,commitorder,spelling,ddl,fault}/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator/internal/target, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/queue, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator/internal/dump, desc: imports point down}
        pure-stages:
          files: ["**/replicator/internal/{commitorder,spelling,ddl,batch}/*.go", "!$test"]
          deny:
            - {pkg: os, desc: pure packages do no I/O}
            - {pkg: github.com/truelag/truelag/replicator/internal/fault, desc: it imports the server package}
            - {pkg: github.com/truelag/truelag/internal/server, desc: pure packages do no I/O}
            - {pkg: github.com/truelag/truelag/internal/binlog/remote, desc: pure packages do no I/O}
        heartbeat:
          files: ["**/heartbeat/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter, desc: imports point down}
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator, desc: imports point down}
        internal:
          files: ["**/internal/**", "!**/replicator/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/exporter, desc: imports point down}
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
            - {pkg: github.com/truelag/truelag/replicator, desc: imports point down}
            - {pkg: github.com/truelag/truelag/heartbeat, desc: imports point down}
            - {pkg: github.com/prometheus, desc: only collector and web know Prometheus}
        server:
          files: ["**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/status, desc: a server only reports readings}
            - {pkg: github.com/truelag/truelag/internal/lag, desc: a server only reports readings}
            - {pkg: github.com/truelag/truelag/internal/binlog, desc: imports point down}
        binlog:
          files: ["**/internal/binlog/*.go", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/server, desc: it only decodes; remote talks to servers}
            - {pkg: database/sql, desc: it only decodes}
            - {pkg: net, desc: it only decodes}
            - {pkg: github.com/go-sql-driver/mysql, desc: it only decodes}
            - {pkg: github.com/go-mysql-org/go-mysql/client, desc: it only decodes}
            - {pkg: github.com/go-mysql-org/go-mysql/replication, desc: it only decodes}
        binlog-library:
          files: ["$all", "!**/internal/binlog/**"]
          deny:
            - {pkg: github.com/go-mysql-org/go-mysql/replication, desc: use internal/binlog}

formatters:
  enable: [gofmt]
