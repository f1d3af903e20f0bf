# Three members that replicate their jobs, and a job of two workers under `muster run`. From the root of a clone:
#   docker compose -f docker/compose/cluster.yaml up
# The members' status pages are then at http://localhost:29580/, 29581 and 29582.
name: muster-cluster

x-muster: &muster
  image: ${MUSTER_IMAGE:-muster}
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  mem_limit: 512m

x-member: &member
  <<: *muster
  # The service copy-muster builds it.
  pull_policy: never
  environment:
    # A plain store is one member's own, and is not replicated.
    MUSTER_PORT: "off"
    # Lets in the workers, which are other hosts on the network that Compose makes.
    MUSTER_ALLOW: private
    MUSTER_DATA_DIR: /var/lib/muster/data
    MUSTER_PEERS: muster-0:29590,muster-1:29590,muster-2:29590

x-worker: &worker
  image: ${PYTORCH_IMAGE:-pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime}
  command: [/muster/bin/muster, run, --, python, /examples/ddp.py]
  volumes:
    - program:/muster
    - ../../examples:/examples:ro
  depends_on:
    copy-muster: {condition: service_completed_successfully}
    muster-0: {condition: service_healthy}
    muster-1: {condition: service_healthy}
    muster-2: {condition: service_healthy}

x-job: &job
  MUSTER_SERVER: muster-0:29580,muster-1:29580,muster-2:29580
  MUSTER_JOB: train
  MASTER_ADDR: worker-0
  MASTER_PORT: "29500"
  WORLD_SIZE: "2"

services:
  # A member finds itself in MUSTER_PEERS by its host name.
  muster-0:
    <<: *member
    hostname: muster-0
    volumes: [data-0:/var/lib/muster]
    ports: [127.0.0.1:29580:29580]

  muster-1:
    <<: *member
    hostname: muster-1
    volumes: [data-1:/var/lib/muster]
    ports: [127.0.0.1:29581:29580]

  muster-2:
    <<: *member
    hostname: muster-2
    volumes: [data-2:/var/lib/muster]
    ports: [127.0.0.1:29582:29580]

  # Brings `muster run` to the training image. Only at this path does a new volume belong to the image's user.
  copy-muster:
    <<: *muster
    build:
      context: ../..
      dockerfile: docker/Dockerfile
    command: [copy, /var/lib/muster]
    volumes: [program:/var/lib/muster]
    network_mode: none
    healthcheck: {disable: true}

  worker-0:
    <<: *worker
    environment: {<<: *job, RANK: "0"}

  worker-1:
    <<: *worker
    environment: {<<: *job, RANK: "1"}

volumes:
  data-0:
  data-1:
  data-2:
  program:
