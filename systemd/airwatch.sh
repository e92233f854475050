#!/bin/sh
# The `airwatch` command of an installed service. Installed by airwatch's install.sh.
release=/opt/airwatch/current
export AIRWATCH_KEYS_DIR="${AIRWATCH_KEYS_DIR:-/etc/airwatch/keys}"

if [ "$1" = doctor ]; then
    if [ "$(id -u)" = 0 ]; then
        # As the service, so that it meets the same permissions and fills the same caches.
        set -a
        # shellcheck source=/dev/null
        . "$release/environment"
        umask 007
        exec setpriv --reuid airwatch --regid airwatch --init-groups "$release/bin/airwatch" "$@"
    fi
    echo "Checking as $(id -un), not as the service; for that, run: sudo airwatch doctor" >&2
fi
exec "$release/bin/airwatch" "$@"
