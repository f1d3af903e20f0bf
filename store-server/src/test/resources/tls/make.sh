#!/bin/sh
# Writes the tests' keys and certificates beside itself, with OpenSSL 3. They guard nothing.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
touch "$work/index"
cat > "$work/config" << END
[ca]
default_ca = own
[own]
database = $work/index
new_certs_dir = $work
rand_serial = yes
default_md = sha256
policy = any
[any]
commonName = supplied
[authority]
basicConstraints = critical,CA:true
[both]
subjectAltName = DNS:localhost
extendedKeyUsage = serverAuth,clientAuth
[server]
subjectAltName = DNS:localhost
extendedKeyUsage = serverAuth
END

# NAME KEY SIGNER EXTENSIONS [FROM-YEAR TO-YEAR]
issue() {
  case $3 in
    self) signer="-selfsign -keyfile $2" ;;
    *) signer="-cert $3.crt -keyfile $work/$3.key" ;;
  esac
  openssl req -new -key "$2" -subj "/CN=$1" -out "$work/request"
  # shellcheck disable=SC2086
  openssl ca -batch -notext -config "$work/config" $signer -extensions "$4" -in "$work/request" -out "$1.crt" \
    -startdate "${5:-2020}0101000000Z" -enddate "${6:-2120}0101000000Z"
}

for name in ca other middle; do
  openssl ecparam -genkey -name prime256v1 -out "$work/$name.key"
done
openssl ecparam -genkey -name prime256v1 -out ec.key
openssl ecparam -genkey -name secp521r1 -noout -out p521.key
openssl genrsa -traditional -out rsa.key 2048
openssl genpkey -algorithm ed25519 -out ed25519.key
openssl pkey -in ec.key -out ec-pkcs8.key
openssl pkey -in rsa.key -out rsa-pkcs8.key
openssl pkey -in ec.key -aes128 -passout pass:test -out encrypted-pkcs8.key
openssl ec -in ec.key -aes128 -passout pass:test -out encrypted.key

issue ca "$work/ca.key" self authority
issue other "$work/other.key" self authority
issue middle "$work/middle.key" ca authority
for name in ec p521 rsa ed25519; do
  issue $name $name.key ca both
done
issue foreign ec.key other both
issue expired ec.key ca both 2020 2021
issue early ec.key ca both 2119 2120
issue server-only ec.key ca server
issue chain ec.key middle both
cat middle.crt >> chain.crt
