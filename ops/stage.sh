#!/bin/sh
# Run by the build, in the build folder. Links what an install would put beside libopreg, then
# builds the shipped ops' host code for each x86-64 level.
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

# Its own mode decides that of all that goes in it.
mkdir -m 755 "$prebuilt.new.$$"
trap 'rm -rf "$prebuilt.new.$$"' EXIT
OPREG_PATH='' OPREG_CACHE_DIR=$prebuilt.new.$$ "$(realpath "$command")" build \
  --arch x86-64,x86-64-v2,x86-64-v3,x86-64-v4 >/dev/null
rm -f "$prebuilt.new.$$/v1/index.sqlite"
mv "$prebuilt.new.$$" "$prebuilt"

# Folders are listed too, so that a new file is noticed.
printf '%s: %s\n' "$prebuilt" "$(find "$ops" | sed 's/[ #]/\\&/g; s/\$/$$/g' | tr '\n' ' ')" >"$depfile"
