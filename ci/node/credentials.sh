# shellcheck shell=bash
# Keys and a kubeconfig, made anew for each cluster in the current folder.

make_credentials() {
  local token
  # Elliptic curves: signing a token for every pod with RSA shows on two cores.
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  openssl ecparam -name prime256v1 -genkey -noout -out api.key
  # Python 3.13 verifies strictly, and rejects a CA certificate that states no key usage.
  openssl req -new -x509 -config /dev/null -key api.key -out api.crt -days 365 -subj /CN=jobledger-test \
    -addext basicConstraints=critical,CA:true -addext keyUsage=critical,digitalSignature,keyCertSign \
    -addext subjectKeyIdentifier=hash \
    -addext subjectAltName=IP:127.0.0.1,IP:10.96.0.1,IP:10.244.0.1,DNS:localhost,DNS:kubernetes.default.svc
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >users.csv
  install -m 600 /dev/stdin kubeconfig <<END
apiVersion: v1
kind: Config
current-context: jobledger-test
contexts:
  - name: jobledger-test
    context: {cluster: jobledger-test, user: admin}
clusters:
  - name: jobledger-test
    cluster:
      server: https://127.0.0.1:443
      certificate-authority-data: $(base64 --wrap 0 api.crt)
users:
  - name: admin
    user: {token: "$token"}
END
}
