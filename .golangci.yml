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
    # Imports point down the list in docs/architecture.md. Each rule keeps a layer from those above it.
    depguard:
      rules:
        pure:
          list-mode: strict
          files:
            - "**/internal/position/*.go"
            - "**/internal/lag/*.go"
            - "**/internal/snapshot/*.go"
            - "**/internal/throttle/*.go"
            - "**/internal/doctor/*.go"
            - "!$test"
          allow:
            - $gostd
            - github.com/dustin/go-humanize
            - golang.org/x/time/rate
            - github.com/truelag/truelag/internal/position
            - github.com/truelag/truelag/internal/lag
            - github.com/truelag/truelag/internal/snapshot
          deny:
            - {pkg: database/sql, desc: pure packages do no I/O}
            - {pkg: log, desc: pure packages do no I/O}
            - {pkg: net, desc: pure packages do no I/O}
            - {pkg: os, desc: pure packages do no I/O}
            - {pkg: sync, desc: pure packages run no goroutines}
        config-and-lab:
          files: ["$all", "!**/cmd/**", "!$test", "!**/internal/lab/**"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/config, desc: only cmd reads the config}
            - {pkg: github.com/truelag/truelag/internal/lab, desc: the lab is not shipped}
        below-web:
          files: ["$all", "!**/cmd/**", "!$test", "!**/internal/web/**"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/web, desc: imports point down}
        below-monitor:
          files: ["**/collector/**", "**/internal/inspect/**", "**/replicator/**", "**/heartbeat/**", "**/internal/binlog/**", "**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/monitor, desc: imports point down}
            - {pkg: github.com/truelag/truelag/internal/doctor, desc: imports point down}
        below-collector:
          files: ["**/internal/inspect/**", "**/replicator/**", "**/heartbeat/**", "**/internal/binlog/**", "**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/collector, desc: imports point down}
            - {pkg: github.com/prometheus, desc: only collector and web know Prometheus}
        below-replicator:
          files: ["**/heartbeat/**", "**/internal/binlog/**", "**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/replicator, desc: imports point down}
            - {pkg: github.com/truelag/truelag/internal/inspect, desc: imports point down}
        below-binlog:
          files: ["**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/truelag/truelag/internal/binlog, desc: imports point down}
            - {pkg: github.com/truelag/truelag/heartbeat, desc: imports point down}
        binlog-library:
          files: ["$all", "!**/internal/binlog/**"]
          deny:
            - {pkg: github.com/go-mysql-org/go-mysql/replication, desc: use internal/binlog}

formatters:
  enable: [gofmt]
