topologies:
  - name: shop
    user: truelag
    password_env: TRUELAG_PASSWORD
    servers:
      - {name: source, address: "source:3306"}
      - {name: replica, address: "replica:3306"}
    heartbeat: {table: percona.heartbeat, write: true}
    inspect: true
    pipelines:
      - name: reporting
        target: {address: "warehouse:3306", user: truelag, password_env: TRUELAG_PASSWORD}
        start: {gtid: ""} # nothing is applied yet: from the source's first transaction
        include: ["shop.*"]
