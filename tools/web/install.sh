#!/bin/sh
# Usage: install.sh NPM PACKAGE.json LOCK STAMP
# Installs what the pages need beside STAMP, so that a build never writes to the sources.
set -eu
folder=$(dirname "$4")
cp "$2" "$3" "$folder"
if ! (cd "$folder" && "$1" ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund \
    --loglevel=error >/dev/null); then
    echo "npm could not install what gavial's pages are made with; it needs its registry once." >&2
    echo "The daemon does not need them: ninja gaviald, or meson configure -Dtools=false." >&2
    exit 1
fi
touch "$4"
