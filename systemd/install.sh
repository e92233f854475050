#!/usr/bin/env bash
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Install or upgrade the airwatch service from this clone. See docs/install.md.

Usage: sudo systemd/install.sh [--python PATH] [--extras LIST] [--cpu]
       sudo systemd/install.sh --uninstall

  --python PATH   Python 3.12 or newer. By default the system's, which JetPack's TensorRT serves.
  --extras LIST   More of the package, such as ouster,velodyne.
  --cpu           Go on, on a Jetson, although that Python has no TensorRT.
  --uninstall     Remove the program. The configuration, keys and recordings stay.

An upgrade keeps the options of the last install unless it is given some.
END
}

readonly PREFIX=/opt/airwatch CURRENT=/opt/airwatch/current
readonly ETC=/etc/airwatch STATE=/var/lib/airwatch CACHE=/var/cache/airwatch
# Each file of systemd/, and where it goes.
declare -rA PLACES=(
    [airwatch.service]=/etc/systemd/system/airwatch.service
    [70-airwatch.rules]=/etc/udev/rules.d/70-airwatch.rules
    [airwatch-blacklist.conf]=/etc/modprobe.d/airwatch-blacklist.conf
    [airwatch.sh]=/usr/local/bin/airwatch
)
python=/usr/bin/python3 extras='' cpu='' uninstall=''
old='' new='' switched='' was_running=''

say() { printf '%s\n' "$*"; }
die() { say "$1" >&2; exit "${2:-1}"; }
has_systemd() { [[ -d /run/systemd/system ]]; }  # not while an image is being built

read_options() {
    while (($#)); do
        case $1 in
            --python | --extras)
                (($# > 1)) || die "$1 needs a value; see --help." 2
                printf -v "${1#--}" %s "$2"
                shift ;;
            --cpu) cpu=yes ;;
            --uninstall) uninstall=yes ;;
            -h | --help) usage; exit ;;
            *) die "There is no option $1; see --help." 2 ;;
        esac
        shift
    done
}

check_python() {
    "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 12))' ||
        die "$python is not Python 3.12 or newer; give one with --python (docs/install.md)." 2
    "$python" -I -c 'import ensurepip' 2>/dev/null ||
        die "$python cannot make a virtual environment; run: apt install python3-venv" 2
    if "$python" -I -c 'import tensorrt' 2>/dev/null; then
        extras=gpu${extras:+,$extras}
        PATH=$PATH:/usr/local/cuda/bin  # pycuda is compiled
    elif [[ -e /etc/nv_tegra_release && ! $cpu ]]; then
        die "$python cannot import tensorrt; run: apt install nvidia-jetpack python3-dev, or give --cpu." 2
    fi
}

make_user_and_folders() {
    getent group airwatch >/dev/null || groupadd --system airwatch
    getent passwd airwatch >/dev/null ||
        useradd --system --gid airwatch --home-dir "$STATE" --no-create-home --shell /usr/sbin/nologin airwatch
    getent group plugdev >/dev/null || groupadd --system plugdev
    local name
    for name in video render dialout plugdev zed; do
        if getent group "$name" >/dev/null; then usermod --append --groups "$name" airwatch; fi
    done
    # What exists is left as its user made it. In $ETC, what root adds with its own umask is readable to the group.
    [[ -e $ETC ]] || install -d -o airwatch -g airwatch -m 2750 "$ETC"
    [[ -e $ETC/keys ]] || install -d -o airwatch -g airwatch -m 0700 "$ETC/keys"
    for name in "$STATE" "$STATE/flights" "$CACHE"; do
        [[ -e $name || -L $name ]] || install -d -o airwatch -g airwatch -m 0750 "$name"
    done
    # So that `dir = "flights"` lands where the service may write.
    [[ -e $ETC/flights || -L $ETC/flights ]] || ln -s "$STATE/flights" "$ETC/flights"
}

