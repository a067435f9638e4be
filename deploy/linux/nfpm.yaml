# The .deb and the .rpm. `make dist` sets the variables, and runs nfpm from the repository's root.
name: truelag
arch: ${ARCH}
version: ${PACKAGE_VERSION}
section: database
maintainer: The truelag authors
description: Replication lag monitor and Prometheus exporter for MySQL and MariaDB
license: Apache-2.0
umask: 0o022

contents:
  - {src: "${BINARY}", dst: /usr/bin/truelag, expand: true}
  - {src: deploy/linux/truelag.service, dst: /usr/lib/systemd/system/truelag.service}
  - {dst: /etc/truelag, type: dir, file_info: {mode: 0o750}}
  - {src: deploy/linux/truelag.yaml, dst: /etc/truelag/truelag.yaml, type: config|noreplace}
  - {src: deploy/linux/environment, dst: /etc/truelag/environment, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: mixins/generated, dst: /usr/share/truelag/mixin, type: tree}
  - {src: deploy/grants, dst: /usr/share/truelag/grants, type: tree}
  - {src: deploy/haproxy, dst: /usr/share/truelag/haproxy, type: tree}
  - {src: README.md, dst: /usr/share/doc/truelag/README.md}
  - {src: docs, dst: /usr/share/doc/truelag/docs, type: tree}
  - {src: LICENSE, dst: /usr/share/doc/truelag/copyright}

scripts:
  postinstall: deploy/linux/postinstall.sh
  preremove: deploy/linux/preremove.sh
  postremove: deploy/linux/postremove.sh

# For useradd.
overrides:
  deb: {depends: [passwd]}
  rpm: {depends: [shadow-utils]}
