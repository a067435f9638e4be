#!/bin/sh
# dpkg says "remove", and rpm 0, unless this is an upgrade.
set -e
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
  case $1 in remove | 0) systemctl disable --now truelag.service ;; esac
fi
