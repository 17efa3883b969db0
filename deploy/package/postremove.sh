#!/bin/sh
# The fleet file, keys, stores and logs are the operator's. They stay even at a
# purge, and so does the user who owns them.
set -e

case $1 in
purge | 0) rm -f /etc/systemd/system/multi-user.target.wants/vipeer@*.service ;;
esac
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
