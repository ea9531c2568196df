# docker build -f docker/Dockerfile --target cpu  -t oddframe .
# docker build -f docker/Dockerfile --target cuda -t oddframe:cuda .

# Any image with glibc, useradd, and a `python` of 3.11 or later that has pip and venv.
ARG BASE=python:3.12-slim

FROM ${BASE} AS source
RUN python -m pip install --no-cache-dir uv && python -m venv /opt/oddframe
ENV VIRTUAL_ENV=/opt/oddframe UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY agent agent
COPY models models
COPY migrations migrations

FROM source AS build-cpu
# Such as "[video,heic,s3,semantic]".
ARG EXTRAS=""
RUN uv pip install --torch-backend cpu ".${EXTRAS}"

# torch's usual Linux build brings its own CUDA 13, so the host needs only NVIDIA's driver, 580 or later.
FROM source AS build-cuda
ARG EXTRAS=""
RUN uv pip install ".${EXTRAS}"

# The default backbones, so that a container needs no hub.
FROM source AS backbones
RUN uv pip install huggingface-hub pydantic && PYTHONPATH=agent HF_HOME=/backbones /opt/oddframe/bin/python -c \
    "from huggingface_hub import snapshot_download as get; from oddframe.kinds import DEFAULT_BACKBONES as names; \
    [get(name, allow_patterns=['config.json', 'preprocessor_config.json', 'model.safetensors']) for name in names]"

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home oddframe && install -d -o oddframe /data
ENV PATH=/opt/oddframe/bin:$PATH
COPY --from=backbones --chown=10001 /backbones/hub /opt/backbones
ENV HF_HUB_CACHE=/opt/backbones
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["oddframe"]
CMD ["--help"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/oddframe /opt/oddframe

FROM runtime AS cpu
COPY --from=build-cpu /opt/oddframe /opt/oddframe
