# `docker compose up` needs no configuration. Settings go in a file named .env: see docs/operations.md.
name: topicd

x-topicd: &topicd
  build: .
  env_file:
    - path: .env
      required: false
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local # It rotates its files, unlike the default.

x-urls: &urls
  TOPICD_DATABASE_URL: ${TOPICD_DATABASE_URL:-postgresql+psycopg://topicd:${POSTGRES_PASSWORD:-topicd}@postgres:5432/topicd}
  TOPICD_BROKER_URL: ${TOPICD_BROKER_URL:-redis://redis:6379/0}

x-after-setup: &after-setup
  setup:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

services:
  setup:
    <<: *topicd
    command:
      - sh
      - -c
      - "topicd migrate && topicd key --quiet && echo 'Show the API key with: docker compose exec api topicd key'"
    environment: &with-keys
      <<: *urls
      TOPICD_API_KEYS_FILE: /keys/api-keys
    volumes:
      - keys:/keys
      - encoders:/encoders # Populated from the image here, so that the API and the workers do not race.
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *topicd
    command: [topicd, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment: *with-keys
    ports:
      - 127.0.0.1:${API_PORT:-8000}:8000
    volumes:
      - data:/data
      - encoders:/encoders
      - keys:/keys:ro
    depends_on: *after-setup
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C('127.0.0.1:8000'); c.request('GET', '/ready'); exit(c.getresponse().status != 200)
      interval: 10s
      timeout: 10s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 30s

  worker:
    <<: *topicd
    command: [topicd, worker]
    environment: *urls
    volumes:
      - data:/data
      - encoders:/encoders
    depends_on: *after-setup
    healthcheck:
      test: [CMD, topicd, check-worker]
      interval: 30s
      timeout: 20s
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: topicd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-topicd}
      POSTGRES_DB: topicd
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that the image runs during initialization responds only on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, topicd]
      interval: 5s
      start_period: 60s
    logging: *logging
    restart: unless-stopped
    stop_grace_period: 60s

  redis:
    image: redis:8
    command: [redis-server, --port, "6379", --dir, /data, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      start_period: 30s
    logging: *logging
    restart: unless-stopped

volumes:
  data:
  encoders:
  keys:
  postgres:
  redis:
