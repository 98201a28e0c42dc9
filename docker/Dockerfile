# Any Debian image whose `python` is 3.11 or later, with venv, will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
# For a network with a package mirror or a certificate authority of its own.
ARG PIP_INDEX_URL
ARG PIP_CERT
ARG NPM_CONFIG_REGISTRY
ARG NODE_EXTRA_CA_CERTS
WORKDIR /source
COPY . .
RUN python -m venv /opt/congener \
    && /opt/congener/bin/pip install --no-cache-dir --constraint constraints.txt ".[cluster]" \
    && NUMBA_CACHE_DIR=/opt/congener/kernels /opt/congener/bin/python -c \
        "from congener.warmup import compile_kernels; compile_kernels()" \
    && chmod -R a+rX /opt/congener/kernels \
    && date +%s > /opt/congener/built

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="Congener" \
      org.opencontainers.image.description="Exact chemical similarity search" \
      org.opencontainers.image.licenses="MIT"
COPY --from=build /opt/congener /opt/congener
COPY --chmod=755 docker/congener.sh /usr/local/bin/congener
COPY --chmod=755 docker/health.py /usr/local/bin/congener-health
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home congener \
    && install -d -o congener -g congener -m 700 /data
ENV CONGENER_DATA=/data CONGENER_HOST=0.0.0.0
USER 10001:10001
VOLUME /data
EXPOSE 8000
# On a processor unlike the builder's, the first start compiles the kernels before it listens.
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m CMD ["congener-health"]
ENTRYPOINT ["congener"]
CMD ["serve"]
