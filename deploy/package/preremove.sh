#!/bin/sh
# At a removal, as opposed to an upgrade, dpkg passes "remove" and rpm 0.
set -e

case $1 in
remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl stop 'vipeer@*.service' || true
	fi
	;;
esac
