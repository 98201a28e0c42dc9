# docker compose up -d                 the service, on this machine's port 8000
# docker compose --profile tls up -d   and an HTTPS proxy for the network, on port 443
# docker compose --profile cluster up -d   and Dask workers: see docs/cluster.md
# Settings go in .env beside this file: see docs/operations.md.
name: congener

services:
  congener:
    build:
      context: .
      dockerfile: docker/Dockerfile
      # From .env or the shell, so that every rebuild has them. An unset one is not passed.
      args:
        - BASE_IMAGE
        - PIP_INDEX_URL
        - PIP_CERT
        - NPM_CONFIG_REGISTRY
        - NODE_EXTRA_CA_CERTS
    image: congener
    # Never fetched from a registry. `up` builds it only if it is missing, or with --build.
    pull_policy: never
    env_file:
      - path: .env
        required: false
    ports:
      - ${CONGENER_PUBLISH:-127.0.0.1:8000}:${CONGENER_PORT:-8000}
    networks:
      - default
      - cluster
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp:size=64m
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    logging: &rotated
      driver: local

  proxy:
    profiles:
      - tls
    image: caddy:2
    environment:
      CONGENER_SITE: ${CONGENER_SITE:-localhost}
      CONGENER_UPSTREAM: congener:${CONGENER_PORT:-8000}
    ports:
      - 443:443
    volumes:
      - ./docker/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    depends_on:
      congener:
        condition: service_healthy
    restart: unless-stopped
    logging: *rotated

  # Dask runs any code that it is sent, so these publish no port and see only `cluster`.
  scheduler:
    <<: &dask
      profiles:
        - cluster
      image: congener
      pull_policy: never
      depends_on:
        - congener
      networks:
        - cluster
      read_only: true
      tmpfs:
        - /tmp:size=64m
      cap_drop:
        - ALL
      security_opt:
        - no-new-privileges:true
      healthcheck:
        disable: true
      init: true
      restart: unless-stopped
      logging: *rotated
    command: [dask, scheduler, --no-dashboard]

  worker:
    <<: *dask
    # Mapped segments count as a worker's memory, and must not make Dask pause or restart it.
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --memory-limit=0, --no-dashboard]
    volumes:
      - data:/data
    scale: ${CONGENER_DASK_WORKERS:-2}

networks:
  cluster:
    internal: true

volumes:
  data:
  certificates:
