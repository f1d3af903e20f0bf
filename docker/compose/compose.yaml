# The store, a job of two workers, and Prometheus. From the root of a clone:
#   docker compose -f docker/compose/compose.yaml up
# The status page is then at http://localhost:29580/ and Prometheus at http://localhost:9090/.
name: muster

x-worker: &worker
  image: ${PYTORCH_IMAGE:-pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime}
  command: [python, /examples/ddp.py]
  volumes:
    - ../../examples:/examples:ro
  depends_on:
    muster:
      condition: service_healthy

# The store has a network address of its own, so its name and port are all that the workers need.
x-job: &job
  MASTER_ADDR: muster
  MASTER_PORT: "29500"
  WORLD_SIZE: "2"

services:
  muster:
    image: ${MUSTER_IMAGE:-muster}
    build:
      context: ../..
      dockerfile: docker/Dockerfile
    environment:
      MUSTER_WORLD_SIZE: "2"
    ports:
      - 127.0.0.1:29580:29580
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    # Holds 15 gloo groups of 512 ranks, and none of 2,304. For more, see "Sizing" in docs/server/limits.md.
    mem_limit: 256m

  worker-0:
    <<: *worker
    environment: {<<: *job, RANK: "0"}

  worker-1:
    <<: *worker
    environment: {<<: *job, RANK: "1"}

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v2.42.0}
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports:
      - 127.0.0.1:9090:9090
