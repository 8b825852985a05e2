#!/usr/bin/env bash
# shellcheck source=tests/install/setup.sh
source "$(dirname "$0")/setup.sh"

mkdir root
cp "$built"/feedlog-*-linux-"$(uname -m)" root/feedlog
(($(stat -c %s root/feedlog) < 12000000))
objdump --private-headers root/feedlog | lacks 'NEEDED|INTERP'

python3 -m zipfile --extract "$built"/feedlog-*.whl wheel
tar -xf "$built"/feedlog-*.tgz
cmp wheel/feedlog/libfeedlog.so.0 package/dist/libfeedlog.so.0
objdump --private-headers wheel/feedlog/libfeedlog.so.0 | awk '$1 == "NEEDED" {print $2}' >needed
grep -F libc.so.6 needed
[[ -z $(sed -E '/^(libc\.so|libm\.so|ld-linux)/d' needed) ]]
for notices in wheel/*/licenses/*-notices.txt package/*-notices.txt; do
    grep -F 'OpenLDAP Public License' "$notices"
done

# Runs the program with nothing but the folder `root` as its file system.
in_root=("$(command -v unshare)" --map-root-user --root=root /feedlog)
token=$("${in_root[@]}" token create log --name test --scope admin)
confined=(env -i FEEDLOG_TOKEN="$token" "${in_root[@]}")
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop.test \
    -addext subjectAltName=DNS:shop.test -keyout root/key.pem -out root/cert.pem 2>/dev/null
coproc server {
    exec timeout 60 "${confined[@]}" serve log --listen 127.0.0.1:0 --tls-cert cert.pem \
        --tls-key key.pem
}
started=$!
read -r ready <&"${server[0]}"
port=${ready##*:}
url=https://shop.test:$port/feeds/f
curl --fail --noproxy '*' --cacert root/cert.pem --resolve "shop.test:$port:127.0.0.1" "$url" \
    --oauth2-bearer "$token" -d '{"type":"confined"}'

# As a client it finds hosts, whatever modules the system names, and each system's certificates.
mkdir -p root/etc/ssl/certs root/etc/pki/tls/certs
echo '127.0.0.1 shop.test' >root/etc/hosts
echo 'hosts: mdns4_minimal [UNAVAIL=return] files' >root/etc/nsswitch.conf
[[ $("${confined[@]}" dump "$url" 2>&1) == *certificate* ]]
for bundle in root/etc/ssl/certs/ca-certificates.crt root/etc/pki/tls/certs/ca-bundle.crt; do
    cp root/cert.pem "$bundle"
    [[ $("${confined[@]}" dump "$url") == *confined* ]]
    rm "$bundle"
done

"${confined[@]}" backup log copy
kill "$started"
wait "$started"
"${confined[@]}" verify copy | grep -F 'is sound: 1 event'
