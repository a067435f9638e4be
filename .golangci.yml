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
            - "**/internal/doctor/*.go"
            - "**/internal/sim/*.go"
            - "!$test"
          allow:
            - $gostd
            - github.com/dustin/go-humanize
            - golang.org/x/time/rate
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
            - {pkg: github.com/truelag/truelag/exporter/discovery, desc: imports point down}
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
        binlog-library:
          files: ["$all", "!**/internal/binlog/**"]
          deny:
            - {pkg: github.com/go-mysql-org/go-mysql/replication, desc: use internal/binlog}

formatters:
  enable: [gofmt]
