# Starwise as services; see docs/deployment.md. No service has authentication, so every port is
# published on the loopback address only.
name: starwise

x-starwise: &starwise
  build: .
  init: true
  restart: unless-stopped

x-no-telemetry: &no-telemetry
  DO_NOT_TRACK: "1"
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_MODEL_CATALOG_URI: ""

x-clients: &clients
  <<: *no-telemetry
  MLFLOW_TRACKING_URI: http://mlflow:5000
  PREFECT_API_URL: http://prefect:4200/api

x-healthcheck-defaults: &healthcheck-defaults
  interval: 15s
  timeout: 10s
  start_period: 2m

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    user: postgres
    environment:
      POSTGRES_USER: starwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one of letters and digits}
      POSTGRES_DB: prefect
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    # Keep this volume's name and the default PGDATA: the image then finds an older major version's
    # data and refuses to start, instead of creating an empty database beside it.
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *healthcheck-defaults
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, starwise, --dbname, postgres]

  prefect:
    <<: *starwise
    command: python -m starwise_flows.runtime.prefect_server --host 0.0.0.0 --port 4200 --allowed-host prefect
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://starwise:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/starwise/prefect-ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck-defaults
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]

  mlflow:
    <<: *starwise
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1 --artifacts-destination /srv/artifacts
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
    environment:
      <<: *no-telemetry
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://starwise:${POSTGRES_PASSWORD}@postgres:5432/mlflow
      MLFLOW_ENABLE_AI_GATEWAY: "false"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/srv/artifacts"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck-defaults
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  scheduler:
    <<: *starwise
    command: [starwise, schedule, --cron, "${STARWISE_CRON:-0 3 * * *}", --timezone, "${STARWISE_TIMEZONE:-UTC}"]
    environment:
      <<: *clients
      STARWISE_DASK: ${STARWISE_DASK:-}
    volumes: &pipeline-volumes
      - home:/srv/home
      - cache:/srv/cache
      - ${STARWISE_DATA:-./data}:/data:ro
    depends_on:
      mlflow: {condition: service_healthy}
      prefect: {condition: service_healthy}
    healthcheck:
      <<: *healthcheck-defaults
      test: [CMD, python, -m, starwise_flows.runtime.schedule_config]

  page:
    <<: *starwise
    command: uvicorn --factory starwise_app.cli.site:create_site --host 0.0.0.0 --port 8400 --log-level warning
    environment:
      STARWISE_MLFLOW_URL: http://127.0.0.1:5000
      STARWISE_PREFECT_URL: http://127.0.0.1:4200
    volumes: ["home:/srv/home", "cache:/srv/cache"]
    ports: ["127.0.0.1:8400:8400"]
    healthcheck:
      <<: *healthcheck-defaults
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/health')"]

  dask:
    <<: *starwise
    profiles: [dask]
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    environment:
      <<: *no-telemetry
      # Without this, a run whose last worker has gone would wait forever.
      DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT: 10 minutes
    healthcheck: &dask-healthcheck
      <<: *healthcheck-defaults
      test: [CMD, python, -c, "import socket; socket.create_connection(('dask', 8786))"]

  dask-worker:
    <<: *starwise
    profiles: [dask]
    command: dask worker tcp://dask:8786 --nthreads 1 --memory-limit 0 --no-dashboard --dashboard-address 127.0.0.1:0
    environment:
      <<: *clients
      NUMBA_NUM_THREADS: ${STARWISE_WORKER_THREADS:-2}
    volumes: *pipeline-volumes
    deploy: {replicas: 2}
    depends_on:
      dask: {condition: service_healthy}
    healthcheck: *dask-healthcheck

configs:
  databases:
    content: create database mlflow;

volumes:
  artifacts:
  cache:
  home:
  postgres:
