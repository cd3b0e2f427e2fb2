# One image for the CLI, the recorder sidecar and the operator.
# BASE needs Python 3.11+ with venv, and GNU env: the sidecar starts under `env --block-signal`.
ARG BASE=python:3.13-slim
# Only for `--target argocd`: the image of your Argo CD, whose Helm and Kustomize the plugin then shares.
ARG ARGOCD_IMAGE=scratch

# Behind a mirror or a private CA, pass the optional secrets `pip.conf` and `ca.crt`. They are
# mounted for one step and end up in no layer.
FROM ${BASE} AS dependencies
COPY ci/requirements-image.txt /usr/share/jobledger/requirements.txt
# The standard library is compiled too: the official images ship without its bytecode, and on a
# read-only filesystem every start would compile it again.
RUN --mount=type=secret,id=pip.conf --mount=type=secret,id=ca.crt set -eu; \
    if [ -s /run/secrets/pip.conf ]; then export PIP_CONFIG_FILE=/run/secrets/pip.conf; fi; \
    if [ -s /run/secrets/ca.crt ]; then export PIP_CERT=/run/secrets/ca.crt; fi; \
    python3 -m venv /tmp/installer; \
    python3 -m venv --without-pip /opt/jobledger; \
    /tmp/installer/bin/pip --python /opt/jobledger/bin/python install --quiet --no-cache-dir \
        --disable-pip-version-check --no-deps --requirement /usr/share/jobledger/requirements.txt; \
    rm -r /tmp/installer; \
    python3 -m compileall -q -x '/(tests?|site-packages|lib2to3|idlelib)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

FROM ${BASE} AS build
COPY ci/requirements-build.txt /tmp/
RUN --mount=type=secret,id=pip.conf --mount=type=secret,id=ca.crt set -eu; \
    if [ -s /run/secrets/pip.conf ]; then export PIP_CONFIG_FILE=/run/secrets/pip.conf; fi; \
    if [ -s /run/secrets/ca.crt ]; then export PIP_CERT=/run/secrets/ca.crt; fi; \
    python3 -m venv /opt/jobledger; \
    /opt/jobledger/bin/pip install --quiet --no-cache-dir --disable-pip-version-check \
        --requirement /tmp/requirements-build.txt
COPY . /source
# This environment has the same path as the final one, so the scripts get the right first line.
RUN /opt/jobledger/bin/pip install --quiet --no-cache-dir --disable-pip-version-check --no-index \
    --no-build-isolation --no-deps --no-warn-script-location --root /installed /source

FROM dependencies AS jobledger
ENV PATH=/opt/jobledger/bin:/usr/local/bin:/usr/bin:/bin PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# Numeric, so that the kubelet can verify runAsNonRoot. Nothing depends on this particular UID.
USER 65532:65532
LABEL org.opencontainers.image.title=jobledger org.opencontainers.image.version=0.1.0
ENTRYPOINT ["jobledger"]
# Last, so that a change to the source rebuilds one small layer.
COPY --from=build /installed/opt/jobledger /opt/jobledger

FROM ${ARGOCD_IMAGE} AS tools

# The sidecar of Argo CD's repo-server, which mounts the entry point and shares this UID.
FROM jobledger AS argocd
COPY --from=tools /usr/local/bin/helm /usr/local/bin/kustomize /usr/local/bin/
COPY postrender/argocd/plugin.yaml /home/argocd/cmp-server/config/
ENV HOME=/tmp
USER 999:999
ENTRYPOINT ["/var/run/argocd/argocd-cmp-server"]

# The last stage is the default.
FROM jobledger
