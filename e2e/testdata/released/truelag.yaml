topologies:
  - name: shop
    user: truelag
    password_file: secrets/db
    my_cnf: my.cnf
    tls: {mode: verify_identity, ca_file: ca.pem, server_name: db, cert_file: client.pem, key_file: client.key}
    interval: 200ms
    inspect: true
    heartbeat: {table: percona.heartbeat, write: true, interval: 1s, utc: true}
    throttle: {max_lag: 1s, max_threads_running: 300, mode: selects, exempt_apps: [backup], ignore: [db3]}
    servers:
      - {name: db1, address: "db1:3306"}
      - {name: db2, address: "[fd00::2]:3306", user: other, password: secret, tls: {mode: disabled}}
      - {name: db3, address: "unix:///run/mysqld/mysqld.sock", password_env: DB3_PASSWORD}
    pipelines:
      - name: warehouse
        source: db1
        target: {address: "dw:3306", user: loader, password_env: DW_PASSWORD}
        start: {dump: shop.sql}
        workers: 8
        batch: 1000
        writer: sql
        server_id: 77
        max_threads_running: 50
        relay: {dir: relay, max_size: 10GiB}
        include: ["shop.*", "shard_*.orders", "old.*"]
        exclude: ["shop.tmp_*"]
        routes: [{from: "shard_*.orders", to: "dw.orders"}, {from: "old.*", to: "new.*"}]
        filters: [{tables: "shop.audit", skip: [insert, update, delete, truncate, drop]}]
      - {name: by-gtid, target: {address: b}, start: {gtid: ""}, writer: rows}
      - {name: by-offset, target: {address: c}, start: {file: binlog.000042, position: 4}, safe_mode: true}