# A virtual environment cannot be moved, so each install has its own, and a link says which one runs.
build_release() {
    local clone=$1
    mkdir -p "$PREFIX/releases"
    new=$(mktemp -d "$PREFIX/releases/$(date -u +%Y%m%d)-XXXXXX")
    chmod 755 "$new"
    say "Installing into $new."
    # Only TensorRT and the ZED SDK come from the system: its NumPy and OpenCV need not match our other packages.
    "$python" -I -m venv --system-site-packages "$new"
    "$new/bin/python" -I -m pip install --quiet --ignore-installed --no-warn-conflicts "$clone${extras:+[$extras]}"
    cp -R "$clone/systemd" "$clone/docs" "$clone/config.toml" "$new"
    chmod -R a+rX "$new/systemd" "$new/docs" "$new/config.toml"
    cat >"$new/environment" <<END
AIRWATCH_CONFIG=$ETC/config.toml
CACHE_DIRECTORY=$CACHE
HOME=$STATE
NUMBA_CACHE_DIR=$CACHE/numba-${new##*/}
PYTHONNOUSERSITE=1
STATE_DIRECTORY=$STATE
END
    say "Compiling, and building TensorRT engines where there is a GPU. That can take many minutes."
    local -a settings
    mapfile -t settings <"$new/environment"
    (cd / && umask 007 && env -i PATH="$PATH" "${settings[@]}" \
        setpriv --reuid airwatch --regid airwatch --init-groups "$new/bin/airwatch" doctor --build-caches)
}

switch_to() {
    local release=$1 name
    sync --file-system "$release"  # or a power cut could leave the link pointing at empty files
    ln -sfn "$release" "$CURRENT.next"
    mv -T "$CURRENT.next" "$CURRENT"
    for name in "${!PLACES[@]}"; do
        install -D -m 644 "$release/systemd/$name" "${PLACES[$name]}.next"
        if [[ $name == *.sh ]]; then chmod 755 "${PLACES[$name]}.next"; fi
        sync "${PLACES[$name]}.next"
        mv -T "${PLACES[$name]}.next" "${PLACES[$name]}"
    done
    if has_systemd; then systemctl daemon-reload; fi
}

restart_and_watch() {
    say "Restarting the service."
    systemctl restart airwatch
    local first
    first=$(systemctl show --value --property MainPID airwatch)
    sleep "${AIRWATCH_TRIAL_S:-8}"  # longer than the watchdog takes
    [[ $first != 0 && $(systemctl show --value --property MainPID airwatch) == "$first" ]] ||
        die "The new version did not keep running; see: journalctl -u airwatch"
}

apply_device_rules() {
    [[ -S /run/udev/control ]] || return 0
    udevadm control --reload &&
        udevadm trigger --subsystem-match=usb --subsystem-match=usb-serial --subsystem-match=tty &&
        { [[ ! -d /sys/module/dvb_usb_rtl28xxu ]] || modprobe --remove dvb_usb_rtl28xxu; }
}

remove_release() { rm -rf "$1" "$CACHE/numba-${1##*/}"; }

remove_program() {
    if [[ -e ${PLACES[airwatch.service]} ]]; then
        if has_systemd; then systemctl stop airwatch; fi
        systemctl --quiet disable airwatch
    fi
    rm -f "${PLACES[@]}"
    rm -rf "$PREFIX/releases" "$CURRENT" "$CACHE"
    rmdir --ignore-fail-on-non-empty "$PREFIX" 2>/dev/null || true
    if has_systemd; then systemctl daemon-reload; fi
}

undo() {
    set +e
    trap '' INT TERM HUP PIPE
    if [[ $switched && $old ]]; then
        switch_to "$old"
        if [[ $was_running ]]; then systemctl restart airwatch; fi
    elif [[ $switched ]]; then
        remove_program
    fi
    if [[ $new ]]; then remove_release "$new"; fi
    say "The install failed, for the reason above.${old:+ The version from before is still in place.}" >&2
}

main() {
    read_options "$@"
    ((EUID == 0)) || die "Run this with sudo." 2
    exec 9>/run/airwatch-install.lock
    flock --nonblock 9 || die "Another install is running; wait for it."
    if [[ $uninstall ]]; then
        remove_program
        say "Removed. $ETC and $STATE are kept, with the user airwatch, who owns them."
        return
    fi

    local clone release
    local -a options=("$@")
    clone=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
    [[ -e $clone/pyproject.toml ]] || die "Run systemd/install.sh of a clone; this copy can only uninstall." 2
    if [[ -e $CURRENT ]]; then old=$(readlink "$CURRENT"); fi
    if (($# == 0)) && [[ -s $old/options ]]; then
        mapfile -d '' options <"$old/options"
        read_options "${options[@]}"
    fi
    check_python

    trap undo EXIT
    trap 'exit 130' INT TERM HUP
    make_user_and_folders
    build_release "$clone"
    if ((${#options[@]})); then printf '%s\0' "${options[@]}" >"$new/options"; fi
    # One that keeps failing counts too: this may be the upgrade that mends it.
    if has_systemd && [[ $(systemctl show --value --property ActiveState airwatch) == activ* ]]; then
        was_running=yes
    fi
    switched=yes
    switch_to "$new"
    if [[ ! $old ]]; then systemctl --quiet enable airwatch; fi
    if [[ $was_running ]]; then restart_and_watch; fi
    trap - EXIT

    for release in "$PREFIX"/releases/*; do
        [[ $release == "$new" ]] || remove_release "$release"
    done
    apply_device_rules || say "The device rules take effect at the next boot."
    say "Installed. Next: sudo airwatch doctor"
}

main "$@"
