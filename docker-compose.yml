# A cluster on one Docker host. Put three passwords in .env first; see docs/cluster.md.
#   docker compose up -d --build --scale worker=4
name: panelforge

x-panelforge: &panelforge
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    PANELFORGE_STORE: &store postgresql://panelforge:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/panelforge
    PANELFORGE_BROKER: &broker redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
  depends_on:
    migration: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-alive: &alive
  test: [CMD-SHELL, "find /tmp/alive -mmin -1 | grep -q ."]
  interval: 20s
  start_period: 60s

services:
  redis:
    image: redis:8-alpine
    user: redis
    restart: unless-stopped
    # Nothing is saved: the scheduler replaces any message that is lost.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  postgres:
    image: postgres:18
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 256mb
    command: [postgres, -c, max_connections=500]
    environment:
      POSTGRES_USER: panelforge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["store:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, which the image's temporary first-start server does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=panelforge]
      interval: 5s
      start_period: 60s

  migration:
    <<: *panelforge
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  scheduler:
    <<: *panelforge
    command: [scheduler, --alive-file, /tmp/alive]
    healthcheck: *alive

  worker:
    <<: *panelforge
    command: [worker, --concurrency, "${WORKER_CONCURRENCY:-1}", --alive-file, /tmp/alive]
    volumes: ["cache:/home/panelforge/.cache"]
    healthcheck: *alive

  flower:
    <<: *panelforge
    command: [flower, --address, 0.0.0.0, --port, "5555"]
    environment:
      PANELFORGE_STORE: *store
      PANELFORGE_BROKER: *broker
      PANELFORGE_FLOWER_AUTH: panelforge:${FLOWER_PASSWORD:?Set it in .env}
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:5555/healthcheck")
      interval: 20s
      start_period: 30s

volumes:
  store:
  cache:
