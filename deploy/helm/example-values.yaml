# kubectl create secret generic db --from-literal=monitor=... --from-literal=warehouse=...
secrets: [db]

topologies:
  - name: shop
    user: truelag
    password_file: /etc/truelag/secrets/db/monitor
    servers:
      - {name: db1, address: "shop-0.shop:3306"}
      - {name: db2, address: "shop-1.shop:3306"}

  - name: billing
    shard: pipelines # pods of its own, so that a change here does not restart the monitor of shop
    user: truelag
    password_file: /etc/truelag/secrets/db/monitor
    servers:
      - {name: db1, address: "billing-0.billing:3306"}
    pipelines:
      - name: reporting
        target: {address: "warehouse:3306", user: truelag, password_file: /etc/truelag/secrets/db/warehouse}
        start: {file: binlog.000042, position: 1073741001}
        relay: {dir: /var/lib/truelag/relay, max_size: 10GiB}

persistence: {enabled: true}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboards: {enabled: true}
