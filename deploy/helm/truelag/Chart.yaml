apiVersion: v2
name: truelag
description: Replication lag monitor and Prometheus exporter for MySQL and MariaDB
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.25.0-0"
keywords: [mysql, mariadb, replication, prometheus]
