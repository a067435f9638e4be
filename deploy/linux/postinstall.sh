#!/bin/sh
# An upgrade restarts a running service. A first install starts nothing: the config is only an example.
set -e
[ -z "$DPKG_ROOT" ] || exit 0

getent passwd truelag >/dev/null ||
  useradd --system --user-group --home-dir /var/lib/truelag --no-create-home --shell /usr/sbin/nologin truelag
# Whatever is put in there, with whatever mode, is for root and the service alone.
chgrp truelag /etc/truelag
install --directory --owner=truelag --group=truelag --mode=0700 /var/lib/truelag

if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart truelag.service
fi
