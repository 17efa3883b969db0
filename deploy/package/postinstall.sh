#!/bin/sh
# dpkg passes "configure" and any earlier version; rpm the number of versions installed.
set -e

if command -v systemd-sysusers >/dev/null; then
	systemd-sysusers vipeer.conf
elif ! getent passwd vipeer >/dev/null; then
	useradd --system --user-group --no-create-home --home-dir /var/lib/vipeer --shell /usr/sbin/nologin vipeer
fi

# Not in a chroot or an image, whose kernel is someone else's.
if [ -d /run/systemd/system ]; then
	# From all files, so that the operator's own values still win.
	/lib/systemd/systemd-sysctl --prefix=net.core.rmem_max --prefix=net.core.wmem_max || true
	systemctl daemon-reload || true
	# Only nodes that run are restarted, so a first installation starts none.
	systemctl try-restart 'vipeer@*.service' || true
fi
