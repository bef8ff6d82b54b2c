#!/bin/sh
# rootfs.sh BINARY FOLDER: gathers the whole file system of the image, which is the binary, the
# libraries that it links and the certificates that it trusts.
set -eu

install -D -m 755 "$1" "$2/handback"
libraries=$(ldd "$1")
for file in $(echo "$libraries" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt; do
  install -D -m "$(stat -L -c %a "$file")" "$file" "$2$file"
done
