#!/bin/sh
# Run by the build, in the build folder. Links what an install would put beside libopreg, then
# bundles the shipped ops' host code.
set -eu
prebuilt=$1 depfile=$2 ops=$3 home=$4 pc=$5 command=$6
shift 6

mkdir -p "$home" meson-uninstalled
cp "$pc" meson-uninstalled/opreg-uninstalled.pc
rm -rf "$prebuilt" "$home"/opreg-*
ln -sfn "$ops" "$home/ops"
ln -sfnr "$prebuilt" "$home/prebuilt"
for worker; do
  ln -sr "$worker" "$home"
done

cache=$(mktemp -d "$prebuilt.cache.XXXXXX")
trap 'rm -rf "$cache"' EXIT
OPREG_PATH='' OPREG_BUNDLES='' OPREG_REMOTE='' OPREG_CACHE_DIR=$cache "$(realpath "$command")" \
  bundle create "$prebuilt" --arch cpu >/dev/null

# Folders are listed too, so that a new file is noticed.
printf '%s: %s\n' "$prebuilt" "$(find "$ops" | sed 's/[ #]/\\&/g; s/\$/$$/g' | tr '\n' ' ')" >"$depfile"
