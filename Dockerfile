FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/panelforge \
    uv sync --locked --no-default-groups --all-extras --no-editable --compile-bytecode

FROM python:3.11-slim
RUN useradd --create-home --uid 1000 panelforge \
    && install -d -o panelforge -g panelforge /home/panelforge/.cache
COPY --from=build /opt/panelforge /opt/panelforge
# The package's own folder is read-only to this user, so compiled kernels are kept in the cache.
ENV PATH=/opt/panelforge/bin:$PATH \
    NUMBA_CACHE_DIR=/home/panelforge/.cache/numba \
    PYTHONUNBUFFERED=1
USER panelforge
WORKDIR /home/panelforge
ENTRYPOINT ["panelforge"]
CMD ["--help"]
