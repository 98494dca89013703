# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
services:
  worker:
    build:
      args:
        TORCH_BUILD: ${TORCH_BUILD:-cu132}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
