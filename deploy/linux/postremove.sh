#!/bin/sh
# Relay logs hold row values, so a purge leaves none behind. The user stays, as files elsewhere may be its own.
set -e
if [ "$1" = purge ]; then
  rm -rf "$DPKG_ROOT/var/lib/truelag"
fi
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload
fi
