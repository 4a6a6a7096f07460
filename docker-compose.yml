# The production stack. docs/farm.md says how to start it, and what the workers' access to the engine grants.
name: allwheel

x-broker: &broker redis://:${REDIS_PASSWORD:?make one with openssl rand -hex 32}@redis:6379/0
x-worker-token: &worker-token ${ALLWHEEL_WORKER_TOKEN:?make one with openssl rand -hex 32}
# For the settings that name a file: config/ca.pem here is /config/ca.pem there.
x-config: &config ./config:/config:ro
x-build: &build
  context: .
  dockerfile: docker/Dockerfile
  args:
    PIP_INDEX_URL:

services:
  service:
    build: { <<: *build, target: service }
    restart: unless-stopped
    ports:
      - ${ALLWHEEL_LISTEN:-127.0.0.1:8000}:8000
    environment:
      ALLWHEEL_DATABASE_URL: postgresql://allwheel:${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}@postgres/allwheel
      ALLWHEEL_BROKER_URL: *broker
      ALLWHEEL_ADMIN_TOKEN: &admin-token ${ALLWHEEL_ADMIN_TOKEN:?make one with openssl rand -hex 32}
      # For `docker compose exec service allwheel ...`.
      ALLWHEEL_TOKEN: *admin-token
      ALLWHEEL_WORKER_TOKEN: *worker-token
      # A name without a value is passed on from the environment or .env, if it is set there.
      ALLWHEEL_PUBLIC_URL:
      # The service listens beyond its container's loopback, so the farm is private unless this is 0.
      ALLWHEEL_PRIVATE:
      ALLWHEEL_ALLOW_HOST_RUNNER:
      ALLWHEEL_PYTHONS:
      ALLWHEEL_IMAGE:
      ALLWHEEL_ALLOWED_IMAGES:
      ALLWHEEL_UPSTREAM_URL:
      ALLWHEEL_UPSTREAM_PASSWORD_FILE:
      ALLWHEEL_UPSTREAM_CACHE_SECONDS:
      ALLWHEEL_UPSTREAM_TIMEOUT_SECONDS:
      ALLWHEEL_RESERVED_NAMES:
      ALLWHEEL_FOLLOW_SECONDS:
      ALLWHEEL_FOLLOW_DELAY_HOURS:
      ALLWHEEL_WEBHOOK_URL:
      ALLWHEEL_WEBHOOK_SECRET:
      ALLWHEEL_RECIPES:
      ALLWHEEL_MAX_UPLOAD_BYTES:
      ALLWHEEL_MAX_UNPACKED_BYTES:
      ALLWHEEL_MAX_UNPACKED_FILES:
      ALLWHEEL_MAX_QUEUED_BUILDS:
      ALLWHEEL_WHEEL_LIMIT:
      ALLWHEEL_LOG_LIMIT:
      ALLWHEEL_LEASE_SECONDS:
      ALLWHEEL_MAX_ATTEMPTS:
      ALLWHEEL_KEEP_FILES_DAYS:
      ALLWHEEL_KEEP_LOGS_DAYS:
      ALLWHEEL_STORE_URL:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_REGION:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:
      AWS_ENDPOINT_URL_S3:
      AWS_CA_BUNDLE:
      AWS_REQUEST_CHECKSUM_CALCULATION:
      AWS_RETRY_MODE:
      AWS_MAX_ATTEMPTS:
      AWS_EC2_METADATA_DISABLED:
      AWS_PROFILE:
      AWS_CONFIG_FILE:
      AWS_SHARED_CREDENTIALS_FILE:
      AWS_ROLE_ARN:
      AWS_WEB_IDENTITY_TOKEN_FILE:
    volumes:
      - data:/data
      - *config
    networks: [default, database]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=8)"]
      interval: 10s
      timeout: 10s
      # It answers only once it has migrated the database.
      start_period: 10m

  worker:
    build: { <<: *build, target: worker }
    restart: unless-stopped
    # On SIGTERM a worker finishes its job, which may take up to its time limit.
    stop_grace_period: 4h15m
    environment:
      ALLWHEEL_URL: http://service:8000
      ALLWHEEL_TOKEN: *worker-token
      ALLWHEEL_BROKER_URL: *broker
      # It is outside the volumes, so the restart policy cannot undo `worker --retire`, but a new container starts afresh.
      ALLWHEEL_RETIRED_FILE: /retired
      ALLWHEEL_WORKER_NAME:
      ALLWHEEL_IMAGE:
      ALLWHEEL_MAX_UNPACKED_BYTES:
      ALLWHEEL_MAX_UNPACKED_FILES:
      ALLWHEEL_WHEEL_LIMIT:
      ALLWHEEL_LOG_LIMIT:
      ALLWHEEL_CACHE_LIMIT:
      ALLWHEEL_TOTAL_CACHE_LIMIT:
      ALLWHEEL_DISK_LIMIT:
      ALLWHEEL_TIME_LIMIT:
      ALLWHEEL_EMULATION_SECONDS:
      ALLWHEEL_FOUND_TEST_SECONDS:
      ALLWHEEL_TUNE_SECONDS:
      ALLWHEEL_MEMORY_LIMIT:
      ALLWHEEL_PROCESS_LIMIT:
      ALLWHEEL_TEST_NETWORK:
      ALLWHEEL_GPU:
      ALLWHEEL_CONTAINER_NETWORK:
      ALLWHEEL_INDEX_URL:
      ALLWHEEL_EXTRA_INDEX_URL:
      ALLWHEEL_PROXY:
      ALLWHEEL_NO_PROXY:
      ALLWHEEL_CA_BUNDLE:
      ALLWHEEL_DNF_MIRROR:
      ALLWHEEL_CONSTRAINTS:
      ALLWHEEL_EMULATED_ARCHS:
    volumes:
      # This makes the worker, though not its builds, as powerful as the engine: with Docker, root on this machine.
      - ${ALLWHEEL_ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - work:/work
      - *config
    depends_on:
      service: { condition: service_healthy }
    healthcheck:
      test: [CMD, docker, ps, --quiet, --last=1]
      interval: 30s
      timeout: 20s

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 10m

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: allwheel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=allwheel]
      interval: 5s
      # Its first start, or a recovery, can outlast three tries.
      start_period: 10m

networks:
  database: { internal: true }

volumes:
  data:
  work:
  redis:
  postgres:
