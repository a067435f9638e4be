#!/bin/sh
# An upgrade restarts a running service. A first install starts nothing: the config is only an example.
set -e
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart truelag.service
fi
