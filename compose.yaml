# PostgreSQL, an API server and workers. See docs/machines.md.
x-lodger: &lodger
  build:
    context: .
    args:
      EXTRAS: postgres
  image: lodger
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    LODGER_MACHINE: compose # they share a volume, and so count as one machine
  volumes:
    - home:/data
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 60s

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: lodger
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lodger]
      interval: 5s
    restart: unless-stopped
  api:
    <<: *lodger
    command: [serve, --api-only, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8642:8642
  worker:
    <<: *lodger
    command: [worker]
    healthcheck:
      disable: true # it has no HTTP
    deploy:
      replicas: 2

volumes:
  database:
  home:
