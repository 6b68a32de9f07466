ARG PYTHON=3.11

FROM python:${PYTHON}-slim-bookworm AS build
WORKDIR /src
RUN pip install --no-cache-dir uv && python -m venv --without-pip /opt/nfweave
ENV VIRTUAL_ENV=/opt/nfweave UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
# Dependencies get a layer of their own, which a change to the code leaves alone.
COPY pyproject.toml constraints.txt ./
RUN uv pip install --constraint constraints.txt --requirement pyproject.toml
COPY . .
RUN uv pip install --no-deps .

FROM python:${PYTHON}-slim-bookworm
RUN groupadd --gid 10001 nfweave \
    && useradd --uid 10001 --gid nfweave --home-dir /var/lib/nfweave --no-create-home nfweave \
    && install -d -o nfweave -g nfweave -m 750 /var/lib/nfweave /run/nfweave
COPY --from=build /opt/nfweave /opt/nfweave
# Numba compiles for the processor that it runs on, so that happens at the first start, and is kept in the volume.
ENV PATH=/opt/nfweave/bin:$PATH NUMBA_CACHE_DIR=/var/lib/nfweave/numba
USER 10001:10001
WORKDIR /var/lib/nfweave
VOLUME /var/lib/nfweave
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["nfweave"]
CMD ["serve", "example:starter", "--host", "0.0.0.0"]
