# POSTGRES_PASSWORD=… docker compose --file deploy/compose.yaml up
# The web service's log has the link that sets up the first admin.
name: gpufolio

x-gpufolio: &gpufolio
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  volumes: ["home:/data"]
  environment:
    GPUFOLIO_URL: ${GPUFOLIO_URL:-http://localhost:8000}
    GPUFOLIO_DATABASE_URL: postgres://gpufolio:${POSTGRES_PASSWORD:?Set it, with letters and digits only}@database/gpufolio
    GPUFOLIO_BROKER_URL: redis://broker/0
    GPUFOLIO_LOG_FORMAT: json
  depends_on:
    migrate: {condition: service_completed_successfully}
    broker: {condition: service_started}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: gpufolio, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {test: "pg_isready --host 127.0.0.1 --username gpufolio", interval: 5s}
  broker:
    image: redis:7
    restart: unless-stopped
  migrate:
    <<: *gpufolio
    command: gpufolio migrate
    restart: "no"
    depends_on:
      database: {condition: service_healthy}
  web:
    <<: *gpufolio
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *gpufolio
    command: celery -A portal.celery worker --concurrency 4 --without-mingle --without-gossip
  beat:
    <<: *gpufolio
    command: celery -A portal.celery beat

volumes:
  database:
  home:
