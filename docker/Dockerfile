# From the repository's root:
#   docker build --file docker/Dockerfile --tag rebooking-desk .
#   docker run --publish 127.0.0.1:8000:8000 --volume desk:/data rebooking-desk
# To be reached by any name but localhost, it needs DESK_URL.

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

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /data --no-create-home desk \
    && install --directory --owner desk --group desk --mode 700 /data
COPY --from=build /opt/desk /opt/desk
# The volume keeps the embedded database, the keys, and the model once it is downloaded.
ENV PATH=/opt/desk/bin:$PATH DESK_HOME=/data HF_HOME=/data/huggingface
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=2m --timeout=10s CMD ["python", "-c", \
    "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["rebooking-desk"]
CMD ["serve", "--host", "0.0.0.0"]
