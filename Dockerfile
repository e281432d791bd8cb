# For a GPU: docker build --build-arg BASE=vllm/vllm-openai:v0.36.0 .
ARG BASE=python:3.12-slim
FROM ${BASE}

COPY pyproject.toml README.md LICENSE /source/
COPY knowsvc /source/knowsvc
COPY trainer /source/trainer
RUN python3 -m pip install --no-cache-dir "/source[otel,postgres,train]"
RUN useradd --uid 10001 --user-group --create-home knowsvc && install -d -o knowsvc -g knowsvc /data /models

USER 10001
WORKDIR /data
# What vLLM compiles is kept in the home, so that a new container does not compile it again.
ENV KNOWSVC_HOME=/data HF_HOME=/models VLLM_CACHE_ROOT=/data/cache/vllm PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT []
# On this host it starts only with a key, as in --env KNOWSVC_API_KEYS=..., or with KNOWSVC_ALLOW_NO_KEYS=true.
CMD ["knowsvc", "serve", "--host", "0.0.0.0"]
