# The agent with adb, as a user who is not root. docs/docker.md says how it reaches devices.
# BASE is any Debian 12 or later.
ARG BASE=debian:12-slim

FROM ${BASE} AS runtime
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      adb ca-certificates git openssh-client python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN python3 -m venv /opt/mlbench
COPY requirements/agent.txt /src/
RUN /opt/mlbench/bin/pip install --no-cache-dir --require-hashes --no-deps -r /src/agent.txt
# The optional extras, parted by spaces.
ARG EXTRAS=replay
COPY requirements/extras /src/extras
RUN for extra in ${EXTRAS}; do \
      /opt/mlbench/bin/pip install --no-cache-dir --require-hashes --no-deps \
        -r "/src/extras/$extra.txt" || exit; \
    done
COPY agent/mlbench /src/mlbench
RUN packages=$(echo /opt/mlbench/lib/*/site-packages) \
 && cp -r /src/mlbench "$packages" \
 && /opt/mlbench/bin/python -m compileall -q "$packages/mlbench" \
 && chmod -R a+rX /opt/mlbench

FROM runtime
COPY --from=build /opt/mlbench /opt/mlbench
RUN printf '#!/bin/sh\nexec /opt/mlbench/bin/python -I -m mlbench "$@"\n' >/usr/local/bin/mlbench \
 && chmod 755 /usr/local/bin/mlbench \
 && useradd --create-home --uid 1001 --groups plugdev mlbench \
 && install -d -o mlbench -g mlbench /work
USER 1001
WORKDIR /work
ENTRYPOINT ["mlbench"]
CMD ["--help"]
