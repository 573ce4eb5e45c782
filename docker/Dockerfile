# compose.yaml builds and runs this. To try it alone, from the repository's root:
#   docker build --file docker/Dockerfile --tag rebooking-desk .
#   docker run --publish 127.0.0.1:8000:8000 --volume desk:/data \
#     --env DESK_URL=http://localhost:8000 rebooking-desk

FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir "uv>=0.9,<1"
RUN uv venv /opt/desk
ENV VIRTUAL_ENV=/opt/desk UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
# Dependencies first, so that a change to the code does not install them again.
COPY pyproject.toml constraints.txt ./
RUN uv pip install --constraint constraints.txt --requirement pyproject.toml
COPY . .
RUN uv pip install --no-deps .
# In the image, so that no start needs the network and no process can alter the models.
RUN /opt/desk/bin/python -c "import shutil; from agent.language import hub; \
[shutil.copytree(hub.fetch_model(None, model), f'/opt/embeddings/{model.subfolder}') \
for model in (hub.ENGLISH, hub.MULTILINGUAL)]" && chmod -R a+rX /opt/embeddings

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /data --no-create-home desk \
    && install --directory --owner desk --group desk --mode 700 /data
COPY --from=build /opt/desk /opt/desk
COPY --from=build /opt/embeddings /opt/embeddings
ENV PATH=/opt/desk/bin:$PATH DESK_HOME=/data DESK_EMBEDDINGS=/opt/embeddings
USER 10001
WORKDIR /data
# Only `serve` keeps anything here: the embedded database and generated keys.
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=2m --timeout=10s CMD ["python", "-c", \
    "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["rebooking-desk"]
CMD ["serve", "--host", "0.0.0.0"]
